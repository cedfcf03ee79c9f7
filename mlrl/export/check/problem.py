"""The result of a failed model check."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Problem:
    id: str
    severity: Literal["error", "warning"]
    """With an error Unity refuses the model or throws. With a warning it loads, and may play wrongly."""
    message: str

    def __str__(self) -> str:
        return f"{self.id}: {self.message}"


def error(check: str, message: str) -> Problem:
    return Problem(check, "error", message)


def warning(check: str, message: str) -> Problem:
    return Problem(check, "warning", message)
