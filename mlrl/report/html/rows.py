"""Groups of seeds as pages and figures show them: with a color, their scores and their curves."""

from collections.abc import Sequence
from dataclasses import dataclass

from mlrl.core.events import REWARD, SCORE
from mlrl.report.comparison.compare import Comparison, GameComparison
from mlrl.report.html import charts
from mlrl.report.scores import read_curve
from mlrl.report.statistics import Curve, Estimate


@dataclass(frozen=True)
class ChartRow:
    label: str
    color: str
    scores: Sequence[float]
    estimate: Estimate | None
    """None without scores."""
    curves: Sequence[Curve] = ()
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
    def series(self) -> list[tuple[str, Sequence[Curve]]]:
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
        metric, curves = _read_curves(game, comparison.measure.metric)
        spare = iter(charts.colors(len(pooled) + len(game.groups))[len(pooled) :])
        rows = [
            ChartRow(
                each.label,
                pooled.get(each.label) or next(spare),
                each.scores,
                each.estimate,
                seeds,
                each.cut_note,
            )
            for each, seeds in zip(game.groups, curves, strict=True)
        ]
        found.append(Panel(game, rows, metric))
    return found


def _read_curves(game: GameComparison, metric: str | None) -> tuple[str, list[list[Curve]]]:
    """Evaluations make the better curves, but a short run may have had only one."""
    options = {}
    for name in [metric] if metric else [SCORE, REWARD]:
        options[name] = [
            [read_curve(run.folder, name, run.behavior) for run in each.runs] for each in game.groups
        ]
        if all(len(curve.steps) > 1 for seeds in options[name] for curve in seeds):
            return name, options[name]
    return max(
        options.items(), key=lambda item: sum(len(curve.steps) for seeds in item[1] for curve in seeds)
    )
