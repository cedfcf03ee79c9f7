"""The picture of a run's learning curve."""

from collections.abc import Sequence
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from mlrl.core.events import REWARD, SCORE
from mlrl.runs.records import MetricsLine

_SERIES: dict[str, dict[str, Any]] = {
    REWARD: {"label": "Training episodes", "color": "#4477aa", "linewidth": 1.5},
    SCORE: {"label": "Evaluation", "color": "#cc6633", "linewidth": 1, "marker": "o", "markersize": 4},
}


def learning_curve(name: str, lines: Sequence[MetricsLine]) -> Figure | None:
    """One panel for each behavior in the lines of a metrics.jsonl. None if no episode has ended."""
    panels: dict[str, dict[str, list[tuple[int, float]]]] = {}
    for line in lines:
        for metric in _SERIES.keys() & line.metrics.keys():
            series = panels.setdefault(line.behavior, {}).setdefault(metric, [])
            series.append((line.step, line.metrics[metric]))
    if not panels:
        return None
    figure = Figure(figsize=(7, 3.5 * len(panels)), dpi=120, layout="constrained")
    for axes, (behavior, panel) in zip(
        figure.subplots(len(panels), squeeze=False).flat, panels.items(), strict=True
    ):
        for metric, style in _SERIES.items():
            if metric in panel:
                dot = {"marker": "o"} if len(panel[metric]) == 1 else {}
                axes.plot(*zip(*panel[metric], strict=True), **style | dot)
        axes.set_title(f"{name}: {behavior}", loc="left", parse_math=False, usetex=False)
        axes.set(xlabel="Agent steps", ylabel="Mean return", xlim=(0, None))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
        axes.legend(frameon=False)
    return figure
