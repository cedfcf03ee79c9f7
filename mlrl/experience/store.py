"""The storage behind rollouts, replay and demonstrations."""

from collections.abc import Iterable, Mapping
from itertools import repeat
from typing import Any

import numpy as np

from mlrl.core.specs import BehaviorSpec
from mlrl.core.steps import Choice, Steps

NO_ROW = -1


class Experience:
    """One behavior's rows as named columns, each row linked to the same agent's next_rows row.

    A row is one of three things:

    - a **transition**: a decision whose `next` row has arrived, and with it its `reward`;
    - **open**: a decision that still waits for that row;
    - an **ending**: an episode's final observation. It has no action and no `next`.

    | Column | Holds |
    |---|---|
    | `obs_<i>`, `action_mask`, `memory` | What the actor was given |
    | `continuous`, `discrete` | The action, as the environment got it |
    | `reward`, `group_reward` | What that action earned |
    | `ending`, `terminated` | An ending that is not terminated is bootstrapped |
    | `next`, `previous` | Row numbers, or `NO_ROW` |
    | `age` | Decisions before this row in its episode |
    | `agent`, `team`, `group` | As in `Steps` |

    Whatever else an actor puts in `Choice.columns` becomes a column too. The store grows as needed, unless
    it is a `ring`, which overwrites its oldest rows. A `next` link leads to a newer row, so never dangles.
    """

    def __init__(
        self, spec: BehaviorSpec, capacity: int = 1024, *, memory_size: int = 0, ring: bool = False
    ) -> None:
        self.spec = spec
        self.capacity = capacity
        self.ring = ring
        self.transition_count = 0
        self.written = 0
        """How many rows were ever added."""
        self._size = 0
        self._cursor = 0
        self._open: dict[int, int] = {}
        self.sensor_columns = [f"obs_{index}" for index in range(len(spec.sensors))]
        layout: dict[str, tuple[tuple[int, ...], Any]] = {
            **{name: (s.shape, s.dtype) for name, s in zip(self.sensor_columns, spec.sensors, strict=True)},
            "action_mask": ((spec.actions.choices,), bool),
            "memory": ((memory_size,), np.float32),
            "continuous": ((spec.actions.continuous,), np.float32),
            "discrete": ((len(spec.actions.branches),), np.int64),
            **dict.fromkeys(("reward", "group_reward"), ((), np.float32)),
            **dict.fromkeys(("ending", "terminated"), ((), bool)),
            **dict.fromkeys(("next", "previous", "age", "agent", "team", "group"), ((), np.int64)),
        }
        self._columns = {name: np.zeros((capacity, *shape), kind) for name, (shape, kind) in layout.items()}

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, column: str) -> np.ndarray:
        """A view of one column's filled rows, valid until rows are next added or dropped."""
        return self._columns[column][: self._size]

    def obs(self, rows: np.ndarray | slice) -> list[np.ndarray]:
        return [self[name][rows] for name in self.sensor_columns]

    def columns(self, *names: str) -> dict[str, np.ndarray]:
        """Views of what an actor was given, and of these columns."""
        return {name: self[name] for name in (*self.sensor_columns, "action_mask", "memory", *names)}

    def transitions(self) -> np.ndarray:
        return np.flatnonzero(self["next"] != NO_ROW)

    @property
    def agents(self) -> int:
        """How many agents are in the middle of an episode."""
        return len(self._open)

    @property
    def row_bytes(self) -> int:
        return sum(column[:1].nbytes for column in self._columns.values())

    def newest(self, count: int) -> np.ndarray:
        """The rows that were added last, oldest first. Fewer, if the store no longer holds that many."""
        return np.arange(self._cursor - min(count, self._size), self._cursor) % self.capacity

    def put(self, column: str, rows: np.ndarray | slice, values: Any) -> None:
        """Write into a column, which is made if it is new."""
        if column not in self._columns:
            self._columns[column] = np.zeros((self.capacity, *values.shape[1:]), values.dtype)
        self._columns[column][rows] = values

    def add_decisions(self, steps: Steps, choice: Choice, memory: np.ndarray | None = None) -> np.ndarray:
        """Store decisions with the actions taken, and return their rows. Store a frame's endings first."""
        actions = {"continuous": choice.actions.continuous, "discrete": choice.actions.discrete}
        rows = self._add(steps, memory, {"ending": False, **actions, **choice.columns})
        self._open.update(zip(steps.agent.tolist(), rows.tolist(), strict=True))
        return rows

    def add_endings(self, steps: Steps, memory: np.ndarray | None = None) -> np.ndarray:
        return self._add(steps, memory, {"ending": True, "continuous": 0, "discrete": 0})

    def cut(self, agents: Iterable[int] | None = None) -> None:
        """Turn these agents' open rows, or everyone's, into endings that only bootstrap."""
        agents = list(self._open if agents is None else agents)
        rows = [self._open.pop(agent) for agent in agents if agent in self._open]
        self._columns["ending"][rows] = True

    def drop_closed(self) -> None:
        """Drop everything but the open rows, as an on-policy algorithm does after an update."""
        rows = list(self._open.values())
        for column in self._columns.values():
            column[: len(rows)] = column[rows]
        self._columns["previous"][: len(rows)] = NO_ROW
        self._open = dict(zip(self._open, range(len(rows)), strict=True))
        self._size = self._cursor = len(rows)
        self.transition_count = 0

    def keep(self, rows: np.ndarray) -> None:
        """Drop all but these rows, given oldest first. Not for a ring."""
        self._reorder(rows, self.capacity)

    def _add(self, steps: Steps, memory: np.ndarray | None, given: Mapping[str, Any]) -> np.ndarray:
        rows, where = self._allocate(len(steps))
        columns = self._columns
        before = list(map(self._open.pop, steps.agent.tolist(), repeat(NO_ROW)))
        previous = np.array(before, np.int64)
        # Usually every agent has a row already, and no mask is needed.
        linked = previous != NO_ROW if NO_ROW in before else slice(None)
        earlier = previous[linked]
        age = np.zeros(len(rows), np.int64)
        age[linked] = columns["age"][earlier] + 1
        values = {
            "action_mask": steps.action_mask,
            "memory": 0 if memory is None else memory,
            "terminated": steps.terminated,
            "reward": 0,
            "group_reward": 0,
            "next": NO_ROW,
            "previous": previous,
            "age": age,
            "agent": steps.agent,
            "team": steps.team,
            "group": steps.group,
            **given,
        }
        values.update(zip(self.sensor_columns, steps.obs, strict=True))
        for name, value in values.items():
            if name in columns:
                columns[name][where] = value
            else:
                self.put(name, where, value)
        columns["next"][earlier] = rows[linked]
        columns["reward"][earlier] = steps.reward[linked]
        columns["group_reward"][earlier] = steps.group_reward[linked]
        self.transition_count += len(earlier)
        self.written += len(rows)
        return rows

    def _allocate(self, count: int) -> tuple[np.ndarray, np.ndarray | slice]:
        """The next `count` rows, and the fastest index for them."""
        if count > self.capacity or (not self.ring and self._size + count > self.capacity):
            self._reorder(np.arange(self._size), max(self._size + count, self.capacity * 3 // 2))
        start, stop = self._cursor, self._cursor + count
        rows = np.arange(start, stop)
        wraps = stop > self.capacity
        if wraps:
            rows %= self.capacity
        if self._size + count > self.capacity:
            self._evict(rows[rows < self._size])
        self._size = min(self._size + count, self.capacity)
        self._cursor = stop % self.capacity if self.ring else stop
        return rows, rows if wraps else slice(start, stop)

    def _evict(self, rows: np.ndarray) -> None:
        next_rows = self._columns["next"][rows]
        linked = next_rows != NO_ROW
        self._columns["previous"][next_rows[linked]] = NO_ROW
        self.transition_count -= int(linked.sum())
        for agent in self._columns["agent"][rows[~linked & ~self._columns["ending"][rows]]].tolist():
            del self._open[agent]

    def _reorder(self, newest: np.ndarray, capacity: int) -> None:
        """Move to new arrays, oldest row first, keeping the rows at these indices in order of age."""
        rows = (newest + self._cursor) % max(self._size, 1)
        moved = np.full(self._size + 1, NO_ROW)
        moved[rows] = np.arange(len(rows))
        for name, column in self._columns.items():
            self._columns[name] = np.zeros((capacity, *column.shape[1:]), column.dtype)
            self._columns[name][: len(rows)] = moved[column[rows]] if name in _LINKS else column[rows]
        self._open = {agent: int(moved[row]) for agent, row in self._open.items() if moved[row] != NO_ROW}
        self.capacity, self._size = capacity, len(rows)
        self._cursor = len(rows) % capacity if self.ring else len(rows)
        self.transition_count = len(self.transitions())

    def state_dict(self) -> dict[str, Any]:
        return {
            "columns": {name: self[name] for name in self._columns},
            "capacity": self.capacity,
            "cursor": self._cursor,
            "written": self.written,
            "open": np.array(list(self._open.items()), np.int64).reshape(-1, 2),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Load the saved rows. A ring keeps its own capacity, and the newest rows that fit.

        A column that the state leaves out is zeros, for `put` to fill.
        """
        capacity = self.capacity
        self.capacity, self._cursor, self.written = state["capacity"], state["cursor"], state["written"]
        for name, like in (self._columns | state["columns"]).items():
            self._columns[name] = np.zeros((self.capacity, *like.shape[1:]), like.dtype)
        for name, saved in state["columns"].items():
            self._size = len(saved)
            self._columns[name][: self._size] = saved
        self._open = dict(state["open"].tolist())
        self.transition_count = len(self.transitions())
        if self.ring and capacity != self.capacity:
            self._reorder(np.arange(max(self._size - capacity, 0), self._size), capacity)


_LINKS = ("next", "previous")
