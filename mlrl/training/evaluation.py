"""Scores actors on whole episodes."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

import numpy as np

from mlrl.core.events import Score
from mlrl.core.samplers import Sampler
from mlrl.envs.base import Environment
from mlrl.training.collector import Cast, Collector, Played
from mlrl.training.roster import Episodes
from mlrl.training.settings import EvalSettings


@dataclass(frozen=True)
class Evaluation:
    scores: dict[str, Score]
    """By behavior, leaving out one that never played."""
    decisions: dict[str, int]
    """What the scores cost."""


def evaluate(
    environment: Environment,
    cast: Cast,
    settings: EvalSettings,
    parameters: Mapping[str, Sampler],
    seed: int,
    *,
    behaviors: Collection[str] = (),
    each_frame: Callable[[], object] = lambda: None,
    new_tally: Callable[[int], "Tally"] | None = None,
    counts: Callable[[int], bool] = lambda team: True,
) -> Evaluation:
    """Play until `behaviors`, or all that appear, have each had `settings.episodes` episodes.

    `counts` says whether a team's episodes are scored.
    """
    new_tally = new_tally or Tally
    environment.set_parameters(parameters)
    collector = Collector(environment, cast)
    collector.reset(seed)
    tallies = {name: new_tally(settings.episodes) for name in behaviors}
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
                tallies[played.behavior] = new_tally(settings.episodes)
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
        if not any(tally.playing for tally in tallies.values()) and any(t.stuck for t in tallies.values()):
            collector.reset()
            frames = stalled = 0
            for tally in tallies.values():
                tally.stuck = False
    scores = {name: tally.score() for name, tally in tallies.items() if tally.scores}
    return Evaluation(scores, {name: tally.decisions for name, tally in tallies.items()})


_PATIENCE = 5


class Tally:
    """Picks the episodes that count as they begin, since the first to finish are the short ones.

    Each agent gets an equal quota, so that one with short episodes does not crowd out the others.
    """

    def __init__(self, wanted: int) -> None:
        self.wanted = wanted
        self.scores: list[float] = []
        self.playing: set[int] = set()
        self.decisions = 0
        self.stuck = False
        """Whether an agent is still in an episode that was cut, which only a reset will end."""
        self._cut = 0
        self._turns: Counter[int] = Counter()

    @property
    def complete(self) -> bool:
        return len(self.scores) >= self.wanted

    def add(self, played: Played) -> None:
        self.decisions += played.decisions
        if played.ended:
            self.close(played.ended.agent, played.ended.score)
        self.admit(played.began.tolist())

    def admit(self, began: list[int]) -> None:
        self._turns.update(dict.fromkeys(began, 0))
        for agent in sorted(began, key=self._turns.__getitem__):
            room = len(self.scores) + len(self.playing) < self.wanted
            # With nothing else to wait for, the quota yields: the other agents may have left for good.
            if room and (self._turns[agent] < math.ceil(self.wanted / len(self._turns)) or not self.playing):
                self._turns[agent] += 1
                self.playing.add(agent)

    def cut(self, running: Episodes, limit: int) -> None:
        over = running.length > limit
        closed = self.close(running.agent[over], running.score[over])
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
