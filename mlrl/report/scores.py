"""Picks the number that a run is compared by. It is never the highest of several noisy evaluations."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from mlrl.core.errors import InputError, suggest
from mlrl.core.events import CUT_EPISODES, HELD_OUT_LOSS, REWARD, SCORE
from mlrl.report.configs import lookup
from mlrl.runs.curves import Curves, read_curves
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


def read_score(
    folder: RunFolder, summary: RunSummary, config: Mapping[str, Any], behavior: str, measure: Measure
) -> RunScore:
    """Raises `InputError` with the reason if the run has no such score."""
    result = summary.behaviors[behavior]
    if measure.metric:
        return _last_point(read_curves(folder)[behavior], measure.metric, measure.metric, "metric")
    if result.score is None and summary.status == "interrupted":
        return _latest_score(read_curves(folder)[behavior], config, behavior)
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
        curves, source = read_curves(folder)[behavior], "last"
        if result.steps in curves[SCORE].steps[-1:] and summary.stop_reason != "score":
            return _last_point(curves, SCORE, result.score_kind, source)
        if result.model_step != result.steps:
            raise InputError("its last policy was never evaluated; `mlrl eval --policy last` scores it")
    return RunScore(result.score, result.score_kind, source, final=True, cut=result.score_cut_episodes > 0)


def _latest_score(curves: Curves, config: Mapping[str, Any], behavior: str) -> RunScore:
    """A run that is stopped plays no final episodes."""
    if SCORE in curves:
        return _last_point(curves, SCORE, _evaluation_kind(curves, config, behavior), "evaluation")
    if REWARD in curves:
        return _last_point(curves, REWARD, "return", "training")
    raise InputError("stopped before it had a score")


def _evaluation_kind(curves: Curves, config: Mapping[str, Any], behavior: str) -> str:
    if HELD_OUT_LOSS in curves and REWARD not in curves:
        return "negative_loss"
    opposed = lookup(config, "eval", "opponents") or lookup(config, "self_play")
    return "win_rate" if opposed or lookup(config, "behaviors", behavior, "self_play") else "return"


def _last_point(curves: Curves, metric: str, kind: str, source: Source) -> RunScore:
    if metric not in curves:
        raise InputError(f"logged no value of '{metric}'. {suggest(metric, curves)}")
    steps, values = curves[metric]
    return RunScore(
        float(values[-1]), kind, source, cut=metric == SCORE and steps[-1] in curves[CUT_EPISODES].steps
    )
