"""Scores players by the share of games that they win. A draw counts half."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path
from statistics import fmean

import numpy as np

from mlrl.core.errors import InputError
from mlrl.core.events import Score
from mlrl.core.seeding import derive_seed, generator
from mlrl.core.steps import Steps
from mlrl.envs.base import Environment
from mlrl.training.evaluation.episodes import EpisodeQuota, Evaluation, evaluate, pooled
from mlrl.training.rollout.actors import FixedPolicy, load_opponents
from mlrl.training.rollout.collector import ActorAssignment, PolicyMapping, TeamStep
from mlrl.training.rollout.episodes import Episodes
from mlrl.training.settings import TrainingSettings

DRAW = 0.5


def results(endings: Steps) -> np.ndarray:
    """1, 0.5 or 0, by the sign of the last reward and group reward. A game that ran out of time is a draw."""
    return np.where(endings.truncated, DRAW, DRAW + DRAW * np.sign(endings.reward + endings.group_reward))


class MatchQuota(EpisodeQuota):
    """Counts a group's game once, when its last member leaves. One member, its captain, stands for it."""

    def __init__(self, wanted: int, budget: float = math.inf) -> None:
        super().__init__(wanted, budget)
        self._captains: dict[int, int] = {}
        self._partial: set[int] = set()
        """The sides whose game began before the match."""

    def add(self, played: TeamStep) -> None:
        self.decisions += played.decisions
        if played.ended and (endings := played.endings) is not None:
            sides = _sides(endings.agent, endings.group)
            self._partial.update(sides[played.ended.partial].tolist())
            for side in np.unique(sides[~played.outlived]).tolist():
                captain = [self._captains.pop(side)] if side in self._captains else []
                if side in self._partial:
                    self._partial.remove(side)
                    self.skip(captain)
                elif captain:
                    self.close(np.array(captain), results(endings[sides == side]).mean()[None])
        sides, first = np.unique(_sides(played.began, played.began_groups), return_index=True)
        starting = {
            side: agent
            for side, agent in zip(sides.tolist(), played.began[first].tolist(), strict=True)
            if self._captains.get(side) not in self.playing
        }
        self._captains |= starting
        self.admit(list(starting.values()))

    def cut(self, running: Episodes, limit: int) -> None:
        drawn = np.full(len(running), DRAW)
        super().cut(replace(running, reward=drawn, group_reward=0 * drawn), limit)


def _sides(agents: np.ndarray, groups: np.ndarray) -> np.ndarray:
    return np.where(groups != 0, groups, -1 - agents)


def fixed_mapping(
    player: FixedPolicy, environment: Environment, seed: int, deterministic: bool
) -> PolicyMapping:
    """The player on every team."""
    roles: dict[str, ActorAssignment] = {}

    def role(behavior: str, team: int) -> ActorAssignment:
        if behavior not in roles:
            rng = generator(seed, behavior)
            roles[behavior] = ActorAssignment(player.actor(behavior, environment.specs, rng, deterministic))
        return roles[behavior]

    return role


@dataclass(frozen=True)
class Matches:
    environment: Environment
    settings: TrainingSettings
    seed: int
    each_frame: Callable[[], object] = lambda: None
    budget: float = math.inf
    """For each match: see `EpisodeQuota`."""

    def against(self, player: PolicyMapping, opponents: Mapping[str, FixedPolicy]) -> Evaluation:
        """Win rates by behavior. The player takes each team in turn, and an opponent all the others.

        `eval.episodes` games are shared evenly among the opponents and two sides.
        """
        games = math.ceil(self.settings.eval.episode_count / (2 * len(opponents)))
        scores: dict[str, list[Score]] = defaultdict(list)
        decisions: Counter[str] = Counter()
        for number, opponent in enumerate(opponents.values()):
            rival = self.cast(opponent, "opponent", number)
            teams: list[int] = []
            side = 0
            while side < max(len(teams), 1):
                match = self._match(player, rival, teams, side, games, derive_seed(self.seed, number, side))
                decisions.update(match.decisions)
                for behavior, score in match.scores.items():
                    scores[behavior].append(score)
                side += 1
            if len(teams) < 2:
                raise InputError(
                    "eval.opponents: all of this game's agents are on one team, so none can be opposed."
                )
        rates = {behavior: replace(pooled(each), kind="win_rate") for behavior, each in scores.items()}
        return Evaluation(rates, dict(decisions))

    def cast(self, player: FixedPolicy, *purpose: str | int) -> PolicyMapping:
        seed = derive_seed(self.seed, *purpose)
        return fixed_mapping(player, self.environment, seed, self.settings.deterministic_evaluation)

    def _match(
        self, player: PolicyMapping, rival: PolicyMapping, teams: list[int], side: int, games: int, seed: int
    ) -> Evaluation:
        """The player is `teams[side]`. Teams are added to that list as they appear."""

        def cast(behavior: str, team: int) -> ActorAssignment:
            if team not in teams:
                teams.append(team)
            return (player if team == teams[side] else rival)(behavior, team)

        return evaluate(
            self.environment,
            cast,
            self.settings.eval,
            self.settings.evaluation_parameters,
            seed,
            each_frame=self.each_frame,
            new_tally=lambda: MatchQuota(games, self.budget),
            counts=lambda team: team == teams[side],
        )


def round_robin(runs: list[str], settings: TrainingSettings, logs: Path | None = None) -> dict[str, float]:
    """Each run's win rate against all the others, over `eval.episodes` games a pair, on both sides."""
    players = load_opponents("the round robin", runs, settings.run.root)
    game, seed = settings.env.for_evaluation(settings.eval.episode_count) or settings.env, settings.seed
    rates: dict[str, list[float]] = {run: [] for run in runs}
    with game.build(derive_seed(seed, "round robin"), logs) as environment:
        for pair, (one, other) in enumerate(combinations(runs, 2)):
            matches = Matches(environment, settings, derive_seed(seed, "round robin", pair))
            scores = matches.against(matches.cast(players[one]), {other: players[other]}).scores
            rate = fmean(score.mean for score in scores.values())
            rates[one].append(rate)
            rates[other].append(1 - rate)
    return {run: fmean(each or [DRAW]) for run, each in rates.items()}
