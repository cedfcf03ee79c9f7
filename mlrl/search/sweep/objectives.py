"""Sweep objectives. Each turns the metrics of a finished run into one number."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import partial
from typing import Self

import numpy as np

from mlrl.core.errors import InputError, NonFiniteError, suggest
from mlrl.core.events import SCORE
from mlrl.core.settings import BadKey
from mlrl.runs.folder import RunFolder
from mlrl.runs.records import MetricsLine

DEFAULT_OBJECTIVE = "score_and_speed"
EVALS_PER_TRIAL = 8
"""The number of evenly spaced evaluations in a trial, unless `eval.interval` is set."""
_EVALUATED = "eval:"
_AUC_WEIGHT = 0.25
_MISS_PENALTY = 10
"""A run that never reaches the target counts as at least this many times its length."""


@dataclass(frozen=True)
class TrialMetrics:
    """What a finished run recorded for one behavior."""

    behavior: str
    lines: list[MetricsLine]
    steps: int
    seconds: float
    final_score: float | None
    max_steps: int
    target: float | None
    evaluated: Mapping[str, float] = field(default_factory=dict)
    """What the game reported in the episodes of the final score."""

    @classmethod
    def read(cls, folder: RunFolder, behavior: str | None, max_steps: int, target: float | None) -> Self:
        summary = folder.summary()
        if summary is None:
            raise InputError("the run has not ended", file=folder.path)
        trained, behavior = summary.behaviors, behavior or summary.default_behavior
        if behavior not in trained:
            problem = f"no behavior '{behavior}' was trained. {suggest(behavior, trained)}"
            raise InputError(problem, key="sweep.behavior")
        lines = [line for line in folder.metrics() if line.behavior == behavior]
        end = trained[behavior]
        return cls(behavior, lines, end.steps, summary.seconds, end.score, max_steps, target, end.score_info)

    @property
    def score(self) -> float:
        if self.final_score is None:
            raise NonFiniteError("the run ended with no score")
        return self.final_score

    def curve(self, axis: str) -> list[tuple[float, float]]:
        """The evaluation scores and the last score, against `step` or `seconds`."""
        curve = [(getattr(line, axis), line.metrics[SCORE]) for line in self.lines if SCORE in line.metrics]
        end = self.steps if axis == "step" else self.seconds
        return curve if curve and curve[-1][0] >= end else [*curve, (end, self.score)]


@dataclass(frozen=True)
class Objective:
    title: str
    definition: str
    formula: Callable[[TrialMetrics], float]
    maximize: bool = True
    follows_score: bool = True
    """Whether a low score early in a run predicts a poor value, as pruning assumes."""
    needs_target: bool = False

    @property
    def is_a_score(self) -> bool:
        """Whether its values are in the units of the score."""
        return self.follows_score and not self.needs_target

    def measure(self, trial: TrialMetrics) -> float:
        value = float(self.formula(trial))
        if not math.isfinite(value):
            raise NonFiniteError(f"{self.title} is {value}")
        return value


def area_under_curve(trial: TrialMetrics) -> float:
    """The mean height of the evaluation curve. A run that stopped early keeps its last score."""
    steps, scores = zip(*trial.curve("step"), strict=True)
    end = max(trial.max_steps, trial.steps)
    return float(np.interp(np.linspace(0, end, 8 * EVALS_PER_TRIAL + 1)[1:], steps, scores).mean())


def score_and_speed(trial: TrialMetrics) -> float:
    """Mostly the final score. The learning speed breaks ties between trials that solve the task."""
    return (1 - _AUC_WEIGHT) * trial.score + _AUC_WEIGHT * area_under_curve(trial)


def time_to_target(axis: str, trial: TrialMetrics) -> float:
    """When an evaluation first reached the target. A run that missed it is ranked by how close it came."""
    assert trial.target is not None
    curve = trial.curve(axis)
    for moment, score in curve:
        if score >= trial.target:
            return moment
    best = max(score for _, score in curve)
    shortfall = (trial.target - best) / (abs(trial.target) + abs(best))
    length = max(trial.max_steps, trial.steps) if axis == "step" else trial.seconds
    return _MISS_PENALTY * length * (1 + shortfall)


def last_value(metric: str, trial: TrialMetrics) -> float:
    for line in reversed(trial.lines):
        if metric in line.metrics:
            return line.metrics[metric]
    if metric in trial.evaluated:
        return trial.evaluated[metric]
    known = {name for line in trial.lines for name in line.metrics}
    raise InputError(f"the run logged no '{metric}'. {suggest(metric, known)}", key="sweep.objective")


def evaluated_value(metric: str, trial: TrialMetrics) -> float:
    if metric not in trial.evaluated:
        problem = f"the game reported no '{metric}' in the evaluation. {suggest(metric, trial.evaluated)}"
        raise InputError(problem, key="sweep.objective")
    return trial.evaluated[metric]


_TO_TARGET = f"A run that misses the target counts as at least {_MISS_PENALTY} times its length."
_OBJECTIVES = {
    DEFAULT_OBJECTIVE: Objective(
        "Score and speed",
        f"It is {1 - _AUC_WEIGHT:.0%} the final score and {_AUC_WEIGHT:.0%} the curve's mean height.",
        score_and_speed,
    ),
    "score": Objective(
        "Final score", "It is that of the exported policy, on new episodes.", lambda trial: trial.score
    ),
    "auc": Objective(
        "Area under the curve", "It is the mean height of the learning curve.", area_under_curve
    ),
    "steps_to_target": Objective(
        "Steps to target", _TO_TARGET, partial(time_to_target, "step"), maximize=False, needs_target=True
    ),
    "seconds_to_target": Objective(
        "Seconds to target",
        _TO_TARGET,
        partial(time_to_target, "seconds"),
        maximize=False,
        follows_score=False,
        needs_target=True,
    ),
    "seconds": Objective(
        "Seconds",
        "It is the training time.",
        lambda trial: trial.seconds,
        maximize=False,
        follows_score=False,
    ),
}


def find_objective(name: str) -> Objective:
    """Look up an objective by name, or read `[max:|min:][eval:]METRIC`.

    A bare word is a metric of the evaluation, such as `is_success`, unless it resembles an objective's name.
    """
    if name in _OBJECTIVES:
        return _OBJECTIVES[name]
    metric = name.removeprefix("min:") if name.startswith("min:") else name.removeprefix("max:")
    is_word = metric == name and "/" not in name and ":" not in name
    if not metric.removeprefix(_EVALUATED) or (is_word and get_close_matches(name, _OBJECTIVES, cutoff=0.7)):
        hint = f"{suggest(name, _OBJECTIVES)} A metric is written eval:METRIC, max:METRIC or min:METRIC."
        raise BadKey("objective", f"there is no objective '{name}'. {hint}")
    definition, formula = "It is the last logged value.", last_value
    if is_word or metric.startswith(_EVALUATED):
        metric, formula = metric.removeprefix(_EVALUATED), evaluated_value
        definition = "It is the mean over the exported policy's evaluation episodes."
    maximize = not name.startswith("min:")
    return Objective(metric, definition, partial(formula, metric), maximize, follows_score=False)
