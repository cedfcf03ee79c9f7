"""What a sweep improves: each objective turns a finished run into one number."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from mlrl.core.errors import InputError, NonFiniteError, suggest
from mlrl.core.events import SCORE
from mlrl.core.settings import BadKey
from mlrl.runs.folder import RunFolder
from mlrl.runs.records import MetricsLine, RunSummary

DEFAULT = "score_and_speed"
LOOKS = 8
"""Evaluations in a trial, evenly spaced, unless `eval.interval` says otherwise."""
_AREA_WEIGHT = 0.25
_MISS = 10
"""A run that never reaches the target counts as at least this many times its length."""


@dataclass(frozen=True)
class Result:
    """One behavior's part of a finished run."""

    behavior: str
    lines: list[MetricsLine]
    """Its lines of metrics.jsonl."""
    steps: int
    seconds: float
    final: float | None
    horizon: int
    """The steps that the run was given."""
    target: float | None

    @classmethod
    def read(cls, folder: RunFolder, behavior: str | None, horizon: int, target: float | None) -> "Result":
        summary = folder.summary() or RunSummary(status="killed")
        trained = summary.behaviors
        behavior = behavior or summary.default_behavior
        if behavior not in trained:
            raise InputError(
                f"sweep.behavior: no behavior '{behavior}' trained. {suggest(behavior, trained)}"
            )
        lines = [line for line in folder.metrics() if line.behavior == behavior]
        end = trained[behavior]
        return cls(behavior, lines, end.steps, summary.seconds, end.score, horizon, target)

    @property
    def score(self) -> float:
        if self.final is None:
            raise NonFiniteError("the run ended with no score")
        return self.final

    def scores(self, along: str) -> list[tuple[float, float]]:
        """Each evaluation and the final score, by `step` or by `seconds`."""
        looks = [(getattr(line, along), line.metrics[SCORE]) for line in self.lines if SCORE in line.metrics]
        end = self.steps if along == "step" else self.seconds
        return looks if looks and looks[-1][0] >= end else [*looks, (end, self.score)]


@dataclass(frozen=True)
class Goal:
    title: str
    formula: Callable[[Result], float]
    maximize: bool = True
    follows_score: bool = True
    """Whether a run whose score lags is likely to do badly, which pruning assumes."""
    needs_target: bool = False

    def measure(self, result: Result) -> float:
        value = float(self.formula(result))
        if not math.isfinite(value):
            raise NonFiniteError(f"{self.title} is {value}")
        return value


def area(result: Result) -> float:
    """The mean height of the evaluation curve. A run that stopped early keeps its last score."""
    steps, scores = zip(*result.scores("step"), strict=True)
    end = max(result.horizon, result.steps)
    return float(np.interp(np.linspace(0, end, 8 * LOOKS + 1)[1:], steps, scores).mean())


def score_and_speed(result: Result) -> float:
    """Mostly the final score. The area separates the trials that all reach the top."""
    return (1 - _AREA_WEIGHT) * result.score + _AREA_WEIGHT * area(result)


def to_target(along: str, result: Result) -> float:
    """When an evaluation first reached the target. Among misses, the nearer one still counts as better."""
    assert result.target is not None
    looks = result.scores(along)
    for moment, score in looks:
        if score >= result.target:
            return moment
    best = max(score for _, score in looks)
    shortfall = (result.target - best) / (abs(result.target) + abs(best))
    length = max(result.horizon, result.steps) if along == "step" else result.seconds
    return _MISS * length * (1 + shortfall)


def last_value(metric: str, result: Result) -> float:
    for line in reversed(result.lines):
        if metric in line.metrics:
            return line.metrics[metric]
    known = {name for line in result.lines for name in line.metrics}
    raise InputError(f"sweep.objective: the run logged no '{metric}'. {suggest(metric, known)}")


_GOALS = {
    DEFAULT: Goal("Score and speed", score_and_speed),
    "score": Goal("Final score", lambda result: result.score),
    "auc": Goal("Area under the curve", area),
    "steps_to_target": Goal("Steps to target", partial(to_target, "step"), maximize=False, needs_target=True),
    "seconds_to_target": Goal(
        "Seconds to target",
        partial(to_target, "seconds"),
        maximize=False,
        follows_score=False,
        needs_target=True,
    ),
    "seconds": Goal("Seconds", lambda result: result.seconds, maximize=False, follows_score=False),
}


def find_goal(name: str) -> Goal:
    """A named objective, or the last value of a logged metric, as `max:METRIC` or `min:METRIC`."""
    if name in _GOALS:
        return _GOALS[name]
    direction, _, metric = name.partition(":")
    if direction not in ("max", "min"):
        direction, metric = "max", name if "/" in name else ""
    if not metric:
        hint = f"{suggest(name, _GOALS)} A logged metric is written max:METRIC or min:METRIC."
        raise BadKey("objective", f"there is no objective '{name}'. {hint}")
    return Goal(metric, partial(last_value, metric), direction == "max", follows_score=False)
