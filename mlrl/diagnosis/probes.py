"""The policies that `mlrl doctor` plays. Each episode is played by one of them."""

from collections.abc import Collection, Sequence
from enum import IntEnum

import numpy as np

from mlrl.core.specs import ActionSpec
from mlrl.core.steps import Actions, Choice, argmax_by_branch

MAX_CONSTANT_STEPS = 1000
"""After this many decisions a constant probe turns random, since it might never end its episode."""
_MEAN_HOLD = 8
_EXPECTED_LENGTH = 100
"""Steps that an episode is assumed to take, so that agents that start together get different probes."""


class Probe(IntEnum):
    RANDOM = 0
    """New uniformly random actions at every decision."""
    HELD = 1
    """Random actions, each held for several decisions. It travels further, and adds up weak effects."""
    IDLE = 2
    """Continuous actions at 0, and the first allowed choice of each branch."""
    SINGLE = 3
    """Idle, except for one action at one of its limits or choices."""


_SHARES = np.array([0.55, 0.25, 0.08, 0.12])
"""Of all steps, by probe."""
_PROBE, _AGE, _VALUES = 0, 1, slice(2, None)
"""An agent's memory. The values are its continuous actions, then its preference for each choice."""


class ProbeActor:
    """Stores `probe` with each decision, and `drawn`, which says whether its random actions are new.

    The actions in `scrambled` are replaced by other random ones, while all else is as it would have been.
    Actions are numbered with the continuous ones first, and then the branches.
    """

    def __init__(
        self, actions: ActionSpec, rng: np.random.Generator, scrambled: Collection[int] = ()
    ) -> None:
        self._actions = actions
        self._rng, self._scrambling_rng = rng.spawn(2)
        self._owner = np.repeat(np.arange(actions.size), [1] * actions.continuous + [*actions.branches])
        self._scrambled = np.isin(self._owner, list(scrambled))
        self._steps = np.zeros(len(Probe))
        self._idle, self._singles = self._constant_values()
        self._next_single = 0
        self.memory_size = 2 + len(self._owner)

    def act(self, obs: Sequence[np.ndarray], action_mask: np.ndarray, memory: np.ndarray) -> Choice:
        memory, count = memory.copy(), len(memory)
        age, values = memory[:, _AGE], memory[:, _VALUES]
        self._begin_episodes(memory, np.flatnonzero(age == 0))
        probe = memory[:, _PROBE].astype(np.int64)
        probe[(probe >= Probe.IDLE) & (age >= MAX_CONSTANT_STEPS)] = Probe.RANDOM
        self._steps += np.bincount(probe, minlength=len(Probe))

        released = (age == 0) | (self._rng.random(count) < 1 / _MEAN_HOLD)
        drawn = (probe == Probe.RANDOM) | ((probe == Probe.HELD) & released)
        values[drawn] = self._rng.uniform(-1, 1, values.shape)[drawn]
        if self._scrambled.any():
            values[:, self._scrambled] = self._scrambling_rng.uniform(-1, 1, (count, self._scrambled.sum()))
        age += 1
        return Choice(self._choose(values, action_mask), memory, {"probe": probe, "drawn": drawn})

    def _begin_episodes(self, memory: np.ndarray, rows: np.ndarray) -> None:
        """Each episode goes to the probe that is furthest behind its share of the steps."""
        steps = self._steps.copy()
        for row in rows.tolist():
            probe = memory[row, _PROBE] = (steps / _SHARES).argmin()
            steps[probe] += _EXPECTED_LENGTH
            memory[row, _VALUES] = self._idle
            if probe == Probe.SINGLE and len(self._singles):
                memory[row, _VALUES] = self._singles[self._next_single % len(self._singles)]
                self._next_single += 1

    def _choose(self, values: np.ndarray, action_mask: np.ndarray) -> Actions:
        continuous = self._actions.continuous
        preferences = np.where(action_mask, values[:, continuous:], -np.inf)
        return Actions(values[:, :continuous].copy(), argmax_by_branch(preferences, self._actions.branches))

    def _constant_values(self) -> tuple[np.ndarray, np.ndarray]:
        """The values of the idle probe, and those of each probe with a single action."""
        continuous, each = self._actions.continuous, np.eye(len(self._owner))
        choices = np.delete(each[continuous:], np.cumsum([0, *self._actions.branches])[:-1], axis=0)
        singles = np.vstack([each[:continuous], -each[:continuous], choices])
        return np.zeros(len(each)), self._rng.permutation(singles)
