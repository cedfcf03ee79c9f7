"""The running episodes of one team: each agent's totals and memory, as arrays."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import repeat
from typing import Any

import numpy as np

from mlrl.core.steps import Steps

_COLUMNS = ("reward", "group_reward", "length", "group", "partial", "memory")


@dataclass(frozen=True, slots=True)
class Episodes:
    """Totals, one entry an episode."""

    agent: np.ndarray
    reward: np.ndarray
    group_reward: np.ndarray
    length: np.ndarray
    """Decisions taken."""
    partial: np.ndarray
    """Whether it began before a reset, a lesson change or a team swap, and so counts in no score."""

    def __len__(self) -> int:
        return len(self.agent)

    def __getitem__(self, rows: np.ndarray) -> "Episodes":
        return Episodes(*(getattr(self, name)[rows] for name in self.__slots__))

    @property
    def whole(self) -> "Episodes":
        return self[~self.partial] if self.partial.any() else self

    @property
    def score(self) -> np.ndarray:
        return self.reward + self.group_reward


class EpisodeTracker:
    """Gives each agent a slot in the arrays from its episode's first decision to its ending."""

    def __init__(self, memory_size: int) -> None:
        self._slots: dict[int, int] = {}
        self._free: list[int] = []
        self.reward = np.zeros(0)
        self.group_reward = np.zeros(0)
        self.length = np.zeros(0, np.int64)
        self.group = np.zeros(0, np.int64)
        self.partial = np.zeros(0, bool)
        self.memory = np.zeros((0, memory_size), np.float32)

    @property
    def agents(self) -> list[int]:
        return list(self._slots)

    def find(self, agents: np.ndarray) -> np.ndarray:
        """Each agent's slot, or -1 if it has no running episode."""
        return np.array(list(map(self._slots.get, agents.tolist(), repeat(-1))), np.int64)

    def add_decisions(self, decisions: Steps) -> tuple[np.ndarray, np.ndarray]:
        """Count these decisions. Returns their slots, and the agents for whom an episode begins."""
        slots = self.find(decisions.agent)
        new = (slots < 0).nonzero()[0]
        began = decisions.agent[new]
        if len(began):
            slots[new] = self._allocate(began.tolist())
        self.reward[slots] += decisions.reward
        if np.count_nonzero(decisions.group_reward):
            self.group_reward[slots] += decisions.group_reward
        if len(began):
            for name in _COLUMNS:
                getattr(self, name)[slots[new]] = 0
        self.length[slots] += 1
        self.group[slots] = decisions.group
        return slots, began

    def end(self, endings: Steps, slots: np.ndarray) -> Episodes:
        self.reward[slots] += endings.reward
        self.group_reward[slots] += endings.group_reward
        episodes = self._episodes(endings.agent, slots)
        self.drop(endings.agent.tolist())
        return episodes

    def running(self) -> Episodes:
        agents = np.array(self.agents, np.int64)
        return self._episodes(agents, self.find(agents))

    def groups(self, agents: np.ndarray) -> np.ndarray:
        return self.group[self.find(agents)]

    def has_members(self, groups: np.ndarray) -> np.ndarray:
        """Whether each of these groups has a member in a running episode."""
        grouped = groups != 0
        return grouped & np.isin(groups, self.group[list(self._slots.values())]) if grouped.any() else grouped

    def mark_partial(self, agents: Iterable[int]) -> None:
        self.partial[[self._slots[agent] for agent in agents if agent in self._slots]] = True

    def drop(self, agents: Iterable[int]) -> None:
        self._free += [self._slots.pop(agent) for agent in agents if agent in self._slots]

    def clear_memory(self, memory_size: int) -> None:
        self.memory = np.zeros((len(self.length), memory_size), np.float32)

    def _episodes(self, agents: np.ndarray, slots: np.ndarray) -> Episodes:
        columns = self.reward, self.group_reward, self.length, self.partial
        return Episodes(agents, *(column[slots] for column in columns))

    def _allocate(self, agents: list[int]) -> list[int]:
        if len(agents) > len(self._free):
            size, more = len(self.length), max(len(agents), len(self.length))
            for name in _COLUMNS:
                column = getattr(self, name)
                setattr(
                    self, name, np.concatenate([column, np.zeros((more, *column.shape[1:]), column.dtype)])
                )
            self._free += range(size, size + more)
        slots = [self._free.pop() for _ in agents]
        self._slots.update(zip(agents, slots, strict=True))
        return slots

    def state_dict(self) -> dict[str, Any]:
        agents = np.array(self.agents, np.int64)
        return {"agents": agents} | {name: getattr(self, name)[self.find(agents)] for name in _COLUMNS}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._slots = {agent: slot for slot, agent in enumerate(state["agents"].tolist())}
        self._free = []
        for name in _COLUMNS:
            setattr(self, name, state[name])
