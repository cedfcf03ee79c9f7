"""Groups of seeds as pages and figures show them: with a color, their scores and their curves."""

from collections.abc import Sequence
from dataclasses import dataclass

from mlrl.core.events import REWARD, SCORE
from mlrl.report.comparison.compare import Comparison, GameComparison
from mlrl.report.html import charts
from mlrl.report.statistics import Estimate
from mlrl.runs.curves import Curves, MetricSeries, read_curves


@dataclass(frozen=True)
class ChartRow:
    label: str
    color: str
    scores: Sequence[float]
    estimate: Estimate | None
    """None without scores."""
    curves: Sequence[MetricSeries] = ()
    cut_note: str = ""


@dataclass(frozen=True)
class Panel:
    """The groups of one game."""

    game: GameComparison
    rows: Sequence[ChartRow]
    metric: str
    """What the curves show."""

    @property
    def drawn(self) -> list[ChartRow]:
        """The top groups that have curves, as many as there are colors."""
        top = self.rows[: len(charts.COLORS)]
        return [row for row in top if any(len(curve.steps) for curve in row.curves)]

    @property
    def series(self) -> list[tuple[str, Sequence[MetricSeries]]]:
        return [(row.color, row.curves) for row in self.drawn]


def study_rows(comparison: Comparison) -> list[ChartRow]:
    groups = comparison.study.groups if comparison.study else []
    return [
        ChartRow(group.label, color, group.scores, group.estimate)
        for group, color in zip(groups, charts.colors(len(groups)), strict=True)
    ]


def panels(comparison: Comparison) -> list[Panel]:
    """A label that is pooled across games has one color in all of them."""
    pooled = {row.label: row.color for row in study_rows(comparison)}
    found = []
    for game in comparison.games:
        curves = [[read_curves(run.folder)[run.behavior] for run in group.runs] for group in game.groups]
        metric = comparison.measure.metric or _curve_metric([each for seeds in curves for each in seeds])
        spare = iter(charts.colors(len(pooled) + len(game.groups))[len(pooled) :])
        rows = []
        for group, seeds in zip(game.groups, curves, strict=True):
            color, own = pooled.get(group.label) or next(spare), [each[metric] for each in seeds]
            rows.append(ChartRow(group.label, color, group.scores, group.estimate, own, group.cut_note))
        found.append(Panel(game, rows, metric))
    return found


def _curve_metric(runs: Sequence[Curves]) -> str:
    """Evaluations make the better curves, but a short run may have had only one."""
    points = {metric: [len(curves[metric].steps) for curves in runs] for metric in (SCORE, REWARD)}
    complete = [metric for metric, counts in points.items() if min(counts) > 1]
    return complete[0] if complete else max(points, key=lambda metric: sum(points[metric]))
