"""A run's metrics as arrays, one curve for each behavior and metric."""

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from mlrl.runs.folder import RunFolder


class MetricSeries(NamedTuple):
    """One run's values of one metric, at increasing steps."""

    steps: np.ndarray
    values: np.ndarray

    def after(self, step: float) -> "MetricSeries":
        later = self.steps > step
        return MetricSeries(self.steps[later], self.values[later])


EMPTY = MetricSeries(np.zeros(0), np.zeros(0))


class Curves(dict[str, MetricSeries]):
    """One behavior's, by metric. A metric that was not logged has an empty one."""

    def __missing__(self, metric: str) -> MetricSeries:
        return EMPTY


def read_curves(folder: RunFolder) -> defaultdict[str, Curves]:
    """By behavior. Values that are not finite numbers are left out."""
    points: dict[tuple[str, str], dict[int, float]] = defaultdict(dict)
    for line in folder.metrics():
        for metric, value in line.metrics.items():
            if isinstance(value, int | float) and math.isfinite(value):
                points[line.behavior, metric][line.step] = value
    curves = defaultdict[str, Curves](Curves)
    for (behavior, metric), values in points.items():
        curves[behavior][metric] = MetricSeries(*np.array(sorted(values.items()), float).T)
    return curves
