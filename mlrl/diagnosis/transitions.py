"""A recording of one behavior's play, as the flat arrays that the checks of a game read."""

import math
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from mlrl.core.specs import BehaviorSpec, Sensor
from mlrl.core.steps import Choice, Steps

_ENDLESS = 1100
"""Unity's examples and Gymnasium's tasks commonly stop an episode after 1,000 decisions."""
_MAX_WAIT = 100_000
"""The most steps that are recorded to find out whether episodes end."""
_SLACK, _INSTANT = 1.05, 3
_MAX_VALUES = 1024
"""A sensor with more values is summarized."""
_PATCHES = 32
"""The means that stand for each channel of a summarized sensor."""


@dataclass(frozen=True)
class EpisodeTotals:
    """One entry for each episode of a recording, finished or not."""

    first: np.ndarray
    last: np.ndarray
    """The rows of its first and last transition."""
    score: np.ndarray
    terminated: np.ndarray
    ended: np.ndarray

    @property
    def length(self) -> np.ndarray:
        return self.last - self.first + 1

    @property
    def are_endless(self) -> bool:
        return not self.ended.any() and bool(self.length.max() >= _ENDLESS)

    @property
    def steps_to_see_an_end(self) -> int:
        """The steps after which they will have ended or count as endless. 0 if that is already known.

        The agents of a scene share the steps, so with many agents each has made only a few decisions.
        """
        if self.ended.any() or self.are_endless:
            return 0
        return int(self.length.sum() * _SLACK * _ENDLESS / self.length.max())

    @property
    def instant_length(self) -> int | None:
        """The length that nearly all finished episodes have, if it is only a few decisions.

        A short game such as blackjack has lengths that depend on the play.
        """
        counts = np.bincount(self.length[self.ended], minlength=1)
        usual, finished = int(counts.argmax()), counts.sum()
        return usual if finished >= 50 and usual <= _INSTANT and counts[usual] >= 0.9 * finished else None


