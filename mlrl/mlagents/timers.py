"""ML-Agents' timers.json: where the time went, and each metric's range."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from mlrl import __version__
from mlrl.runs.records import MetricsLine, RunSummary


def timers(summary: RunSummary, lines: Sequence[MetricsLine]) -> dict[str, Any]:
    """From summary.json and the lines of metrics.jsonl."""
    series: dict[str, list[float]] = defaultdict(list)
    for line in lines:
        for tag, value in {"Step": line.step, **line.metrics}.items():
            series[f"{line.behavior}.{tag.replace('/', '.').replace(' ', '')}.mean"].append(value)
    parts = summary.time_split
    return {
        "name": "root",
        "gauges": {
            name: {"value": values[-1], "min": min(values), "max": max(values), "count": len(values)}
            for name, values in series.items()
        },
        "metadata": {"timer_format_version": "0.1.0", "mlrl_version": __version__},
        "total": summary.seconds,
        "count": 1,
        "self": max(summary.seconds - sum(parts.values()), 0.0),
        "children": {part: {"total": spent, "count": 1, "self": spent} for part, spent in parts.items()},
    }
