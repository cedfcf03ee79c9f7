"""Deletes the files that a run wrote, and no others."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from mlrl.core.errors import InputError
from mlrl.runs import mlagents, replacement
from mlrl.runs.folder import REPLACED, RunFolder


def require_deletable(folder: RunFolder) -> None:
    group = RunFolder(folder.path.resolve().parent)
    for each in (folder, *folder.runs(), *([group] if group.kind() else [])):
        if each.in_use():
            raise InputError(f"{each.path} is running. Stop it first.")
    if group.kind() == "sweep":
        raise InputError(f"{folder.path} belongs to a sweep, whose results depend on it. Delete the sweep.")


@contextmanager
def reserved(folders: Sequence[RunFolder]) -> Iterator[None]:
    """Keep the runs from being resumed. A folder that is empty afterwards is removed."""
    with ExitStack() as locks:
        for folder in folders:
            require_deletable(folder)
            locks.enter_context(folder.lock())
        yield


def delete_run(folder: RunFolder) -> None:
    """Delete a run with its logs and the run that it replaced, or a group with its runs."""
    for trial in replacement.trials(folder):
        with trial.lock():
            delete_run(trial)
    if (replaced := folder.path / REPLACED).is_dir() and not replaced.is_symlink():
        with RunFolder(replaced).lock():
            delete_run(RunFolder(replaced))
    inherited: set[Path] = set()
    with suppress(InputError):
        if folder.exists():
            inherited = {folder.path / name for name in mlagents.inherited_files(folder)}
    logs = [
        path
        for name in ("logs", mlagents.STATUS.parent)
        if not (folder.path / name).is_symlink()
        for path in (folder.path / name).glob("*.log")
        if re.fullmatch(r"Player-(eval-)?\d+.*\.log", path.name)
    ]
    hidden = [*folder.path.glob(".mlflow.lock"), *folder.path.glob(".*.partial")]
    own = [path for path in replacement.run_files(folder) if path not in inherited]
    replacement.delete_files(folder, [*logs, *hidden, *own])
    for name in ("logs", mlagents.STATUS.parent, "checkpoints/replay", "checkpoints"):
        with suppress(OSError):
            (folder.path / name).rmdir()
