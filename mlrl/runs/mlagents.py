"""Recognizing and reading a results folder that ML-Agents wrote."""

import re
from pathlib import Path
from typing import Any

from mlrl.core.errors import InputError
from mlrl.runs.folder import TRANSIENT, RunFolder
from mlrl.utils.reading import read_record

LATEST = "checkpoint.pt"
"""The checkpoint that ML-Agents resumes from, in each behavior's folder."""
STATUS = Path("run_logs", "training_status.json")
CONFIGURATION = "configuration.yaml"
_EARLY_FILES = re.compile(rf"events\.out\.tfevents\..*|\.DS_Store|{TRANSIENT}")


def is_results_folder(path: Path) -> bool:
    """Whether ML-Agents wrote this folder. A forced run may replace it, so `run_logs` alone is no proof."""
    logs = path / STATUS.parent
    if any(path.glob(f"*/{LATEST}")) and (logs.is_dir() or (path / CONFIGURATION).is_file()):
        return True
    if any(any(logs.glob(name)) for name in (STATUS.name, "timers.json", "Player-*.log")):
        return True
    # A run in the Editor that was killed early leaves no log, and TensorBoard's events at most.
    return logs.is_dir() and all(
        _EARLY_FILES.fullmatch(file.name) for file in path.rglob("*") if file.is_file()
    )


def inherited_files(folder: RunFolder) -> list[str]:
    """The checkpoints and models in this folder that ML-Agents wrote. mlrl never changes them."""
    if folder.exists():
        return folder.info().mlagents_files
    files = [*folder.path.glob("[!.]*/*.pt"), *folder.path.glob("[!.]*/*.onnx")]
    return sorted(file.relative_to(folder.path).as_posix() for file in files)


def latest_checkpoints(folder: RunFolder) -> list[Path]:
    """The checkpoint that ML-Agents would resume from, for each behavior that it trained here."""
    return [path for name in inherited_files(folder) if (path := folder.path / name).name == LATEST]


def read_status(folder: Path) -> dict[str, dict[str, Any]]:
    """Read training_status.json, by behavior or parameter. A run that was killed has none."""
    path = folder / STATUS
    try:
        status = read_record(path, dict) if path.exists() else {}
    except InputError as error:
        raise InputError(f"{error} Delete it to continue without it.") from None
    if not all(map(_is_entry, status.values())):
        raise InputError(f"{path} is not ML-Agents' training status. Delete it to continue without it.")
    return status


def _is_entry(entry: object) -> bool:
    records = entry.get("checkpoints", []) if isinstance(entry, dict) else None
    return isinstance(records, list) and all(
        isinstance(record, dict) and isinstance(record.get("steps"), int) for record in records
    )
