"""Prioritised replay (Schaul et al. 2016): sample transitions with large errors more often."""

import numpy as np

PRIORITY = "priority"
"""The column that holds each row's priority, already raised to the power alpha."""
_FLOOR = 1e-3


def priorities(errors: np.ndarray, alpha: float) -> np.ndarray:
    """(|error| + a floor) ** alpha. The floor keeps every probability above 0."""
    return (abs(errors) + _FLOOR) ** alpha


def sample_by_priority(priority: np.ndarray, batches: int, size: int, rng: np.random.Generator) -> np.ndarray:
    """[batches, size] rows, sampled in proportion to their priority. Each batch is stratified.

    One running sum serves all the batches, which takes fewer NumPy calls than a sum tree would.
    """
    total = np.cumsum(priority, dtype=np.float64)
    # The points lie in (0, total], so a row with no priority is never sampled.
    points = (np.arange(1, size + 1) - rng.random((batches, size))) / size * total[-1]
    return np.searchsorted(total, points)


def importance_weights(priority: np.ndarray, beta: float) -> np.ndarray:
    """(N * probability) ** -beta, divided by the batch's maximum, for sampled priorities [..., size]."""
    return (priority.min(axis=-1, keepdims=True) / priority) ** beta
