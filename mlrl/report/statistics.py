"""Statistics over seeds, as pure functions. docs/results.md has their measured error rates."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from mlrl.runs.curves import MetricSeries

MIN_SEEDS = 5
"""The minimum number of seeds for a claim that two settings differ."""
_MAX_PERMUTATIONS = 20_000
_GRID_POINTS = 120


@dataclass(frozen=True)
class Estimate:
    """An interquartile mean and its 95% interval, which is infinite for one seed."""

    iqm: float
    low: float
    high: float


@dataclass(frozen=True)
class Band:
    """An `Estimate` at each step of a grid."""

    steps: np.ndarray
    iqm: np.ndarray
    low: np.ndarray
    high: np.ndarray


def iqm(scores: ArrayLike) -> np.ndarray:
    """The mean along the first axis without the lowest and highest quarter, rounded down to whole seeds."""
    ordered = np.sort(np.asarray(scores, float), axis=0)
    cut = len(ordered) // 4
    return ordered[cut : len(ordered) - cut].mean(axis=0)


def iqm_interval(scores: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """A 95% interval for the interquartile mean along the first axis.

    It spans two t intervals: one around the trimmed mean, with Yuen's standard error from the winsorised
    scores, and the ordinary one around the mean. The first alone collapses when the middle seeds happen
    to share one of two peaks, and the second alone is too narrow when they do not.
    """
    ordered = np.sort(np.asarray(scores, float), axis=0)
    seeds, center, mean = len(ordered), iqm(ordered), ordered.mean(axis=0)
    if seeds == 1:
        return center - np.inf, center + np.inf
    cut = seeds // 4
    kept = seeds - 2 * cut
    winsorised = np.clip(ordered, ordered[cut], ordered[-1 - cut])
    t = stdtrit(seeds - 1, 0.975)
    trimmed_radius = t * np.sqrt(winsorised.var(axis=0) * seeds / (kept * (kept - 1)))
    mean_radius = t * np.sqrt(ordered.var(axis=0, ddof=1) / seeds)
    return (
        np.minimum(center - trimmed_radius, mean - mean_radius),
        np.maximum(center + trimmed_radius, mean + mean_radius),
    )


def estimate(scores: Sequence[float]) -> Estimate:
    low, high = iqm_interval(scores)
    return Estimate(float(iqm(scores)), float(low), float(high))


def probability_of_improvement(scores: ArrayLike, others: ArrayLike) -> float:
    """The chance that a seed drawn from `scores` beats one drawn from `others`. A tie counts half."""
    return float((np.sign(np.subtract.outer(scores, others)).mean() + 1) / 2)


def gain_interval(scores: Sequence[float], baseline: Sequence[float], error: float) -> tuple[float, float]:
    """Bounds on mean(scores) - mean(baseline), each wrong with a chance of at most `error`.

    These are the shifts that a permutation test does not reject, so they assume no shape of noise.
    A permutation swaps k scores with k of the baseline's, and ties with the observed split at a shift
    equal to the difference of those two subsets' means. The bounds are order statistics of these
    differences, and infinite when there are too few permutations to reach `error`.
    """
    pooled = np.array([*scores, *baseline], float)
    shifts = np.sort(_swaps(len(scores), len(baseline)) @ pooled)
    shifts[np.abs(shifts) <= 1e-12 * np.abs(pooled).max()] = 0  # Rounding must not break a tie.
    rank = math.floor(error * (len(shifts) + 1))
    return (float(shifts[rank - 1]), float(shifts[-rank])) if rank else (-math.inf, math.inf)


@cache
def _swaps(first: int, second: int) -> np.ndarray:
    """Weights [permutation, score] for the mean that leaves the first sample minus the mean that enters.

    Every permutation but the observed one, or a fixed random draw when there are too many.
    """
    was_first = np.arange(first + second) < first
    if math.comb(first + second, first) <= _MAX_PERMUTATIONS:
        members = np.array(list(combinations(range(first + second), first)))
        is_first = np.eye(first + second, dtype=bool)[members].any(axis=1)
    else:
        is_first = np.random.default_rng(0).permuted(np.tile(was_first, (_MAX_PERMUTATIONS, 1)), axis=1)
    moves = was_first.astype(float) - is_first
    moves = moves[moves.any(axis=1)]
    return moves / (moves > 0).sum(axis=1, keepdims=True)


def band(curves: Sequence[MetricSeries]) -> Band | None:
    """Aggregate several seeds' curves on one grid of steps. Returns None if all are empty.

    The grid starts once every run has a value. A run that stopped early keeps its last value, since
    dropping it would leave only the slow learners in the rest of the curve.
    """
    curves = [curve for curve in curves if len(curve.steps)]
    if not curves:
        return None
    first, last = max(curve.steps[0] for curve in curves), max(curve.steps[-1] for curve in curves)
    steps = np.linspace(first, last, _GRID_POINTS if last > first else 1)
    values = [np.interp(steps, curve.steps, curve.values) for curve in curves]
    return Band(steps, iqm(values), *iqm_interval(values))
