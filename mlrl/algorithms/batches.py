"""Ways to split experience into batches."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from mlrl.experience.store import Experience
from mlrl.networks.batch import Batch
from mlrl.networks.body import Body
from mlrl.networks.compute import Compute
from mlrl.networks.layers import Normalizer

CHUNK_BYTES = 5 << 19
"""The bytes of stored observations that go through a network at once: about 120 images of 84 by 84."""


def minibatches(
    windows: np.ndarray, batch_size: int, rng: np.random.Generator, labels: np.ndarray | None = None
) -> list[np.ndarray]:
    """One epoch: the windows shuffled into equal parts of about `batch_size` rows. The remainder is dropped.

    Windows with equal `labels` stay next to each other.
    """
    count = min(max(batch_size // windows.shape[1], 1), len(windows))
    order = rng.permutation(len(windows))
    if labels is not None:
        order = np.argsort(order[np.unique(labels, return_inverse=True)[1]], kind="stable")
    return list(windows[order[: len(windows) // count * count]].reshape(-1, count, windows.shape[1]))


def chunks(
    experience: Experience, compute: Compute, rows: np.ndarray | None = None, max_rows: int = 8192
) -> Iterator[Batch]:
    """These rows, or all, in order and in batches that stay small when images are converted to floats."""
    rows = np.arange(len(experience)) if rows is None else rows
    row_bytes = sum(sensor.nbytes for sensor in experience.obs(slice(0, 1)))
    size = min(max(CHUNK_BYTES // max(row_bytes, 1), 1), max_rows)
    for start in range(0, len(rows), size):
        yield Batch.of(experience, compute, rows[start : start + size])


def update_normalizers(
    bodies: Iterable[Any], experience: Experience, compute: Compute, rows: np.ndarray
) -> None:
    """Add these rows to the observation statistics of the bodies that keep any. None is skipped."""
    bodies = [body for body in bodies if body and _keeps_statistics(body)]
    for obs in map(Batch.obs, chunks(experience, compute, rows) if bodies else ()):
        for body in bodies:
            body.observe(obs)


def _keeps_statistics(body: Any) -> bool:
    overrides_observe = isinstance(body, Body) and type(body).observe is not Body.observe
    return overrides_observe or any(isinstance(module, Normalizer) for module in body.modules())
