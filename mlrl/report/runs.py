"""Reads the runs to compare, and gives a reason for each one that cannot be used."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from mlrl.core.errors import InputError, suggest
from mlrl.report.formatting import format_list
from mlrl.report.statistics import Curve
from mlrl.runs.folder import GROUP_KINDS, RunFolder
from mlrl.runs.records import BehaviorSummary


@dataclass(frozen=True)
class ScoredRun:
    """A finished run and the score that it is compared by."""

    folder: RunFolder
    name: str
    behavior: str
    score: float
    kind: str
    """`return`, `win_rate` or the name of a metric."""
    config: dict[str, Any]
    result: BehaviorSummary
    """The behavior's entry in summary.json."""
    role: str | None
    """For a run of a sweep, `SEARCH` or the label of the candidate that it confirms."""

    @property
    def seed(self) -> int | None:
        return self.config.get("seed")


@dataclass(frozen=True)
class ExcludedRun:
    name: str
    reason: str


SEARCH = ""
"""The role of a search trial."""
FAILED = "failed"


def read_curve(folder: RunFolder, metric: str, behavior: str) -> Curve:
    """The finite values that a run logged for one metric."""
    points = {
        line.step: line.metrics[metric]
        for line in folder.metrics()
        if line.behavior == behavior and _is_finite(line.metrics.get(metric))
    }
    steps = sorted(points)
    return Curve(steps, [points[step] for step in steps])


def read_runs(
    folders: Iterable[RunFolder], behavior: str | None, metric: str | None
) -> tuple[list[ScoredRun], list[ExcludedRun]]:
    """Split `folders` into usable and excluded runs. A multirun or sweep is expanded into its runs."""
    found = {folder.path.resolve(): folder for parent in folders for folder in _expand(parent)}
    unique = len({path.name for path in found}) == len(found)
    runs: list[ScoredRun] = []
    left_out: list[ExcludedRun] = []
    confirmed = set()
    # Confirmation runs come first, since a sweep's trials are only used if it has none.
    for path, folder in sorted(found.items(), key=lambda item: item[0].name.startswith("trial-")):
        name = path.name if unique else str(folder.path)
        try:
            role = _role(RunFolder(path))
            if role == SEARCH and path.parent in confirmed:
                raise InputError("a search trial, whose score may be luck; the confirmation runs are used")
            runs.append(_read(folder, name, role, behavior, metric))
        except InputError as error:
            left_out.append(ExcludedRun(name, str(error)))
            continue
        if role:
            confirmed.add(path.parent)
    return runs, left_out


def describe_excluded(left_out: Sequence[ExcludedRun]) -> list[str]:
    """One line for each reason, with the runs that it applies to."""
    names: dict[str, list[str]] = {}
    for run in left_out:
        names.setdefault(run.reason, []).append(run.name)
    return [f"{format_list(names[reason])}: {reason}" for reason in names]


def _expand(folder: RunFolder) -> Iterator[RunFolder]:
    if folder.info().kind in GROUP_KINDS:
        yield from folder.runs()
    else:
        yield folder


def _role(folder: RunFolder) -> str | None:
    parent = RunFolder(folder.path.parent)
    match = re.fullmatch(r"trial-\d+|confirm-(.+)-\d+", folder.path.name)
    if match and parent.kind() == "sweep":
        return match[1] or SEARCH
    return None


def _read(
    folder: RunFolder, name: str, role: str | None, behavior: str | None, metric: str | None
) -> ScoredRun:
    """Raises `InputError` with the reason if the run must be excluded."""
    summary = folder.summary()
    if summary is None:
        raise InputError("unfinished (still training, or killed)")
    status, reason = summary.status, summary.stop_reason
    if status == "failed":
        cause = summary.error or reason
        raise InputError(f"{FAILED} ({folder.redact(str(cause))})" if cause else FAILED)
    if status != "finished":
        raise InputError(f"unfinished ({status})")
    if reason == "pruned":
        raise InputError("pruned")
    behaviors = summary.behaviors
    behavior = behavior or summary.default_behavior
    if behavior not in behaviors:
        raise InputError(f"has no behavior '{behavior}'. {suggest(behavior, behaviors)}")
    score: float | None
    if metric:
        score, kind = _last_value(folder, metric, behavior), metric
    else:
        score, kind = behaviors[behavior].score, behaviors[behavior].score_kind
    if score is None or not math.isfinite(score):
        raise InputError("has no score; --metric compares a logged metric instead")
    return ScoredRun(folder, name, behavior, score, kind, folder.config(), behaviors[behavior], role)


def _last_value(folder: RunFolder, metric: str, behavior: str) -> float:
    if values := read_curve(folder, metric, behavior).values:
        return values[-1]
    known = {name for line in folder.metrics() if line.behavior == behavior for name in line.metrics}
    raise InputError(f"logged no value of '{metric}'. {suggest(metric, known - {metric})}")


def _is_finite(value: Any) -> bool:
    return isinstance(value, int | float) and math.isfinite(value)
