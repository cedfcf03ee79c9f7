"""Loads the checkpoints that ML-Agents wrote, without running code."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from torch import Tensor

from mlrl.core.errors import InputError
from mlrl.runs.folder import RunFolder
from mlrl.runs.mlagents import LATEST, latest_checkpoints, read_status
from mlrl.training.checkpoints import io

Modules = dict[str, dict[str, Tensor]]
"""The contents of one checkpoint file: the weights of each network, by name."""


@dataclass(frozen=True)
class MLAgentsCheckpoint:
    """The weights and training status of an ML-Agents run, from its results folder or from one file."""

    location: Path
    saved: dict[str, Modules]
    """By behavior."""
    status: dict[str, dict[str, Any]] = field(default_factory=dict)

    @classmethod
    def from_file(cls, path: Path) -> Self:
        return cls(path, {path.parent.name: _modules(path)})

    @classmethod
    def from_folder(cls, folder: RunFolder) -> Self:
        saved = {path.parent.name: _modules(path) for path in latest_checkpoints(folder)}
        return cls(folder.path, saved, read_status(folder.path))

    @property
    def behaviors(self) -> list[str]:
        return list(self.saved)

    def path(self, behavior: str) -> Path:
        return self.location if self.location.is_file() else self.location / behavior / LATEST

    @property
    def lessons(self) -> dict[str, int]:
        numbers = {name: entry.get("lesson_num") for name, entry in self.status.items()}
        return {name: number for name, number in numbers.items() if isinstance(number, int) and number >= 0}

    def step(self, behavior: str) -> int:
        counters = self.saved[behavior].get("global_step", {})
        return sum(int(counter.sum()) for counter in counters.values())

    def elo(self, behavior: str) -> float | None:
        elo = self.status.get(behavior, {}).get("elo")
        return elo if isinstance(elo, int | float) else None


def _modules(path: Path) -> Modules:
    state = io.read(path)
    if not isinstance(state, dict) or not isinstance(state.get("Policy"), dict):
        raise InputError(f"{path} is a checkpoint of neither mlrl nor ML-Agents")
    return {
        name: {key: value for key, value in weights.items() if isinstance(value, Tensor)}
        for name, weights in state.items()
        if isinstance(weights, dict)
    }
