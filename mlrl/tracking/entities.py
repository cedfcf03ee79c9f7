"""Converts a run's config and metrics into the params, tags and metric points that MLflow accepts."""

import json
import re
from collections.abc import Container, Iterable, Iterator, Mapping
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from mlrl.core.settings import flatten
from mlrl.runs.folder import RunFolder
from mlrl.runs.listing import winner_score
from mlrl.runs.records import MetricsLine, RunSummary
from mlrl.utils.reading import opened, read_lines
from mlrl.utils.redaction import redact, redact_config

FINAL_SCORE = "Evaluation/Final Score"
"""The metric that holds the score in summary.json."""
FINAL_CUT = "Evaluation/Final Cut Episodes"
"""The metric that holds how many of that score's episodes were cut short, if any were."""
OBJECTIVE = "Objective/"
"""Precedes the name of a sweep's objective, in the metric that holds a trial's value."""
WINNER_SCORE, WINNER_OBJECTIVE = "Winner/Score", "Winner/Objective"

_MAX_NAME, _MAX_VALUE = 240, 6000
_BOOKKEEPING = ("tracking.", "run.id", "run.root", "run.resume", "run.force")


class Point(NamedTuple):
    name: str
    step: int
    seconds: float
    value: float


def valid_name(text: str) -> str:
    """Make a name valid for MLflow on every system. One invalid name would fail its whole batch."""
    parts = re.sub(r"[^\w./ -]", "_", text[:_MAX_NAME]).split("/")
    return "/".join(re.sub(r"^\.", "_", part) for part in parts if part) or "_"


_RECIPE_SECTIONS = ("trainer.", "network.", "reward_signal.", "behaviors.")
"""A sweep's winner may differ in any of their keys, since it may come from the general recipe."""


def as_text(data: Mapping[str, Any], prefix: str = "") -> dict[str, str]:
    """Flatten nested data into params or tags."""
    texts = {
        key: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for key, value in flatten(data, prefix).items()
    }
    return {valid_name(key): redact(text)[:_MAX_VALUE] for key, text in texts.items()}


def params(config: Mapping[str, Any]) -> dict[str, str]:
    """The settings that can affect a result, so that MLflow's compare view shows only real differences."""
    texts = as_text(redact_config(config))
    return {key: value for key, value in texts.items() if not key.startswith(_BOOKKEEPING)}


def sweep_params(config: Mapping[str, Any], best: Mapping[str, Any]) -> dict[str, str]:
    """A sweep's config has the values that it started from. The searched keys get those of `best` instead."""
    space = config.get("sweep", {}).get("space", {})
    searched = (*(valid_name(key) + "." for key in space), *(_RECIPE_SECTIONS if best else ()))

    def part(data: Mapping[str, Any], is_searched: bool) -> dict[str, str]:
        return {
            key: text for key, text in params(data).items() if f"{key}.".startswith(searched) == is_searched
        }

    return part(config, False) | part(best, True)


def points(lines: Iterable[MetricsLine], prefixed: bool) -> Iterator[Point]:
    """The numbers in lines of metrics.jsonl. With `prefixed`, each name starts with its behavior."""
    for line in lines:
        for name, value in line.metrics.items():
            if isinstance(value, int | float):
                yield Point(_metric_name(line.behavior, name, prefixed), line.step, line.seconds, value)


def final_points(summary: RunSummary, prefixed: bool, logged: Container[str]) -> Iterator[Point]:
    """The final scores, and how many of their episodes were cut. A zero is only sent to correct `logged`."""
    for behavior, result in summary.behaviors.items():
        if result.score is not None:
            score, cut = (_metric_name(behavior, name, prefixed) for name in (FINAL_SCORE, FINAL_CUT))
            yield Point(score, result.steps, summary.seconds, result.score)
            if result.score_cut_episodes or cut in logged:
                yield Point(cut, result.steps, summary.seconds, result.score_cut_episodes)


def sweep_points(folder: RunFolder, summary: RunSummary) -> Iterator[Point]:
    """The objectives of a sweep's run, or the results of a sweep's winner."""
    values: dict[str, float | None] = {OBJECTIVE + name: value for name, value in summary.objectives.items()}
    if summary.winner:
        confirmed = summary.confirmation.get(summary.winner)
        values[WINNER_SCORE] = winner_score(folder, summary)
        values[WINNER_OBJECTIVE] = fmean(confirmed.values) if confirmed and confirmed.values else None
    step = summary.behaviors[summary.default_behavior].steps if summary.behaviors else 0
    for name, value in values.items():
        if value is not None:
            yield Point(valid_name(name), step, summary.seconds, value)


def _metric_name(behavior: str, name: str, prefixed: bool) -> str:
    return valid_name(f"{behavior}/{name}" if prefixed else name)


class MetricsTail:
    """Reads the new lines of metrics.jsonl, or all of them after a resume has truncated the file."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.rewind()

    def rewind(self) -> None:
        self._start = 0
        self._last = b""
        """The last line read. If it is no longer at byte `_start`, the file was truncated."""

    def read(self) -> list[MetricsLine]:
        if not self._path.exists():
            return []
        with opened(self._path) as file:
            file.seek(self._start)
            if file.read(len(self._last)) != self._last:
                self.rewind()
        lines = list(read_lines(self._path, MetricsLine, self._start + len(self._last)))
        if lines:
            self._start, self._last, _ = lines[-1]
        return [line.data for line in lines]
