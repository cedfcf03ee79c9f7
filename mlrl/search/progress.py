"""What a multirun or sweep shows while it runs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class RunProgress:
    name: str
    parameters: Mapping[str, Any]
    state: Literal["running", "complete", "pruned", "failed", "stopped"] = "running"
    fraction: float = 0
    """How much of its steps the run has taken."""
    value: float | None = None
    """The latest score, and once complete, the objective."""
    note: str = ""


class ProgressDisplay:
    """Shows nothing. The console overrides each method."""

    def start_stage(self, title: str, done: int, total: int | None) -> None:
        """The search, the confirmation or a multirun begins, with `done` runs from earlier sittings."""

    def update(self, row: RunProgress) -> None:
        """A run began, went on or ended."""

    def set_time_left(self, seconds: float) -> None:
        """A new estimate of the time that everything will still take."""
