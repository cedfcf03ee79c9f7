"""Picks the number that a run is compared by. It is never the highest of several noisy evaluations."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from mlrl.core.errors import InputError, suggest
from mlrl.core.events import CUT_EPISODES, HELD_OUT_LOSS, REWARD, SCORE
from mlrl.report.configs import lookup
from mlrl.report.statistics import Curve
from mlrl.runs.folder import RunFolder
from mlrl.runs.records import RunSummary

Policy = Literal["best", "last"]
Source = Literal["best", "last", "evaluation", "training", "metric"]
"""The best or last policy, the latest evaluation of a stopped run, training episodes, or a logged metric."""


@dataclass(frozen=True)
class Measure:
    """What to compare. By default it is the final score of each run's exported policy."""

    behavior: str | None = None
    metric: str | None = None
    policy: Policy | None = None


@dataclass(frozen=True)
class RunScore:
    value: float
    kind: str
    """`return`, `win_rate`, `negative_loss` or the name of a metric."""
    source: Source
    final: bool = False
    """Whether it is the score in summary.json."""
    cut: bool = False
    """Whether any of its episodes were cut short."""


def read_curve(folder: RunFolder, metric: str, behavior: str) -> Curve:
    """The finite values that a run logged for one metric."""
    points = {
        line.step: line.metrics[metric]
        for line in folder.metrics()
        if line.behavior == behavior and _is_finite(line.metrics.get(metric))
    }
    steps = sorted(points)
    return Curve(steps, [points[step] for step in steps])


def read_score(
    folder: RunFolder, summary: RunSummary, config: Mapping[str, Any], behavior: str, measure: Measure
) -> RunScore:
    """Raises `InputError` with the reason if the run has no such score."""
    result = summary.behaviors[behavior]
    if measure.metric:
        return _last_value(folder, measure.metric, behavior)
    if result.score is None and summary.status == "interrupted":
        return _latest_score(folder, config, behavior)
    if result.score is None or not math.isfinite(result.score):
        raise InputError("has no score; --metric compares a logged metric instead")

    source: Source = "best" if result.model_is == "best" else "last"
    if result.score_from == "training":
        source = "training"
    if measure.policy == "best" and result.best_model and result.best_model_step != result.steps:
        raise InputError("only its last policy has a final score, because of run.ship=last")
    if measure.policy == "last" and source == "best":
        # Taking the final score whenever the last policy won would replace only the lucky evaluations.
        # An evaluation that ended the run by reaching stop.score is lucky itself.
        evaluations, source = read_curve(folder, SCORE, behavior), "last"
        if result.steps in evaluations.steps[-1:] and summary.stop_reason != "score":
            cut = _was_cut(folder, behavior, result.steps)
            return RunScore(evaluations.values[-1], result.score_kind, source, cut=cut)
        if result.model_step != result.steps:
            raise InputError("its last policy was never evaluated; `mlrl eval --policy last` scores it")
    return RunScore(result.score, result.score_kind, source, final=True, cut=result.score_cut_episodes > 0)


def _latest_score(folder: RunFolder, config: Mapping[str, Any], behavior: str) -> RunScore:
    """A run that is stopped plays no final episodes."""
    if (evaluations := read_curve(folder, SCORE, behavior)).values:
        cut = _was_cut(folder, behavior, evaluations.steps[-1])
        return RunScore(
            evaluations.values[-1], _evaluation_kind(folder, config, behavior), "evaluation", cut=cut
        )
    if (returns := read_curve(folder, REWARD, behavior)).values:
        return RunScore(returns.values[-1], "return", "training")
    raise InputError("stopped before it had a score")


def _evaluation_kind(folder: RunFolder, config: Mapping[str, Any], behavior: str) -> str:
    if read_curve(folder, HELD_OUT_LOSS, behavior).values and not read_curve(folder, REWARD, behavior).values:
        return "negative_loss"
    opposed = lookup(config, "eval", "opponents") or lookup(config, "self_play")
    return "win_rate" if opposed or lookup(config, "behaviors", behavior, "self_play") else "return"


def _last_value(folder: RunFolder, metric: str, behavior: str) -> RunScore:
    if (curve := read_curve(folder, metric, behavior)).values:
        cut = metric == SCORE and _was_cut(folder, behavior, curve.steps[-1])
        return RunScore(curve.values[-1], metric, "metric", cut=cut)
    known = {name for line in folder.metrics() if line.behavior == behavior for name in line.metrics}
    raise InputError(f"logged no value of '{metric}'. {suggest(metric, known - {metric})}")


def _was_cut(folder: RunFolder, behavior: str, step: float) -> bool:
    return step in read_curve(folder, CUT_EPISODES, behavior).steps


def _is_finite(value: Any) -> bool:
    return isinstance(value, int | float) and math.isfinite(value)
