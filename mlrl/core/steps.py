"""The data exchanged by environments and actors: arrays with one row per agent."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from mlrl.core.specs import ActionSpec


@dataclass(frozen=True, slots=True)
class Steps:
    """One behavior's agents at one moment.

    A row that is terminated or truncated is an **ending**: it holds the episode's true final observation
    and takes no action. Any other row is a **decision**. An agent has at most one of each, and when it has
    both, the ending comes first in time and the decision opens its next episode.
    """

    agent: np.ndarray
    """int64 [N]. Unique across the environment's behaviors, players and restarts."""
    team: np.ndarray
    """int64 [N]."""
    group: np.ndarray
    """int64 [N]. 0 means no group; other ids are unique like agents'."""
    obs: tuple[np.ndarray, ...]
    """One [N, *shape] array for each sensor, in the sensor's dtype."""
    action_mask: np.ndarray
    """bool [N, sum of branch sizes]. True means allowed."""
    reward: np.ndarray
    """float32 [N], earned by the agent's previous action. Ignored on an episode's first decision."""
    group_reward: np.ndarray
    """float32 [N], likewise. Each member has its own copy."""
    terminated: np.ndarray
    """bool [N]. The episode reached an end, after which nothing more is earned."""
    truncated: np.ndarray
    """bool [N]. The episode was stopped, as by a time limit. Never set together with `terminated`."""

    def __len__(self) -> int:
        return len(self.agent)

    def __getitem__(self, rows: np.ndarray | slice) -> "Steps":
        return Steps(
            self.agent[rows],
            self.team[rows],
            self.group[rows],
            tuple(sensor[rows] for sensor in self.obs),
            self.action_mask[rows],
            self.reward[rows],
            self.group_reward[rows],
            self.terminated[rows],
            self.truncated[rows],
        )

    @property
    def ending(self) -> np.ndarray:
        return self.terminated | self.truncated

    @classmethod
    def of(
        cls,
        agent: np.ndarray,
        obs: Sequence[np.ndarray],
        *,
        choices: int = 0,
        action_mask: np.ndarray | None = None,
        reward: np.ndarray | None = None,
        terminated: np.ndarray | None = None,
        truncated: np.ndarray | None = None,
        team: np.ndarray | None = None,
        group: np.ndarray | None = None,
        group_reward: np.ndarray | None = None,
    ) -> Self:
        """Steps with zeros in the columns not given, and a mask that allows all `choices`."""
        count = len(agent)

        def column(values: np.ndarray | None, dtype: type) -> np.ndarray:
            return np.zeros(count, dtype) if values is None else np.asarray(values, dtype)

        return cls(
            column(agent, np.int64),
            column(team, np.int64),
            column(group, np.int64),
            tuple(obs),
            np.ones((count, choices), bool) if action_mask is None else action_mask,
            column(reward, np.float32),
            column(group_reward, np.float32),
            column(terminated, bool),
            column(truncated, bool),
        )

    @staticmethod
    def concatenate(parts: Sequence["Steps"]) -> "Steps":
        if len(parts) == 1:
            return parts[0]
        columns = {
            name: np.concatenate([getattr(part, name) for part in parts])
            for name in Steps.__slots__
            if name != "obs"
        }
        obs = tuple(np.concatenate(sensor) for sensor in zip(*(part.obs for part in parts), strict=True))
        return Steps(obs=obs, **columns)


@dataclass(frozen=True, slots=True)
class Actions:
    """One action for each decision, in the decisions' order."""

    continuous: np.ndarray
    """float32 [N, continuous], in -1 to 1."""
    discrete: np.ndarray
    """int64 [N, branches]."""

    def __len__(self) -> int:
        return len(self.continuous)

    def __getitem__(self, rows: np.ndarray | slice) -> "Actions":
        return Actions(self.continuous[rows], self.discrete[rows])


@dataclass(frozen=True, slots=True)
class Choice:
    """An actor's output for a batch of decisions."""

    actions: Actions
    memory: np.ndarray
    """float32 [N, memory size], to pass in at each agent's next decision."""
    columns: dict[str, np.ndarray]
    """Extra values to store with each transition, such as `log_prob`."""


def argmax_by_branch(scores: np.ndarray, branches: Sequence[int]) -> np.ndarray:
    """The highest choice of each branch, from [N, choices] to int64 [N, branches]."""
    parts = np.hsplit(scores, np.cumsum(branches, dtype=int))[:-1]
    return np.array([part.argmax(axis=1) for part in parts], np.int64).reshape(len(branches), len(scores)).T


def random_actions(spec: ActionSpec, action_mask: np.ndarray, rng: np.random.Generator) -> Actions:
    """One action for each row of the mask. Every allowed action is equally likely."""
    discrete = argmax_by_branch(action_mask + rng.random(action_mask.shape), spec.branches)
    return Actions(rng.uniform(-1, 1, (len(discrete), spec.continuous)).astype(np.float32), discrete)


class Actor(Protocol):
    """Anything that chooses actions, such as a learning policy, a fixed policy or an ONNX model."""

    @property
    def memory_size(self) -> int: ...

    def act(self, obs: Sequence[np.ndarray], action_mask: np.ndarray, memory: np.ndarray) -> Choice: ...
