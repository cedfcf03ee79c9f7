"""Scores policies by the share of games that they win. A draw counts half."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from statistics import fmean

import numpy as np

from mlrl.core.errors import InputError
from mlrl.core.events import Score
from mlrl.core.seeding import derive_seed
from mlrl.core.steps import Steps
from mlrl.training.evaluation.episodes import EpisodeQuota, EvalGame, Evaluation, play_episodes, pooled
from mlrl.training.rollout.actors import FixedPolicy, fixed_mapping, load_opponents
from mlrl.training.rollout.collector import ActorAssignment, PolicyMapping, TeamStep
from mlrl.training.rollout.episodes import Episodes
from mlrl.training.settings import TrainingSettings

DRAW = 0.5


def match_results(endings: Steps) -> np.ndarray:
    """1, 0.5 or 0, by the sign of the last reward and group reward. A game that ran out of time is a draw."""
    return np.where(endings.truncated, DRAW, DRAW + DRAW * np.sign(endings.reward + endings.group_reward))


class MatchQuota(EpisodeQuota):
    """Counts a group's game once, when its last member leaves. One member represents the group."""

    def __init__(self, wanted: int, budget: float = math.inf) -> None:
        super().__init__(wanted, budget)
        self._representatives: dict[int, int] = {}
        self._partial: set[int] = set()
        """The sides whose game began before the match."""

    def add(self, step: TeamStep) -> None:
        self.decisions += step.decisions
        if step.ended and (endings := step.endings) is not None:
            sides = _sides(endings.agent, endings.group)
            self._partial.update(sides[step.ended.partial].tolist())
            for side in np.unique(sides[~step.group_continues]).tolist():
                agents = [self._representatives.pop(side)] if side in self._representatives else []
                if side in self._partial:
                    self._partial.remove(side)
                    self._skip(agents)
                elif agents:
                    self._finish(agents, [float(match_results(endings[sides == side]).mean())])
        sides, first = np.unique(_sides(step.began, step.began_groups), return_index=True)
        starting = {
            side: agent
            for side, agent in zip(sides.tolist(), step.began[first].tolist(), strict=True)
            if self._representatives.get(side) not in self.playing
        }
        self._representatives |= starting
        self._admit(list(starting.values()))

    def cut(self, running: Episodes, limit: int) -> None:
        drawn = np.full(len(running), DRAW)
        super().cut(replace(running, reward=drawn, group_reward=0 * drawn), limit)


def _sides(agents: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """An id for each agent's group, or for the agent itself if it has none."""
    return np.where(groups != 0, groups, -1 - agents)


def play_matches(game: EvalGame, player: PolicyMapping, opponents: Sequence[FixedPolicy]) -> Evaluation:
    """Win rates by behavior. The player takes each team in turn, and an opponent all the others.

    `eval.episodes` games are shared evenly among the opponents and two sides.
    """
    shares = 2 * len(opponents)
    count = math.ceil(game.settings.eval.episode_count / shares)
    scores: dict[str, list[Score]] = defaultdict(list)
    decisions: Counter[str] = Counter()
    for number, opponent in enumerate(opponents):
        rival = _mapping(game, opponent, "opponent", number)
        teams: list[int] = []
        side = 0
        while side < max(len(teams), 1):
            one = replace(game, seed=derive_seed(game.seed, number, side), budget=game.budget / shares)
            match = play_side(one, player, rival, teams, side, count)
            decisions.update(match.decisions)
            for behavior, score in match.scores.items():
                scores[behavior].append(score)
            side += 1
        if len(teams) < 2:
            raise InputError(
                "all of this game's agents are on one team, so there is nobody to oppose.",
                key="eval.opponents",
            )
    rates = {behavior: replace(pooled(each), kind="win_rate") for behavior, each in scores.items()}
    return Evaluation(rates, dict(decisions))


def play_side(
    game: EvalGame, player: PolicyMapping, rival: PolicyMapping, teams: list[int], side: int, count: int
) -> Evaluation:
    """Play `count` games as `teams[side]`. Teams are added to that list as they appear."""

    def mapping(behavior: str, team: int) -> ActorAssignment:
        if team not in teams:
            teams.append(team)
        return (player if team == teams[side] else rival)(behavior, team)

    return play_episodes(
        game, mapping, (), lambda: MatchQuota(count, game.budget), lambda n: n == teams[side]
    )


def round_robin(runs: list[str], settings: TrainingSettings, logs: Path | None = None) -> dict[str, Score]:
    """Each run's win rate against all the others, over `eval.episodes` games a pair, on both sides."""
    players = load_opponents("the round robin", runs, settings.run.root)
    rates: dict[str, list[Score]] = {run: [] for run in runs}
    with settings.evaluation_env.build(derive_seed(settings.seed, "round robin"), logs) as environment:
        for pair, (one, other) in enumerate(combinations(runs, 2)):
            game = EvalGame(environment, settings, derive_seed(settings.seed, "round robin", pair))
            scores = play_matches(game, _mapping(game, players[one]), [players[other]]).scores
            rate = _average(list(scores.values()))
            rates[one].append(rate)
            rates[other].append(replace(rate, mean=1 - rate.mean))
    return {
        run: _average(each) if each else Score(DRAW, 0, 0, kind="win_rate") for run, each in rates.items()
    }


def _average(rates: Sequence[Score]) -> Score:
    """Each rate has the same weight, however many games are behind it."""
    return replace(pooled(rates), mean=fmean(rate.mean for rate in rates))


def _mapping(game: EvalGame, policy: FixedPolicy, *purpose: str | int) -> PolicyMapping:
    seed = derive_seed(game.seed, *purpose)
    return fixed_mapping(policy, game.environment, seed, game.settings.deterministic_evaluation)
