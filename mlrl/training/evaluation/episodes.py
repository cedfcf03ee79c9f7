"""Scores actors on whole episodes."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from mlrl.core.events import INFO, Score
from mlrl.envs.base import Environment, Stat
from mlrl.training.rollout.collector import Collector, PolicyMapping, TeamStep
from mlrl.training.rollout.episodes import Episodes
from mlrl.training.settings import TrainingSettings

_STALL_LIMIT = 5
"""Multiples of `eval.max_steps` to wait for an agent that has stopped asking for decisions."""


@dataclass(frozen=True)
class Evaluation:
    scores: dict[str, Score]
    """By behavior, leaving out one that never played."""
    decisions: dict[str, int] = field(default_factory=dict)
    """What the scores cost."""
    returns: Mapping[str, Sequence[float]] = field(default_factory=dict)
    """Of each episode. Win rates have none."""


@dataclass(frozen=True)
class EvalGame:
    """A running game and the terms on which it is played for a score."""

    environment: Environment
    settings: TrainingSettings
    seed: int
    on_frame: Callable[[], object] = lambda: None
    budget: float = math.inf
    """Decisions after which no more episodes begin, once one has had to be cut."""
    copies: int = 1
    """How many copies of the game step on their own. A frame may hold the step of only one."""


class EpisodeQuota:
    """Picks the episodes that count as they begin, since the first to finish are the short ones.

    Each agent gets an equal share, so that one with short episodes does not crowd out the others. A partial
    episode holds its agent's place without counting, unless it has to be cut: in a game whose episodes
    never end there is no other.
    """

    def __init__(self, wanted: int, budget: float = math.inf) -> None:
        self.wanted = wanted
        self.returns: list[float] = []
        self.playing: set[int] = set()
        self.decisions = 0
        self.needs_reset = False
        """Whether an agent is still in an episode that was cut, which only a reset will end."""
        self._budget = budget
        self._cut = 0
        self._info: dict[str, list[float]] = defaultdict(list)
        self._sums: dict[str, float] = defaultdict(float)
        self._endings = 0
        self._started: Counter[int] = Counter()
        self._skipped: set[int] = set()

    @property
    def complete(self) -> bool:
        return len(self.returns) >= self.wanted or (self._over_budget and not self.playing)

    @property
    def _over_budget(self) -> bool:
        return self._cut > 0 and self.decisions >= self._budget

    def add(self, step: TeamStep) -> None:
        self.decisions += step.decisions
        if ended := step.ended:
            self._endings += len(ended.agent)
            self._skip(ended.agent[ended.partial].tolist())
            self._finish(ended.agent.tolist(), ended.score.tolist())
        self._admit(step.began.tolist())

    def add_stats(self, stats: Sequence[Stat]) -> None:
        """Keep those of the episodes that count. Call it before `add`, which ends these episodes.

        Unity's stats name no agent, so they cover every episode that is played. A sum is taken per episode.
        """
        for stat in stats:
            if stat.agent is None and stat.aggregation == "sum":
                self._sums[stat.name] += stat.value
            elif stat.agent is None and stat.aggregation == "last":
                self._info[stat.name] = [stat.value]
            elif stat.agent is None or stat.agent in self.playing:
                self._info[stat.name.removeprefix(INFO)].append(stat.value)

    def cut(self, running: Episodes, limit: int) -> None:
        over = running[running.length > limit]
        count = self._finish(over.agent.tolist(), over.score.tolist())
        self._cut += count
        self.needs_reset |= count > 0

    def score(self) -> Score:
        info = {name: float(np.mean(values)) for name, values in self._info.items()}
        info |= {name: total / max(self._endings + self._cut, 1) for name, total in self._sums.items()}
        return replace(score_of(self.returns, self._cut), info=info)

    def _admit(self, agents: list[int]) -> None:
        started = self._started
        started.update(dict.fromkeys(agents, 0))
        for agent in sorted(agents, key=lambda agent: (started[agent], agent not in self._skipped)):
            room = len(self.returns) + len(self.playing) < self.wanted and not self._over_budget
            # With nothing else to wait for, an agent may exceed its share: the others may have left for good.
            if room and (started[agent] < math.ceil(self.wanted / len(started)) or not self.playing):
                started[agent] += 1
                self.playing.add(agent)

    def _skip(self, agents: list[int]) -> None:
        skipped = self.playing.intersection(agents)
        self.playing -= skipped
        self._skipped |= skipped
        self._started.subtract(skipped)

    def _finish(self, agents: list[int], returns: list[float]) -> int:
        counted = [value for agent, value in zip(agents, returns, strict=True) if agent in self.playing]
        self.playing.difference_update(agents)
        self.returns += counted
        return len(counted)


def play_episodes(
    game: EvalGame,
    mapping: PolicyMapping,
    behaviors: Collection[str] = (),
    new_quota: Callable[[], EpisodeQuota] | None = None,
    is_scored: Callable[[int], bool] = lambda team: True,
) -> Evaluation:
    """Play until `behaviors`, or all that appear, have each filled their quota of episodes."""
    rules, collector = game.settings.eval, Collector(game.environment, mapping)
    new_quota = new_quota or (lambda: EpisodeQuota(rules.episode_count, game.budget))
    quotas = {name: new_quota() for name in behaviors}
    frames = stalled = finished = 0
    for result in collector.play(game.settings.evaluation_parameters, game.seed):
        game.on_frame()
        for quota in quotas.values():
            quota.playing.difference_update(result.lost)
            quota.add_stats(result.stats)
        for step in result.teams:
            if is_scored(step.team) and (step.behavior in quotas or not behaviors):
                if step.behavior not in quotas:
                    quotas[step.behavior] = new_quota()
                quotas[step.behavior].add(step)
        before, finished = finished, sum(len(quota.returns) for quota in quotas.values())
        frames += bool(result.teams)
        stalled = 0 if finished > before else stalled + bool(result.teams)
        gave_up = stalled >= _STALL_LIMIT * rules.max_steps * game.copies
        for name, quota in quotas.items() if frames >= rules.max_steps else ():
            for running in collector.running(name):
                quota.cut(running, 0 if gave_up else rules.max_steps)
        waiting = [quota for quota in quotas.values() if not quota.complete]
        if gave_up or (quotas and not waiting):
            break
        if any(quota.needs_reset for quota in waiting) and not any(quota.playing for quota in waiting):
            collector.reset()
            frames = stalled = 0
            for quota in waiting:
                quota.needs_reset = False
    return Evaluation(
        {name: quota.score() for name, quota in quotas.items() if quota.returns},
        {name: quota.decisions for name, quota in quotas.items()},
        {name: quota.returns for name, quota in quotas.items()},
    )


def score_of(returns: Sequence[float], cut: int = 0) -> Score:
    return Score(float(np.mean(returns)), float(np.std(returns)), len(returns), cut)


def pooled(scores: Sequence[Score]) -> Score:
    """The score of all these evaluations' episodes together."""
    means, weights = np.array([each.mean for each in scores]), [each.episodes for each in scores]
    mean = np.average(means, weights=weights)
    variance = np.average(np.square([each.std for each in scores]) + (means - mean) ** 2, weights=weights)
    cut = sum(each.cut for each in scores)
    return Score(float(mean), math.sqrt(variance), sum(weights), cut, scores[0].kind)
