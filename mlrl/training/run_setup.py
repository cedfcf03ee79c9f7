"""Checks that a run may use its folder, and prepares the folder for a new, forced or resumed run."""

import logging
import os
import platform
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from importlib.metadata import version
from itertools import count
from typing import Any, TypeVar

from mlrl import __version__
from mlrl.core.errors import InputError, setting_name
from mlrl.core.settings import as_data, flatten
from mlrl.runs import mlagents, replacement
from mlrl.runs.folder import REPLACED, RunFolder, require_writable
from mlrl.runs.lookup import require_resumable
from mlrl.runs.records import RunInfo
from mlrl.training.checkpoints.io import Checkpoints
from mlrl.training.settings import RunSettings, TrainingSettings
from mlrl.utils.files import discard, file_name, remove
from mlrl.utils.redaction import redact_config, restore_secrets

S = TypeVar("S", bound=TrainingSettings)
log = logging.getLogger("mlrl")
_LIBRARIES = ("torch", "numpy", "onnx", "onnxruntime", "gymnasium")
_PER_COMMAND = {"resume": False, "force": False, "reset": []}
"""The `run` keys that apply to one command, and are saved with these values."""


def with_run_id(settings: S, prefix: str = "") -> S:
    """Generate a `run.id` if there is none, and reserve it by creating its folder."""
    if settings.run.id is not None:
        return settings
    game = file_name(settings.env.label.rpartition("/")[2])
    stem = f"{prefix}{settings.trainer.name}-{game}-{datetime.now():%Y%m%d-%H%M%S}"
    _require_folder_path(settings.run)
    for number in count(1):
        run = replace(settings.run, id=stem if number == 1 else f"{stem}-{number}")
        with require_writable(run.path):
            run.path.parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileExistsError):
                run.path.mkdir()
                break
    return replace(settings, run=run)


def require_available(run: RunSettings) -> None:
    """Raise `InputError` if the run would overwrite something, or if there is nothing to resume."""
    if run.resume:
        require_resumable(run.root, run.id)
        return
    folder = RunFolder(run.path)
    _require_folder_path(run)
    replacement.recover_after_kill(folder)
    if folder.contents() and not _is_run_folder(folder):
        raise InputError(
            f"{run.path} holds files that no run made. Choose another {setting_name('run.id')}.", key="run.id"
        )
    if not folder.kind() and (inner := folder.runs(nested=True)):  # A run whose id is like `first/retry`.
        raise InputError(
            f"{run.path} holds another run, {inner[0].path}. Move that one, "
            f"or choose another {setting_name('run.id')}.",
            key="run.id",
        )
    if not run.force and has_results(folder):
        raise InputError(
            f"the run {run.path} exists. Go on with {setting_name('run.resume=true')}, "
            f"replace it with {setting_name('run.force=true')}, "
            f"or choose another {setting_name('run.id')}."
        )


def has_results(folder: RunFolder) -> bool:
    """Whether the folder holds anything to lose. A run whose game never started may simply be retried."""
    files = replacement.run_files(folder)
    if not folder.exists():
        return bool(files) or mlagents.is_results_folder(folder.path)
    records = {"run.json", "config.yaml", "summary.json", "mlflow.key", "error.txt", "timers.json"}
    records |= {folder.report_path.name, mlagents.CONFIGURATION, mlagents.STATUS.name}
    trained = {path.name for path in files} - records
    return bool(
        trained or folder.kind() or mlagents.inherited_files(folder) or any(folder.path.glob("*.onnx"))
    )


def checkpoint_to_resume(checkpoints: Checkpoints, settings: TrainingSettings) -> dict[str, Any] | None:
    """The latest checkpoint. None if the run was killed before its first, and so starts again."""
    folder, state = RunFolder(settings.run.path), checkpoints.latest()
    if state is None:
        if any(folder.path.glob("*.onnx")) and not mlagents.latest_checkpoints(folder):
            raise InputError(f"{folder.path} cannot resume: its checkpoints are gone.")
        return None
    return state | {"config": restore_secrets(state["config"], as_data(settings))}


def create_run_folder(folder: RunFolder, settings: TrainingSettings) -> None:
    folder.write_info(versions=_versions())
    (folder.path / settings.run.game_logs).mkdir(exist_ok=True)
    folder.write_config(_without_command_keys(as_data(settings)))


def replace_run(folder: RunFolder, settings: TrainingSettings, behaviors: Iterable[str]) -> None:
    """Set the folder's run aside, and start a new one that trains `behaviors`."""
    saved: Iterable[str] = ()
    with suppress(InputError):  # If the old run lost its records, only a checkpoint names its models.
        if checkpoint := Checkpoints(folder.checkpoints).latest():
            saved = checkpoint["trainees"]
    replacement.set_aside(folder, [*behaviors, *saved])
    create_run_folder(folder, settings)


def rewind_to_checkpoint(
    folder: RunFolder, settings: TrainingSettings, checkpoint: Mapping[str, Any] | None
) -> None:
    """Prepare the folder for a resume: write the new config, and drop what followed the checkpoint."""
    config = _without_command_keys(as_data(settings))
    replacement.restore_event_files(folder)
    for partial in folder.path.rglob(".*.partial"):
        discard(partial)
    info = folder.info() if folder.exists() else RunInfo(mlagents_files=mlagents.inherited_files(folder))
    folder.write_config(config)
    folder.write_info(info, versions=_versions())
    remove(folder.summary_path)  # Last, so that a finished run keeps its summary if the disk is full.
    discard(folder.report_path)
    if folder.metrics_path.exists():
        with folder.metrics_path.open("rb") as file:
            kept = file.read(checkpoint["metrics_bytes"] if checkpoint else 0)
        os.truncate(folder.metrics_path, kept.rfind(b"\n") + 1)


def log_changes(checkpoint: Mapping[str, Any], settings: TrainingSettings) -> None:
    """Log each setting that differs from the checkpoint's."""
    old, new = (
        flatten(redact_config(_without_command_keys(each)))
        for each in (checkpoint["config"], as_data(settings))
    )
    for key in {**old, **new}:
        if old.get(key) != new.get(key):
            log.info(f"Changed since the checkpoint: {key} was {old.get(key)}, is now {new.get(key)}")


def _require_folder_path(run: RunSettings) -> None:
    with require_writable(run.path):
        if any(path.is_file() for path in (run.path, *run.path.parents)):
            raise InputError(
                f"{run.path} cannot be a folder: a file is in the way. "
                f"Change {setting_name('run.id')} or {setting_name('run.root')}."
            )


def _is_run_folder(folder: RunFolder) -> bool:
    if folder.info_path.exists():
        return folder.exists()
    return mlagents.is_results_folder(folder.path) or (folder.path / REPLACED).is_dir()


def _without_command_keys(config: dict[str, Any]) -> dict[str, Any]:
    return config | {"run": config["run"] | _PER_COMMAND}


def _versions() -> dict[str, str]:
    own = {"mlrl": __version__, "python": platform.python_version(), "system": platform.platform()}
    return own | {library: version(library) for library in _LIBRARIES}
