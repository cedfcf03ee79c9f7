"""A results folder or a checkpoint that ML-Agents wrote, read without running code."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from torch import Tensor

from mlrl.core.errors import InputError
from mlrl.runs.folder import TRANSIENT, RunFolder
from mlrl.training.checkpoints import io
from mlrl.utils.reading import read_record

LATEST = "checkpoint.pt"
"""In each behavior's folder."""
STATUS = Path("run_logs", "training_status.json")
CONFIGURATION = "configuration.yaml"
FILES = "mlagents_files"
"""The key of run.json that lists what ML-Agents left in a folder that mlrl took over."""
_LEFT_EARLY = re.compile(rf"events\.out\.tfevents\..*|\.DS_Store|{TRANSIENT}")

Modules = dict[str, dict[str, Tensor]]
"""A checkpoint: by the name of each network, its weights."""


def is_results_folder(path: Path) -> bool:
    """A forced run takes such a folder, so a `run_logs` that holds only other files is no proof."""
    logs = path / STATUS.parent
    if any(path.glob(f"*/{LATEST}")) and (logs.is_dir() or (path / CONFIGURATION).is_file()):
        return True
    if any(any(logs.glob(name)) for name in (STATUS.name, "timers.json", "Player-*.log")):
        return True
    # A run in the Editor that was killed early leaves no log, and TensorBoard's events at most.
    return logs.is_dir() and all(
        _LEFT_EARLY.fullmatch(file.name) for file in path.rglob("*") if file.is_file()
    )


def inherited_files(folder: RunFolder) -> list[str]:
    """The checkpoints and models in this folder that ML-Agents wrote. mlrl never changes them."""
    if folder.exists():
        return folder.facts().get(FILES, [])
    files = [*folder.path.glob("[!.]*/*.pt"), *folder.path.glob("[!.]*/*.onnx")]
    return sorted(file.relative_to(folder.path).as_posix() for file in files)


def latest_checkpoints(folder: RunFolder) -> list[Path]:
    """The one that ML-Agents would resume from, for each behavior that it trained in this folder."""
    return [path for name in inherited_files(folder) if (path := folder.path / name).name == LATEST]


def read_status(folder: Path) -> dict[str, dict[str, Any]]:
    """training_status.json, by behavior or parameter. A run that was killed has none."""
    path = folder / STATUS
    try:
        status = read_record(path, dict) if path.exists() else {}
    except InputError as error:
        raise InputError(f"{error} Delete it to go on without it.") from None
    if not all(map(_is_entry, status.values())):
        raise InputError(f"{path} is not ML-Agents' training status. Delete it to go on without it.")
    return status


@dataclass(frozen=True)
class StockRun:
    location: Path
    saved: dict[str, Modules]
    """By behavior."""
    status: dict[str, dict[str, Any]] = field(default_factory=dict)

    @classmethod
    def of_file(cls, path: Path) -> Self:
        return cls(path, {path.parent.name: _modules(path)})

    @classmethod
    def of_folder(cls, folder: RunFolder) -> Self:
        saved = {path.parent.name: _modules(path) for path in latest_checkpoints(folder)}
        return cls(folder.path, saved, read_status(folder.path))

    @property
    def behaviors(self) -> list[str]:
        return list(self.saved)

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


def _is_entry(entry: object) -> bool:
    records = entry.get("checkpoints", []) if isinstance(entry, dict) else None
    return isinstance(records, list) and all(
        isinstance(record, dict) and isinstance(record.get("steps"), int) for record in records
    )


def _modules(path: Path) -> Modules:
    state = io.read(path)
    if not isinstance(state, dict) or not isinstance(state.get("Policy"), dict):
        raise InputError(f"{path} is a checkpoint of neither mlrl nor ML-Agents")
    return {
        name: {key: value for key, value in weights.items() if isinstance(value, Tensor)}
        for name, weights in state.items()
        if isinstance(weights, dict)
    }