@dataclass(frozen=True)
class Transitions:
    """One row for each decision whose outcome is known. An episode's rows are adjacent and in order."""

    spec: BehaviorSpec
    episode: np.ndarray
    """Numbered from 0."""
    agent: np.ndarray
    team: np.ndarray
    group: np.ndarray
    obs: np.ndarray
    """float32 [N, values]: every sensor, flattened or summarized."""
    next_obs: np.ndarray
    reward: np.ndarray
    """Group reward included."""
    terminated: np.ndarray
    truncated: np.ndarray
    action_mask: np.ndarray
    choices: dict[str, np.ndarray]
    """`continuous`, `discrete` and the actor's own columns. Empty unless they were recorded."""

    def __len__(self) -> int:
        return len(self.reward)

    @cached_property
    def episodes(self) -> EpisodeTotals:
        first = np.flatnonzero(np.diff(self.episode, prepend=-1))
        last = first + np.bincount(self.episode) - 1
        terminated = self.terminated[last]
        score = np.bincount(self.episode, self.reward)
        return EpisodeTotals(first, last, score, terminated, terminated | self.truncated[last])

    @property
    def steps_to_see_an_end(self) -> int:
        """0 if an episode has ended, or if waiting for one would take too long."""
        steps = self.episodes.steps_to_see_an_end if len(self) else 0
        return steps if steps <= _MAX_WAIT else 0

    @cached_property
    def age(self) -> np.ndarray:
        """How many decisions came before each one in its episode."""
        return np.arange(len(self)) - self.episodes.first[self.episode]

    @cached_property
    def columns(self) -> list[np.ndarray]:
        """The columns of `obs` that belong to each sensor."""
        widths = [_width(sensor) for sensor in self.spec.sensors]
        return np.split(np.arange(sum(widths)), np.cumsum(widths)[:-1]) if widths else []

    @cached_property
    def newest(self) -> np.ndarray:
        """Which columns are not older frames of a stacked sensor. Those change even in a frozen game."""
        newest, rows = np.ones(self.obs.shape[1], bool), slice(None, None, len(self) // 200 + 1)
        for columns in self.columns:
            older = stacked_values(self.obs[rows][:, columns], self.next_obs[rows][:, columns])
            newest[columns[:older]] = False
        return newest


def stacked_values(obs: np.ndarray, next_obs: np.ndarray) -> int:
    """How many of a sensor's values are older frames: the first ones, which shift down at every step."""
    width = obs.shape[1]
    for frame in range(1, width // 2 + 1):
        if width % frame == 0 and np.array_equal(next_obs[:, :-frame], obs[:, frame:]):
            return width - frame
    return 0


class TransitionRecorder:
    """Keeps references to the steps, so that nearly all the work waits for `transitions`."""

    def __init__(self, spec: BehaviorSpec) -> None:
        self.spec = spec
        self._summarizes = any(map(is_summarized, spec.sensors))
        self._steps: list[Steps] = []
        self._began: dict[int, np.ndarray] = {}
        self._choices: list[Choice] = []

    def add(self, steps: Steps, began: np.ndarray, choice: Choice | None = None) -> None:
        """`began` has the agents whose decision opens an episode. `choice` is for all the decisions."""
        if self._summarizes:
            steps = replace(steps, obs=tuple(map(_summarize, self.spec.sensors, steps.obs)))
        if len(began):
            self._began[len(self._steps)] = began
        self._steps.append(steps)
        if choice:
            self._choices.append(choice)

    def transitions(self) -> Transitions:
        """Episodes that began before the recording are left out."""
        steps = Steps.concatenate(self._steps)
        frame = np.repeat(np.arange(len(self._steps)), [len(each.agent) for each in self._steps])
        ending = steps.ending
        began = {(index, agent) for index, agents in self._began.items() for agent in agents.tolist()}
        opens = ~ending & np.fromiter(
            map(began.__contains__, zip(frame.tolist(), steps.agent.tolist(), strict=True)), bool
        )

        order = np.lexsort((~ending, frame, steps.agent))
        agent, opens = steps.agent[order], opens[order]
        opened_at = np.maximum.accumulate(np.where(opens, np.arange(len(order)), 0))
        inside = opens[opened_at] & (agent[opened_at] == agent) & ~ending[order]
        linked = np.flatnonzero(inside[:-1] & (agent[:-1] == agent[1:]) & ~opens[1:])
        now, then = order[linked], order[linked + 1]

        flat = [values.reshape(len(steps), -1) for values in steps.obs]
        obs = np.hstack([np.zeros((len(steps), 0), np.float32), *flat])
        decision = np.cumsum(~ending)[now] - 1
        return Transitions(
            self.spec,
            np.cumsum(opens[linked]) - 1,
            steps.agent[now],
            steps.team[now],
            steps.group[now],
            obs[now],
            obs[then],
            steps.reward[then].astype(float) + steps.group_reward[then],
            steps.terminated[then],
            steps.truncated[then],
            steps.action_mask[now],
            {name: values[decision] for name, values in self._choice_columns().items()},
        )

    def _choice_columns(self) -> dict[str, np.ndarray]:
        parts = [
            {"continuous": each.actions.continuous, "discrete": each.actions.discrete, **each.columns}
            for each in self._choices
        ]
        return {name: np.concatenate([part[name] for part in parts]) for name in (parts[0] if parts else ())}


def is_summarized(sensor: Sensor) -> bool:
    return len(sensor.shape) == 3 or math.prod(sensor.shape) > _MAX_VALUES


def _patches(sensor: Sensor) -> tuple[int, int]:
    """A summarized sensor's channels, and the patches of each."""
    if len(sensor.shape) == 3:
        return sensor.shape[0], min(_PATCHES, math.prod(sensor.shape[1:]))
    return 1, _MAX_VALUES // 4


def _width(sensor: Sensor) -> int:
    return math.prod(_patches(sensor) if is_summarized(sensor) else sensor.shape)


def _summarize(sensor: Sensor, values: np.ndarray) -> np.ndarray:
    """Means of patches, with uneven weights so that a move inside a patch changes its mean."""
    if not is_summarized(sensor):
        return values
    channels, patches = _patches(sensor)
    starts, weights = _patch_weights(math.prod(sensor.shape) // channels, patches)
    means = np.add.reduceat(values.reshape(len(values), channels, -1) * weights, starts, axis=2)
    return means / 255 if sensor.dtype == "uint8" else means


@cache
def _patch_weights(size: int, patches: int) -> tuple[np.ndarray, np.ndarray]:
    starts = np.arange(patches) * size // patches
    weights = np.random.default_rng(0).uniform(0.2, 1, size)
    weights /= np.repeat(np.add.reduceat(weights, starts), np.diff(starts, append=size))
    return starts, weights.astype(np.float32)
