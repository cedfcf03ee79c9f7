"""Functions that draw charts on axes. Inline SVG is transparent, and the page's style colors its text."""

import io
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import cycle
from typing import Concatenate, ParamSpec

import numpy as np
from markupsafe import Markup
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator, PercentFormatter

from mlrl.report.comparison.aggregation import performance_profile
from mlrl.report.comparison.study import Study
from mlrl.report.formatting import format_number
from mlrl.report.statistics import band
from mlrl.report.sweep.record import ObjectiveInfo, SweepReport
from mlrl.runs.curves import MetricSeries

COLORS = ("#2f7de1", "#e07b1a", "#1a9e77", "#c657b0", "#8a6fe0", "#d9534f", "#1fa3bd", "#a08c1c")
"""Mid-tones, which are visible on both light and dark pages."""
GREY, RED = "#8a919e", "#d9534f"

_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "mlrl",
    "text.parse_math": False,
    "pdf.fonttype": 42,
    "font.size": 11,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.axisbelow": True,
    "axes.edgecolor": GREY,
    "axes.spines.left": False,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.labelpad": 5,
    "grid.color": GREY,
    "grid.alpha": 0.22,
    "xtick.color": GREY,
    "xtick.labelcolor": "black",
    "ytick.left": False,
}
_SIZE = (5.2, 2.7)
"""In inches. At this size the text can be read on a phone, and the style sheet shrinks it on wide pages."""
_P = ParamSpec("_P")


@contextmanager
def styled_figure(size: tuple[float, float] = _SIZE) -> Iterator[Figure]:
    """A figure in mlrl's style, which must also be saved inside the block."""
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # An SVG is drawn with the viewer's fonts.
        yield Figure(figsize=size, layout="constrained")


def add_axes(figure: Figure, *position: int) -> Axes:
    axes = figure.add_subplot(*position)
    axes.yaxis.set_major_formatter(_tick)
    return axes


def svg(draw: Callable[Concatenate[Axes, _P], None], *args: _P.args, **kwargs: _P.kwargs) -> Markup:
    """Call a function that draws on axes, and return the chart as an `<svg>` element."""
    text = io.StringIO()
    with styled_figure() as figure:
        draw(add_axes(figure), *args, **kwargs)
        metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(text, format="svg", transparent=True, metadata=metadata)
    # matplotlib has escaped the labels.
    return Markup("<svg" + text.getvalue().partition("<svg")[2])


def colors(count: int) -> list[str]:
    return [color for color, _ in zip(cycle(COLORS), range(count))]


def learning_curves(axes: Axes, series: Sequence[tuple[str, Sequence[MetricSeries]]], metric: str) -> None:
    """Plot a line and a band for each pair of a color and its seeds' curves."""
    for color, curves in series:
        if (line := band(curves)) is None:
            continue
        axes.plot(line.steps, line.iqm, color=color, linewidth=2, marker="o", markevery=[-1], markersize=3)
        if np.isfinite(line.low).all():
            axes.fill_between(line.steps, line.low, line.high, color=color, alpha=0.16, linewidth=0)
    # A band over three seeds can be many times as tall as the data, which would flatten the lines.
    values = np.concatenate([curve.values for _, curves in series for curve in curves])
    if padding := 0.08 * np.ptp(values):
        axes.set_ylim(values.min() - padding, values.max() + padding)
    axes.set(xlabel="Steps", ylabel=_wrapped(metric))
    axes.set_xlim(left=0)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))


def performance_profiles(axes: Axes, study: Study) -> None:
    scores = np.unique([score for group in study.groups for score in group.scores])
    padding = 0.03 * np.ptp(scores) or 0.5
    thresholds = np.concatenate([[scores[0] - padding], scores, [scores[-1] + padding]])
    for group, color in zip(study.groups, COLORS, strict=False):
        axes.step(
            thresholds,
            performance_profile(group.normalized, thresholds),
            where="post",
            color=color,
            linewidth=2,
        )
    axes.set(xlabel="Normalized score", ylabel="Share of runs above it")
    axes.margins(x=0)
    axes.yaxis.set_major_formatter(PercentFormatter(1))


def history(axes: Axes, report: SweepReport) -> None:
    """Plot each trial's first objective, and the best so far. A trial with no value is a tick on the axis."""
    objective = report.objectives[0]
    trials = sorted(report.trials, key=lambda trial: trial.number)
    size = 14 if len(trials) <= 200 else 5
    for state, color in (("pruned", GREY), ("failed", RED), ("complete", COLORS[0])):
        x, y = np.reshape(
            [(t.number, t.values[0]) for t in trials if t.state == state and t.values], (-1, 2)
        ).T
        axes.scatter(x, y, s=size, color=color, alpha=0.75, linewidths=0)
        if blank := [t.number for t in trials if t.state == state and not t.values]:
            floor = axes.get_xaxis_transform()
            axes.plot(blank, [0.02] * len(blank), "|", color=color, markeredgewidth=1.5, transform=floor)
    if complete := [trial for trial in trials if trial.state == "complete"]:
        better = np.maximum if objective.maximize else np.minimum
        best = better.accumulate([trial.values[0] for trial in complete])
        numbers = [trial.number for trial in complete]
        axes.step([*numbers, trials[-1].number], [*best, best[-1]], where="post", color=COLORS[1])
    axes.set(xlabel="Trial", ylabel=_axis_name(objective))
    axes.margins(x=0.02, y=0.1)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))


def pareto(axes: Axes, report: SweepReport) -> None:
    second, first = np.array([trial.values[::-1] for trial in report.ranked()]).T
    axes.scatter(second, first, s=12, color=GREY, alpha=0.6, linewidths=0)
    second, first = np.array([trial.values[::-1] for trial in report.pareto_front()]).T
    axes.plot(second, first, "o-", color=COLORS[0], drawstyle="steps-pre", linewidth=1.2, markersize=4)
    axes.set(xlabel=_axis_name(report.objectives[1]), ylabel=_axis_name(report.objectives[0]))
    axes.xaxis.set_major_formatter(_tick)


def _tick(value: float, _position: float) -> str:
    return format_number(round(value, 12))


def _wrapped(metric: str) -> str:
    """A long name would be taller than the chart, so its category gets a line of its own."""
    return re.sub(r"^\w+/", "\\g<0>\n", metric) if len(metric) > 20 else metric


def _axis_name(objective: ObjectiveInfo) -> str:
    return f"{_wrapped(objective.name)}\n({'higher' if objective.maximize else 'lower'} is better)"
