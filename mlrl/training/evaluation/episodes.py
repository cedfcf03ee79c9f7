"""Scores actors on whole episodes."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from mlrl.core.events import Score
from mlrl.core.samplers import Sampler
from mlrl.envs.base import Environment
from mlrl.training.rollout.collector import Collector, PolicyMapping, TeamStep
from mlrl.training.rollout.episodes import Episodes
from mlrl.training.settings import EvalSettings


@dataclass(frozen=True)
class Evaluation:
    scores: dict[str, Score]
    """By behavior, leaving out one that never played."""
    decisions: dict[str, int]
    """What the scores cost."""


def evaluate(
    environment: Environment,
    cast: PolicyMapping,
    settings: EvalSettings,
    parameters: Mapping[str, Sampler],
    seed: int,
    *,
    behaviors: Collection[str] = (),
    each_frame: Callable[[], object] = lambda: None,
    new_tally: Callable[[], "EpisodeQuota"] | None = None,
    counts: Callable[[int], bool] = lambda team: True,
) -> Evaluation:
    """Play until `behaviors`, or all that appear, have each had their episodes.

    `counts` says whether a team's episodes are scored.
    """
    new_tally = new_tally or partial(EpisodeQuota, settings.episode_count)
    environment.set_parameters(parameters)
    collector = Collector(environment, cast)
    collector.reset(seed)
    tallies = {name: new_tally() for name in behaviors}
    frames = stalled = 0
    while not tallies or not all(tally.complete for tally in tallies.values()):
        harvest = collector.advance()
        each_frame()
        for tally in tallies.values():
            tally.playing.difference_update(harvest.lost)
        before = sum(len(tally.scores) for tally in tallies.values())
        for played in harvest.played:
            if not counts(played.team):
                continue
            if played.behavior not in tallies and not behaviors:
                tallies[played.behavior] = new_tally()
            if played.behavior in tallies:
                tallies[played.behavior].add(played)
        frames += bool(harvest.played)
        ended = sum(len(tally.scores) for tally in tallies.values()) > before
        stalled = 0 if ended else stalled + bool(harvest.played)
        if frames < settings.max_steps:
            continue
        # An agent that has stopped asking for decisions never reaches the limit, so it is cut by waiting.
        give_up = stalled >= _PATIENCE * settings.max_steps
        for behavior, running in collector.running():
            if behavior in tallies:
                tallies[behavior].cut(running, 0 if give_up else settings.max_steps)
        if give_up:
            break
        waiting = [tally for tally in tallies.values() if not tally.complete]
        if not any(tally.playing for tally in waiting) and any(tally.stuck for tally in waiting):
            collector.reset()
            frames = stalled = 0
            for tally in tallies.values():
                tally.stuck = False
    scores = {name: tally.score() for name, tally in tallies.items() if tally.scores}
    return Evaluation(scores, {name: tally.decisions for name, tally in tallies.items()})


_PATIENCE = 5


class EpisodeQuota:
    """Picks the episodes that count as they begin, since the first to finish are the short ones.

    Each agent gets an equal quota, so that one with short episodes does not crowd out the others. A partial
    episode holds its agent's place without counting, unless it has to be cut: in a game whose episodes
    never end there is no other. Once one has been cut, no more begin after `budget` decisions.
    """

    def __init__(self, wanted: int, budget: float = math.inf) -> None:
        self.wanted = wanted
        self.scores: list[float] = []
        self.playing: set[int] = set()
        self.decisions = 0
        self.stuck = False
        """Whether an agent is still in an episode that was cut, which only a reset will end."""
        self._budget = budget
        self._cut = 0
        self._turns: Counter[int] = Counter()
        self._skipped: set[int] = set()

    @property
    def complete(self) -> bool:
        return len(self.scores) >= self.wanted or (self._over_budget and not self.playing)

    @property
    def _over_budget(self) -> bool:
        return self._cut > 0 and self.decisions >= self._budget

    def add(self, played: TeamStep) -> None:
        self.decisions += played.decisions
        if ended := played.ended:
            self.skip(ended.agent[ended.partial].tolist())
            self.close(ended.agent, ended.score)
        self.admit(played.began.tolist())

    def admit(self, began: list[int]) -> None:
        self._turns.update(dict.fromkeys(began, 0))
        for agent in sorted(began, key=lambda agent: (self._turns[agent], agent not in self._skipped)):
            room = len(self.scores) + len(self.playing) < self.wanted and not self._over_budget
            # With nothing else to wait for, the quota yields: the other agents may have left for good.
            if room and (self._turns[agent] < math.ceil(self.wanted / len(self._turns)) or not self.playing):
                self._turns[agent] += 1
                self.playing.add(agent)

    def skip(self, agents: list[int]) -> None:
        """End these agents' episodes unscored, and give them their turns back."""
        skipped = self.playing.intersection(agents)
        self.playing -= skipped
        self._skipped |= skipped
        self._turns.subtract(skipped)

    def cut(self, running: Episodes, limit: int) -> None:
        over = running[running.length > limit]
        closed = self.close(over.agent, over.score)
        self._cut += closed
        self.stuck |= closed > 0 and not self.complete

    def score(self) -> Score:
        return Score(float(np.mean(self.scores)), float(np.std(self.scores)), len(self.scores), self._cut)

    def close(self, agents: np.ndarray, scores: np.ndarray) -> int:
        counted = [
            score
            for agent, score in zip(agents.tolist(), scores.tolist(), strict=True)
            if agent in self.playing
        ]
        self.playing.difference_update(agents.tolist())
        self.scores += counted
        return len(counted)


def pooled(scores: Sequence[Score]) -> Score:
    """The score of all these evaluations' episodes together."""
    means, weights = np.array([each.mean for each in scores]), [each.episodes for each in scores]
    mean = np.average(means, weights=weights)
    variance = np.average(np.square([each.std for each in scores]) + (means - mean) ** 2, weights=weights)
    cut = sum(each.cut for each in scores)
    return Score(float(mean), math.sqrt(variance), sum(weights), cut, scores[0].kind)
