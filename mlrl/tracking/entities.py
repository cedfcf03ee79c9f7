"""What a run's folder says, in the names and values that MLflow accepts."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from mlrl.core.settings import flatten
from mlrl.runs.records import MetricsLine, RunSummary
from mlrl.utils.reading import opened, read_lines
from mlrl.utils.redaction import redact, redact_config

FINAL_SCORE = "Evaluation/Final Score"
"""The metric that holds the score in summary.json."""

_LONGEST_NAME, _LONGEST_VALUE = 240, 6000
_BOOKKEEPING = ("tracking.", "run.id", "run.root", "run.resume", "run.force")


class Point(NamedTuple):
    name: str
    step: int
    seconds: float
    value: float


def valid_name(text: str) -> str:
    """A name that MLflow takes on every system. One that it refuses would cost its whole batch."""
    parts = re.sub(r"[^\w./ -]", "_", text[:_LONGEST_NAME]).split("/")
    return "/".join(re.sub(r"^\.", "_", part) for part in parts if part) or "_"


def as_text(data: Mapping[str, Any], prefix: str = "") -> dict[str, str]:
    """Nested data as params or tags."""
    texts = {
        key: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for key, value in flatten(data, prefix).items()
    }
    return {valid_name(key): redact(text)[:_LONGEST_VALUE] for key, text in texts.items()}


def params(config: Mapping[str, Any]) -> dict[str, str]:
    """The settings that can change a result, so that MLflow's compare view shows only true differences."""
    texts = as_text(redact_config(config))
    return {key: value for key, value in texts.items() if not key.startswith(_BOOKKEEPING)}


def final_lines(summary: RunSummary) -> list[MetricsLine]:
    """The scores of summary.json, as lines of metrics.jsonl."""
    return [
        MetricsLine(behavior=name, step=end.steps, seconds=summary.seconds, metrics={FINAL_SCORE: end.score})
        for name, end in summary.behaviors.items()
        if end.score is not None
    ]


def points(lines: Iterable[MetricsLine], prefixed: bool) -> Iterator[Point]:
    for line in lines:
        prefix = f"{line.behavior}/" if prefixed else ""
        for name, value in line.metrics.items():
            if isinstance(value, int | float):
                yield Point(valid_name(prefix + name), line.step, line.seconds, value)


class Tail:
    """Reads what metrics.jsonl has gained, and all of it again after a rollback."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.rewind()

    def rewind(self) -> None:
        self._start = 0
        self._last = b""
        """The last line read, which begins at `_start` for as long as the file only grows."""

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
