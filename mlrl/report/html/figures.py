"""Saves a comparison's charts as files for a paper. Unlike those of a page, they hold their own legends."""

import math
import textwrap
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from mlrl.report.comparison.compare import Comparison
from mlrl.report.comparison.labels import number_duplicates
from mlrl.report.comparison.study import Study
from mlrl.report.formatting import one_line
from mlrl.report.html import charts
from mlrl.report.html.rows import ChartRow, Panel, panels, study_rows
from mlrl.utils.files import atomic_write, file_name

_FORMATS = ("pdf", "png", "svg")
_WIDTH, _HEIGHT = 5.2, 3.2
_PANELS_IN_ROW = 3
_MAX_ROWS = 20


def save_figures(comparison: Comparison, folder: Path) -> list[Path]:
    games = panels(comparison)
    figures: dict[str, Callable[[Figure], None]] = {}
    if drawn := [panel for panel in games if panel.drawn]:
        figures["curves"] = partial(_curves, drawn)
    names = number_duplicates([file_name(panel.game.name)[:100].lower() for panel in games])
    for name, panel in zip(names, games, strict=True):
        axis = f"{comparison.measure.metric or panel.game.kind.replace('_', ' ')} in {panel.game.name}"
        figures["scores" if len(games) == 1 else f"scores-{name}"] = partial(_scores, panel.rows, axis)
    if comparison.study:
        rows = study_rows(comparison)
        figures["aggregate"] = partial(_scores, rows, "normalized score")
        figures["profiles"] = partial(_profiles, comparison.study, rows)

    paths = []
    for name, draw in figures.items():
        with charts.styled_figure((_WIDTH, _HEIGHT)) as figure:
            draw(figure)
            for suffix in _FORMATS:
                paths.append(folder / f"{name}.{suffix}")
                with atomic_write(paths[-1]) as file:
                    figure.savefig(file, format=suffix, dpi=200, bbox_inches="tight")
    return paths


def _curves(games: Sequence[Panel], figure: Figure) -> None:
    columns = min(len(games), _PANELS_IN_ROW)
    lines = math.ceil(len(games) / columns)
    figure.set_size_inches(_WIDTH * columns, _HEIGHT * lines)
    for number, panel in enumerate(games, 1):
        axes = charts.add_axes(figure, lines, columns, number)
        charts.learning_curves(axes, panel.series, one_line(panel.metric))
        axes.set_title(_wrapped(panel.game.name))
        _legend(axes, panel.drawn)


def _scores(rows: Sequence[ChartRow], measure: str, figure: Figure) -> None:
    """Each run is a dot, the IQM a tick, and its interval a bar."""
    rows, labels = rows[:_MAX_ROWS], [_wrapped(row.label, 28) for row in rows[:_MAX_ROWS]]
    lines = max(label.count("\n") for label in labels) + 1
    figure.set_size_inches(_WIDTH + 1, 1 + len(rows) * (0.2 + 0.2 * lines))
    axes = figure.add_subplot()
    for place, row in enumerate(rows):
        assert row.estimate
        low, high = row.estimate.low, row.estimate.high
        if math.isfinite(high - low):
            axes.plot(
                [low, high], [place] * 2, color=row.color, alpha=0.25, linewidth=14, solid_capstyle="butt"
            )
        axes.plot(row.scores, [place] * len(row.scores), "o", color=row.color, markersize=4, alpha=0.75)
        axes.plot(row.estimate.iqm, place, "|", color=row.color, markersize=20, markeredgewidth=2)
    axes.set_yticks(range(len(rows)), labels)
    axes.set(ylim=(len(rows) - 0.4, -0.6), xlabel=_wrapped(f"IQM and 95% interval of the {measure}"))


def _profiles(study: Study, rows: Sequence[ChartRow], figure: Figure) -> None:
    axes = charts.add_axes(figure)
    charts.performance_profiles(axes, study)
    _legend(axes, rows[: len(charts.COLORS)])


def _legend(axes: Axes, rows: Sequence[ChartRow]) -> None:
    """The texts are set afterwards, because matplotlib would drop one that begins with an underscore."""
    handles = [Line2D([], [], color=row.color, linewidth=2) for row in rows]
    legend = axes.legend(handles, ["-"] * len(rows), fontsize="small", framealpha=0.7, edgecolor="none")
    for text, row in zip(legend.get_texts(), rows, strict=True):
        text.set_text(_wrapped(row.label))
    legend.set_in_layout(False)


def _wrapped(text: str, width: int = 44) -> str:
    return textwrap.fill(one_line(text), width, max_lines=4, placeholder=" ...", break_on_hyphens=False)
