"""Rows of experience as tensors, and the ways to go through them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from mlrl.experience.store import NO_ROW, Experience
from mlrl.networks.compute import Compute

_CHUNK_BYTES = 8 << 20


@dataclass(frozen=True, slots=True)
class Batch:
    """Windows of consecutive rows, laid one after another. Without memory a window is one row."""

    experience: Experience
    compute: Compute
    rows: np.ndarray
    """[windows * length]. Padding repeats its window's first row."""
    starts: np.ndarray
    """[windows]."""
    real: Tensor | None
    """Which rows are not padding. None when all are real."""

    @classmethod
    def of(cls, experience: Experience, compute: Compute, windows: np.ndarray) -> "Batch":
        """From rows [N], or from windows [N, length] that are padded with `NO_ROW`."""
        if windows.ndim == 1 or windows.shape[1] == 1:
            return cls(experience, compute, windows.ravel(), windows.ravel(), None)
        real = windows != NO_ROW
        rows = np.where(real, windows, windows[:, :1]).ravel()
        return cls(experience, compute, rows, windows[:, 0], compute.tensor(real.ravel()))

    def __getitem__(self, column: str) -> Tensor:
        return self.take(self.experience[column])

    def take(self, values: np.ndarray) -> Tensor:
        """This batch's part of an array that has a value for every row of the experience."""
        return self.compute.tensor(values.take(self.rows, axis=0))

    def obs(self) -> list[Tensor]:
        return self.compute.tensors(self.experience.obs(self.rows))

    def memory(self) -> Tensor:
        """[windows, memory size]: the memory that each window began with."""
        return self.compute.tensor(self.experience["memory"][self.starts])

    def real_rows(self) -> np.ndarray:
        return self.rows if self.real is None else self.rows[self.real.cpu().numpy()]

    def mean(self, values: Tensor) -> Tensor:
        """The mean of [N, ...] values, leaving out padding."""
        return values.mean() if self.real is None else values[self.real].mean()


def minibatches(windows: np.ndarray, batch_size: int, rng: np.random.Generator) -> list[np.ndarray]:
    """One epoch: the windows shuffled, in equal parts of about `batch_size` rows. The remainder sits out."""
    count = min(max(batch_size // windows.shape[1], 1), len(windows))
    order = rng.permutation(len(windows))[: len(windows) // count * count]
    return list(windows[order].reshape(-1, count, windows.shape[1]))


def chunks(experience: Experience, compute: Compute, rows: np.ndarray) -> Iterator[Batch]:
    """These rows in order, few enough at a time that images as floats stay small."""
    row_bytes = sum(sensor.nbytes for sensor in experience.obs(slice(0, 1)))
    size = min(max(_CHUNK_BYTES // max(row_bytes, 1), 1), 8192)
    for start in range(0, len(rows), size):
        yield Batch.of(experience, compute, rows[start : start + size])
