"""Rows of experience as tensors, and the ways to go through them."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mlrl.experience.store import NO_ROW, Experience
from mlrl.networks.body import Body
from mlrl.networks.compute import Compute, Values
from mlrl.networks.layers import Normalizer

CHUNK_BYTES = 5 << 19
"""Of stored rows that go through a network at once: about 120 pictures of 84 by 84."""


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
        rows, starts, real = laid_out(windows)
        return cls(experience, compute, rows, starts, None if real is None else compute.tensor(real))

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


class Minibatch(dict[str, Tensor]):
    """What `gather` took, as tensors. Unlike a `Batch` it reaches no other array, so it can be recorded."""

    def obs(self) -> list[Tensor]:
        return [values for name, values in self.items() if name.startswith("obs_")]

    def mean(self, values: Tensor) -> Tensor:
        """The mean of [N, ...] values, leaving out padding."""
        return self.column_means(values.reshape(len(values), -1)).mean() if "share" in self else values.mean()

    def column_means(self, values: Tensor) -> Tensor:
        """[K], likewise, from [N, K]."""
        return (values * self["share"][:, None]).sum(dim=0) if "share" in self else values.mean(dim=0)


def laid_out(windows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """`Batch`'s `rows`, `starts` and `real`."""
    if windows.ndim == 1 or windows.shape[1] == 1:
        return windows.ravel(), windows.ravel(), None
    real = windows != NO_ROW
    return np.where(real, windows, windows[:, :1]).ravel(), windows[:, 0], real.ravel()


def gather(columns: Mapping[str, Values], windows: np.ndarray, **numbers: float) -> dict[str, Values]:
    """These windows' rows of each column, but only the `memory` that each began with."""
    rows, starts, real = laid_out(windows)
    taken = {name: _take(column, starts if name == "memory" else rows) for name, column in columns.items()}
    if real is not None:
        taken["share"] = real / real.sum()
    return taken | {name: np.array(number) for name, number in numbers.items()}


def _take(column: Values, rows: np.ndarray) -> Values:
    return column.take(rows, axis=0) if isinstance(column, np.ndarray) else column[torch.from_numpy(rows)]


def minibatches(
    windows: np.ndarray, batch_size: int, rng: np.random.Generator, labels: np.ndarray | None = None
) -> list[np.ndarray]:
    """One epoch: the windows shuffled, in equal parts of about `batch_size` rows. The remainder sits out.

    Windows whose `labels` are equal stay next to each other.
    """
    count = min(max(batch_size // windows.shape[1], 1), len(windows))
    order = rng.permutation(len(windows))
    if labels is not None:
        order = np.argsort(order[np.unique(labels, return_inverse=True)[1]], kind="stable")
    return list(windows[order[: len(windows) // count * count]].reshape(-1, count, windows.shape[1]))


def chunks(experience: Experience, compute: Compute, rows: np.ndarray, most: int = 8192) -> Iterator[Batch]:
    """These rows in order, few enough at a time that images as floats stay small."""
    row_bytes = sum(sensor.nbytes for sensor in experience.obs(slice(0, 1)))
    size = min(max(CHUNK_BYTES // max(row_bytes, 1), 1), most)
    for start in range(0, len(rows), size):
        yield Batch.of(experience, compute, rows[start : start + size])


def observe(bodies: Iterable[Any], experience: Experience, compute: Compute, rows: np.ndarray) -> None:
    """Show these rows to the bodies that keep statistics. None is no body."""
    bodies = [body for body in bodies if body and _keeps_statistics(body)]
    for obs in map(Batch.obs, chunks(experience, compute, rows) if bodies else ()):
        for body in bodies:
            body.observe(obs)


def _keeps_statistics(body: Any) -> bool:
    """A subclass with an `observe` of its own may do anything in it."""
    own = isinstance(body, Body) and type(body).observe is not Body.observe
    return own or any(isinstance(module, Normalizer) for module in body.modules())
