"""The learning curve that is attached to each MLflow run."""

from collections.abc import Sequence
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from mlrl.core.events import CUT_EPISODES, REWARD, SCORE
from mlrl.runs.records import MetricsLine

_SERIES: dict[str, dict[str, Any]] = {
    REWARD: {"label": "Training episodes", "color": "#4477aa", "linewidth": 1.5},
    SCORE: {"label": "Evaluation", "color": "#cc6633", "linewidth": 1, "marker": "o", "markersize": 4},
    CUT_EPISODES: {"label": "Episodes cut short", "color": "black", "linewidth": 0, "marker": "x"},
}


def learning_curve(name: str, lines: Sequence[MetricsLine]) -> Figure | None:
    """Plot one panel for each behavior. Returns None if no episode has ended."""
    panels: dict[str, dict[str, list[tuple[int, Any]]]] = {}
    for line in lines:
        for metric in _SERIES.keys() & line.metrics.keys():
            value = line.metrics.get(SCORE if metric == CUT_EPISODES else metric)
            series = panels.setdefault(line.behavior, {}).setdefault(metric, [])
            series.append((line.step, value))
    if not panels:
        return None
    figure = Figure(figsize=(7, 3.5 * len(panels)), dpi=120)
    # Automatic margins would double the time to draw, which a sweep pays for every trial.
    figure.subplots_adjust(
        left=0.14, right=0.97, bottom=0.15 / len(panels), top=1 - 0.1 / len(panels), hspace=1 / 3
    )
    for axes, (behavior, panel) in zip(
        figure.subplots(len(panels), squeeze=False).flat, panels.items(), strict=True
    ):
        for metric, style in _SERIES.items():
            if metric in panel:
                dot = {"marker": "o"} if len(panel[metric]) == 1 else {}
                axes.plot(*zip(*panel[metric], strict=True), **dot | style)
        axes.set_title(f"{name}: {behavior}", loc="left", parse_math=False, usetex=False)
        axes.set(xlabel="Agent steps", ylabel="Mean return", xlim=(0, None))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.locator_params(nbins=6)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
        axes.legend(frameon=False)
    return figure
