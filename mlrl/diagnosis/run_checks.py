"""Statistical checks of a run's scores and curves. Each returns its evidence, or nothing if all is well."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mlrl.core.events import Score

_FEWEST_POINTS = 8


@dataclass(frozen=True)
class Change:
    """A curve's level at `step`, and its level at the end."""

    step: int
    before: float
    after: float


def is_better(score: Score, baseline: Score) -> bool:
    """Whether the lead is more than two standard errors."""
    error = math.sqrt(score.std**2 / score.episodes + baseline.std**2 / baseline.episodes)
    return score.mean - baseline.mean > max(2 * error, 1e-6 * abs(baseline.mean))


def scores_differ(one: Score, other: Score) -> bool:
    """Whether the gap is more than a fifth of the larger score, and more than three standard errors.

    A few episodes may all miss a rare outcome, so both scores are given the larger of the two spreads.
    """
    gap = abs(one.mean - other.mean)
    error = max(one.std, other.std) * math.sqrt(1 / one.episodes + 1 / other.episodes)
    return gap > 3 * error and gap > 0.2 * max(abs(one.mean), abs(other.mean))


def noise(values: np.ndarray) -> float:
    """The standard deviation of a curve's points around its trend, estimated so that jumps do not count.

    For independent normal noise, the median absolute difference of neighbors is 0.954 standard deviations.
    """
    return float(np.median(np.abs(np.diff(values)))) / 0.954


def collapse(steps: np.ndarray, values: np.ndarray, start: float) -> Change | None:
    """The peak, if the curve has lost more than half of what it had gained since the level `start`."""
    if len(values) < _FEWEST_POINTS:
        return None
    width = max(3, len(values) // 10)
    smooth = np.median(sliding_window_view(values, width), axis=1)
    top = int(smooth.argmax())
    peak, end = float(smooth[top]), float(smooth[-1])
    gain, loss = peak - start, peak - end
    real = min(gain, loss) > max(4 * noise(values), 0.2 * abs(peak))
    recovered = values[-1] > peak - gain / 4
    if real and loss > gain / 2 and not recovered:
        return Change(int(steps[top + width // 2]), peak, end)
    return None


def late_rise(steps: np.ndarray, values: np.ndarray, start: float) -> Change | None:
    """The trend of the last third of the steps, if it is clear and is a tenth of the gain since `start`."""
    if len(steps) < 6:
        return None
    late = steps >= min(steps[-1] - (steps[-1] - steps[0]) / 3, steps[-4])
    x, y = steps[late] - steps[late].mean(), values[late]
    slope = float(x @ y / (x @ x))
    trend = y.mean() + slope * x
    error = math.sqrt(np.square(y - trend).sum() / (len(y) - 2) / (x @ x))
    first, last = float(trend[0]), float(trend[-1])
    if slope > 3 * error and last - first > max(0.1 * (last - start), 0.02 * abs(last)) and last > start:
        return Change(int(steps[late][0]), first, last)
    return None


def entropy_gone(steps: np.ndarray, entropy: np.ndarray, *, gaussian: bool) -> int | None:
    """The step from which the policy is all but deterministic, if that is within a third of the steps.

    That is 0.05 nats for choices (one has 99%), and -1 for a Gaussian (a standard deviation of 0.09).
    """
    low = entropy < (-1.0 if gaussian else 0.05)
    if len(low) < 4 or not low.any():
        return None
    first = int(low.argmax())
    return int(steps[first]) if steps[first] <= steps[-1] / 3 and low[first:].mean() >= 0.8 else None


def unexplained_variance(explained: np.ndarray) -> float | None:
    """The usual explained variance, if it hardly ever passed 0.1.

    The whole run counts, since a policy that has mastered its game may leave no variance to explain.
    """
    if len(explained) < 4 or np.quantile(explained, 0.9) > 0.1:
        return None
    return float(np.median(explained))


def saturation(shares: np.ndarray) -> float | None:
    """The share of actions at their limits in the last quarter of the run, if it is above 80%."""
    if len(shares) < 4:
        return None
    share = float(shares[-(len(shares) // 4) :].mean())
    return share if share > 0.8 else None


def lesson_start(steps: np.ndarray, lessons: np.ndarray) -> int:
    """The step of the first summary in the run's final lesson, or 0 if the lesson never changed."""
    changes = np.flatnonzero(np.diff(lessons))
    return int(steps[changes[-1] + 1]) if len(changes) else 0
