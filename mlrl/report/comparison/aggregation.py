"""Statistics across games, after Agarwal et al. (2021) and their library rliable, as pure functions.

`games` holds one array of normalized scores for each game, with the seeds on the last axis. Every game has
the same weight, however many seeds it has.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri, stdtrit

from mlrl.report.statistics import probability_of_improvement

Games = Sequence[np.ndarray]
_RESAMPLES = 10_000
_NOISY_SHARE = 0.25


def pooled_iqm(games: Games) -> np.ndarray:
    """The mean of all the scores without the lowest and highest quarter, rounded down to whole runs."""
    scores = np.concatenate(games, axis=-1)
    seeds = np.array([game.shape[-1] for game in games])
    weights = np.repeat(1 / (seeds * len(games)), seeds)
    cut = len(weights) // 4 / len(weights)
    order = np.argsort(scores, axis=-1)
    quantiles = np.clip(np.cumsum(weights[order], axis=-1), cut, 1 - cut)
    kept = np.diff(quantiles, axis=-1, prepend=cut)
    return (kept * np.take_along_axis(scores, order, axis=-1)).sum(axis=-1) / (1 - 2 * cut)


def bootstrap_interval(games: Games, resamples: int = _RESAMPLES) -> tuple[np.ndarray, np.ndarray]:
    """The 95% percentile interval of `pooled_iqm`, with the seeds drawn again within each game."""
    random = np.random.default_rng(0)
    drawn = [game[..., random.integers(game.shape[-1], size=(resamples, game.shape[-1]))] for game in games]
    low, high = np.quantile(pooled_iqm(drawn), [0.025, 0.975], axis=-1)
    return low, high


def pooled_interval(games: Games, resamples: int = _RESAMPLES) -> tuple[np.ndarray, np.ndarray]:
    """`bootstrap_interval`, widened so that it also holds with few seeds. Infinite if a game has one.

    With n seeds, a bootstrap underestimates the variance by (n - 1) / n, and treats that estimate as exact.
    The widening undoes the first, and replaces the normal quantile by Student's. Only some games count toward
    the degrees of freedom, since a few noisy ones often outweigh the rest. The longer side is used for both.
    """
    center, seeds = pooled_iqm(games), min(game.shape[-1] for game in games)
    if seeds == 1:
        return center - np.inf, center + np.inf
    low, high = bootstrap_interval(games, resamples)
    t = stdtrit((seeds - 1) * max(_NOISY_SHARE * len(games), 1), 0.975)
    error = (
        np.maximum(np.abs(center - low), np.abs(high - center)) / ndtri(0.975) * np.sqrt(seeds / (seeds - 1))
    )
    # Trimming can hide failed runs from every resample, but not from the mean. Clipping tames outliers.
    variance = sum(np.clip(game, 0, 1).var(axis=-1, ddof=1) / game.shape[-1] for game in games)
    # If a run either solves a game or fails, all seeds agree with this chance, and then show no spread.
    unanimous = 2.0 ** (1 - seeds)
    least = ndtri(0.975) * unanimous / np.sqrt(len(games))
    radius = np.maximum(t * np.maximum(error, np.sqrt(variance) / len(games)), least)
    return center - radius, center + radius


def mean_improvement(games: Games, others: Games) -> float:
    """The probability of improvement on a game drawn at random."""
    return float(np.mean([probability_of_improvement(*pair) for pair in zip(games, others, strict=True)]))


def improvement_p_value(games: Games, others: Games) -> float:
    """How often `mean_improvement` is at least as high when the runs are shuffled within each game."""
    random = np.random.default_rng(0)
    excess = np.zeros(_RESAMPLES)
    for game, other in zip(games, others, strict=True):
        pooled = np.concatenate([game, other])
        # Summed over one side, the pairs within that side cancel, which leaves its wins minus its losses.
        net_wins = np.sign(np.subtract.outer(pooled, pooled)).sum(axis=1) / (len(game) * len(other))
        shuffled = random.permuted(np.tile(net_wins, (_RESAMPLES, 1)), axis=1)
        excess += shuffled[:, : len(game)].sum(axis=1) - net_wins[: len(game)].sum()
    return float((1 + np.sum(excess >= -1e-9)) / (1 + _RESAMPLES))


def performance_profile(games: Games, thresholds: ArrayLike) -> np.ndarray:
    """The share of runs that score above each threshold."""
    return np.mean([np.less.outer(thresholds, game).mean(axis=-1) for game in games], axis=0)
