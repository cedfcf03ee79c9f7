"""Rows of experience as tensors: what every loss is computed on."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot

from mlrl.core.specs import ActionSpec
from mlrl.experience.store import Experience
from mlrl.experience.windows import flatten_windows
from mlrl.networks.compute import Compute, Values

_INITIAL_MEMORY = "initial_memory"
ROW_WEIGHT = "row_weight"
"""The column that `gather` adds to padded windows. It is 0 for padding, and sums to 1."""


@dataclass(frozen=True, slots=True)
class Batch:
    """N rows, indexed by column name: windows of consecutive steps, one window after another.

    Without memory, each window is one row.
    """

    read: Callable[[str], Tensor]
    sensors: Sequence[str]
    """The names of the observation columns."""
    rows: np.ndarray | None = None
    """The rows in the experience, which a gathered batch does not know."""
    valid: Tensor | None = None
    """bool [N], which is false for padding."""
    row_weight: Tensor | None = None
    """Replaces `valid` in a gathered batch, because kernel replay needs shapes that never vary."""

    @classmethod
    def of(
        cls, experience: Experience, compute: Compute, windows: np.ndarray, **extra: Values | float
    ) -> "Batch":
        """A batch of rows [N], or of windows [count, length] that are padded with `NO_ROW`.

        Columns are read on demand. `extra` adds scalars, and columns with a value for every stored row.
        """
        rows, starts, valid = flatten_windows(windows)

        def read(column: str) -> Tensor:
            if column == _INITIAL_MEMORY:
                return compute.tensor(experience["memory"][starts])
            values = extra[column] if column in extra else experience[column]
            return compute.tensor(
                np.array(values) if isinstance(values, float | int) else _take(values, rows)
            )

        return cls(read, experience.sensor_columns, rows, None if valid is None else compute.tensor(valid))

    @classmethod
    def gathered(cls, tensors: Mapping[str, Tensor]) -> "Batch":
        """A batch of what `gather` returned, converted to tensors."""
        sensors = [name for name in tensors if name.startswith("obs_")]
        return cls(tensors.__getitem__, sensors, row_weight=tensors.get(ROW_WEIGHT))

    def __getitem__(self, column: str) -> Tensor:
        return self.read(column)

    def obs(self) -> list[Tensor]:
        return [self[name] for name in self.sensors]

    def memory(self) -> Tensor:
        """[windows, memory size]: the memory at the start of each window."""
        return self[_INITIAL_MEMORY]

    def one_hot_actions(self, spec: ActionSpec) -> Tensor:
        """[N, continuous + choices]: the continuous actions, then each branch's action one-hot."""
        branches = zip(self["discrete"].T, spec.branches, strict=True)
        return torch.cat([self["continuous"], *(one_hot(choice, size) for choice, size in branches)], dim=1)

    def mean(self, values: Tensor) -> Tensor:
        """The mean of [N, ...] values, without the padding."""
        if self.row_weight is not None:
            return self.column_means(values.reshape(len(values), -1)).mean()
        return self._unpadded(values).mean()

    def column_means(self, values: Tensor) -> Tensor:
        """The K means of [N, K] values, without the padding."""
        if self.row_weight is not None:
            return (values * self.row_weight[:, None]).sum(dim=0)
        return self._unpadded(values).mean(dim=0)

    def _unpadded(self, values: Tensor) -> Tensor:
        return values if self.valid is None else values[self.valid]


def gather(columns: Mapping[str, Values], windows: np.ndarray, **scalars: float) -> dict[str, Values]:
    """The inputs of a `GradientStep`: these windows' rows of each column, and each scalar as an array."""
    rows, starts, valid = flatten_windows(windows)
    taken = {name: _take(column, rows) for name, column in columns.items() if name != "memory"}
    taken[_INITIAL_MEMORY] = _take(columns["memory"], starts)
    if valid is not None:
        taken[ROW_WEIGHT] = valid / valid.sum()
    return taken | {name: np.array(scalar) for name, scalar in scalars.items()}


def _take(column: Values, rows: np.ndarray) -> Values:
    return column.take(rows, axis=0) if isinstance(column, np.ndarray) else column[torch.from_numpy(rows)]
