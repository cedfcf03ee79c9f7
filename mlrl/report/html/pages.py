"""The pages of a sweep and of a comparison."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from statistics import fmean
from typing import Any

from mlrl.report.comparison import tables
from mlrl.report.comparison.answers import sweep_sentence
from mlrl.report.comparison.compare import Comparison
from mlrl.report.comparison.runs import describe_excluded
from mlrl.report.html import charts
from mlrl.report.html.frame import write_page
from mlrl.report.html.rows import ChartRow, panels, study_rows
from mlrl.report.statistics import estimate
from mlrl.report.sweep.record import Candidate, SweepReport
from mlrl.report.sweep.verdict import BASELINE


class _Scale:
    """Maps a score to its position in a table's strip plots, as a percentage clipped to the edges."""

    def __init__(self, rows: Iterable[ChartRow]) -> None:
        scores = [score for row in rows for score in row.scores] or [0]
        padding = 0.15 * (max(scores) - min(scores)) or 1
        self.low, self.high = min(scores) - padding, max(scores) + padding

    def __call__(self, score: float) -> str:
        return f"{min(max((score - self.low) / (self.high - self.low), 0), 1):.1%}"


def write_sweep_report(report: SweepReport, path: Path) -> None:
    scores = report.confirmation.scores
    candidates = {label: report.candidates.get(label, Candidate({})) for label in scores}
    colors = [charts.GREY, *charts.colors(len(scores) - 1)]
    rows = [
        ChartRow(
            "Your settings" if label == BASELINE else label,
            color,
            scores[label],
            estimate(scores[label]) if scores[label] else None,
            candidate.curves,
            report.cut_note(candidate.runs),
        )
        for (label, candidate), color in zip(candidates.items(), colors, strict=True)
    ]
    parameters = {label: candidate.parameters for label, candidate in report.candidates.items()}
    series = [(row.color, row.curves) for row in rows if any(len(curve.steps) for curve in row.curves)]
    ranked = report.ranked()
    has_front = len(report.objectives) == 2 and bool(ranked)
    _write(
        "sweep.html",
        path,
        report=report,
        rows=dict(zip(scores, rows, strict=True)),
        sentence=sweep_sentence(report.confirmation.verdict, report.confirmation.winner, parameters),
        candidates=candidates,
        baseline=BASELINE,
        keys=list(dict.fromkeys(key for candidate in candidates.values() for key in candidate.parameters)),
        curves=charts.svg(charts.learning_curves, series, report.curve_metric) if series else None,
        ranked=ranked,
        states=Counter(trial.state for trial in report.trials),
        searched=report.searched
        or list(dict.fromkeys(key for trial in report.trials for key in trial.parameters)),
        history=charts.svg(charts.history, report) if any(trial.values for trial in report.trials) else None,
        pareto=charts.svg(charts.pareto, report) if has_front else None,
    )


def write_comparison(comparison: Comparison, path: Path) -> None:
    _write(
        "comparison.html",
        path,
        comparison=comparison,
        pooled=study_rows(comparison),
        panels=panels(comparison),
        left_out=describe_excluded(comparison.left_out),
    )


def _write(template: str, path: Path, **context: Any) -> None:
    write_page(template, path, charts=charts, mean=fmean, terms=tables, strip_scale=_Scale, **context)
