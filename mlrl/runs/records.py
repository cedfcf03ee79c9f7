"""What must hold of a run's JSON files for their readers to work. Each may have other keys too."""

from dataclasses import dataclass, field
from typing import Any

from pydantic import StrictFloat, StrictInt


@dataclass
class Facts:
    """run.json."""

    format: StrictInt = 1
    search_format: StrictInt = 1
    kind: str | None = None
    versions: dict[str, str] = field(default_factory=dict)
    combinations: tuple[str, ...] = ()
    mlagents_files: tuple[str, ...] = ()


@dataclass
class _Behavior:
    steps: StrictInt = 0
    score: StrictFloat | None = None
    score_kind: str = ""


@dataclass
class Summary:
    """summary.json."""

    status: str
    seconds: StrictFloat = 0
    behaviors: dict[str, _Behavior] = field(default_factory=dict)


@dataclass
class Metrics:
    """A line of metrics.jsonl."""

    behavior: str
    step: StrictInt
    seconds: StrictFloat
    metrics: dict[str, Any]
