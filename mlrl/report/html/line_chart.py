"""Lays out a line chart for a template to draw.

Every run draws a dozen as it exits, and matplotlib would make it wait for seconds.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from mlrl.runs.curves import MetricSeries

_MOST_POINTS = 250


@dataclass(frozen=True)
class LineChart:
    """Positions are percentages of the plot's width and height, from its top left corner."""

    title: str
    lines: Mapping[str, Sequence[tuple[float, float]]]
    """By label."""
    x_ticks: Sequence[tuple[float, str]]
    y_ticks: Sequence[tuple[float, float]]
    level: float | None
    """The position of a horizontal reference line."""


def line_chart(
    title: str, curves: Mapping[str, MetricSeries], end: int, level: float | None = None
) -> LineChart | None:
    """The curves from step 0 to `end`, or None if they are all empty."""
    curves = {label: _thinned(curve) for label, curve in curves.items() if len(curve.steps)}
    if not curves:
        return None
    values = np.concatenate([curve.values for curve in curves.values()] + [[] if level is None else [level]])
    low, high = float(values.min()), float(values.max())
    # Four digits must tell the ticks apart.
    padding = max(0.06 * (high - low), 0.005 * max(abs(low), abs(high))) or 1
    low, high, end = low - padding, high + padding, max(end, 1)

    def x(step: float) -> float:
        return round(100 * float(step) / end, 2)

    def y(value: float) -> float:
        return round(100 * (high - float(value)) / (high - low), 2)

    return LineChart(
        title,
        {
            label: list(zip(map(x, curve.steps), map(y, curve.values), strict=True))
            for label, curve in curves.items()
        },
        [(x(step), _short(step)) for step in ticks(0, end)],
        [(y(value), value) for value in ticks(low, high)],
        None if level is None else y(level),
    )


def ticks(low: float, high: float) -> list[float]:
    """Two to six round numbers from `low` to `high`."""
    power = 10 ** math.floor(math.log10((high - low) / 5))
    gap = next(factor * power for factor in (1, 2, 5, 10) if 5 * factor * power >= high - low)
    return [index * gap for index in range(math.ceil(low / gap), math.floor(high / gap) + 1)]


def _thinned(curve: MetricSeries) -> MetricSeries:
    """Averages neighboring points of a long curve."""
    if len(curve.steps) <= _MOST_POINTS:
        return curve
    steps, values = ([part.mean() for part in np.array_split(column, _MOST_POINTS)] for column in curve)
    return MetricSeries(np.array(steps), np.array(values))


def _short(steps: float) -> str:
    size, suffix = (1e6, "M") if steps >= 1e6 else (1e3, "k") if steps >= 1e3 else (1, "")
    return f"{steps / size:g}{suffix}"
