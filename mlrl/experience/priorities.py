"""Prioritised replay (Schaul et al. 2016): draw the rows that surprised most, and weigh down their pull."""

import numpy as np

PRIORITY = "priority"
"""The column that holds each row's priority, already raised to the power alpha."""
_FLOOR = 1e-3


def priorities(errors: np.ndarray, alpha: float) -> np.ndarray:
    """(|error| + a floor) ** alpha. The floor gives every row a chance."""
    return (abs(errors) + _FLOOR) ** alpha


def draw(priority: np.ndarray, batches: int, size: int, rng: np.random.Generator) -> np.ndarray:
    """[batches, size] rows, in proportion to their priority. A batch has one from each equal share of it.

    One running sum serves all the batches, which takes fewer NumPy calls than a sum tree would.
    """
    total = np.cumsum(priority, dtype=np.float64)
    # Points above 0 and at most the whole can land on no row that has no priority.
    points = (np.arange(1, size + 1) - rng.random((batches, size))) / size * total[-1]
    return np.searchsorted(total, points)


def importance_weights(priority: np.ndarray, beta: float) -> np.ndarray:
    """(rows * chance) ** -beta over the largest in its batch, for drawn rows' priorities [..., size]."""
    return (priority.min(axis=-1, keepdims=True) / priority) ** beta
