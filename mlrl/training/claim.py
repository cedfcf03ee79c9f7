"""Decides whether a run may have its folder, and makes the folder ready."""

import logging
import os
import platform
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import Any, TypeVar

from mlrl import __version__
from mlrl.core.errors import InputError, suggest
from mlrl.core.files import discard, file_name, remove
from mlrl.core.settings import as_data, flatten
from mlrl.training import stock
from mlrl.training.checkpoints import Checkpoints
from mlrl.training.folder import RunFolder, require_writable
from mlrl.training.settings import RunSettings, TrainingSettings

S = TypeVar("S", bound=TrainingSettings)
log = logging.getLogger("mlrl")
_LIBRARIES = ("torch", "numpy", "onnx", "onnxruntime", "gymnasium")
_ONCE = {"resume": False, "force": False, "reset": []}
"""Keys of `run` that speak of one command, not of the run."""


def named(settings: S, prefix: str = "") -> S:
    """These settings with a `run.id`. A made-up one is reserved by creating its folder."""
    if settings.run.id is not None:
        return settings
    if settings.run.resume:
        raise InputError("run.resume=true: say which run with run.id=NAME.")
    game = file_name(settings.env.label.rpartition("/")[2])
    stem = f"{prefix}{settings.trainer.name}-{game}-{datetime.now():%Y%m%d-%H%M%S}"
    _require_no_file_in_the_way(settings.run)
    for number in count(1):
        run = replace(settings.run, id=stem if number == 1 else f"{stem}-{number}")
        with require_writable(run.path):
            run.path.parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileExistsError):
                run.path.mkdir()
                break
    return replace(settings, run=run)


def require_available(run: RunSettings) -> None:
    """Refuse a folder that the run would spoil, or a resume of nothing."""
    folder = RunFolder(run.path)
    _require_no_file_in_the_way(run)
    if run.resume:
        if not folder.exists() and stock.is_results_folder(run.path):
            if not stock.latest_checkpoints(folder):
                raise InputError(
                    f"{run.path} cannot resume: ML-Agents left no <Behavior>/{stock.LATEST} in it."
                )
        elif not folder.exists():
            known = [marker.parent.name for marker in run.path.parent.glob("*/run.json")]
            hint = suggest(run.path.name, known) if known else "Leave out run.resume to start one."
            raise InputError(f"there is no run to resume in {run.path}. {hint}")
        elif kind := folder.facts().get("kind"):
            raise InputError(f"{run.path} is a {kind}. Resume it with the command that started it.")
    elif folder.contents() and not _made_by_a_run(folder):
        raise InputError(f"{run.path} holds files that no run made. Choose another run.id.")
    elif inner := _run_inside(folder):
        raise InputError(f"{run.path} holds another run, {inner}. Move that one, or choose another run.id.")
    elif not run.force and folder.contents() and not _never_trained(folder):
        raise InputError(
            f"the run {run.path} exists. Go on with run.resume=true, replace it with run.force=true, "
            "or choose another run.id."
        )


def checkpoint_to_resume(folder: RunFolder) -> dict[str, Any] | None:
    """None for a run that was killed before its first checkpoint, and so starts again."""
    state = Checkpoints(folder.checkpoints).latest(set_aside=True)
    if state is None and any(folder.path.glob("*.onnx")) and not stock.latest_checkpoints(folder):
        raise InputError(f"{folder.path} cannot resume: its checkpoints are gone.")
    return state


def begin_afresh(folder: RunFolder, settings: TrainingSettings) -> None:
    folder.start_over(versions=_versions())
    (folder.path / settings.run.game_logs).mkdir()
    folder.write_config(_lasting(as_data(settings)))


def roll_back(folder: RunFolder, settings: TrainingSettings, checkpoint: Mapping[str, Any] | None) -> None:
    """Forget what happened after the checkpoint, and say which settings differ from its own."""
    config = _lasting(as_data(settings))
    if checkpoint:
        _log_changes(_lasting(checkpoint["config"]), config)
    for partial in folder.path.rglob(".*.partial"):
        discard(partial)
    facts = folder.facts() if folder.exists() else {stock.FILES: stock.inherited_files(folder)}
    folder.write_config(config)
    folder.mark(**facts | {"versions": _versions()})
    remove(folder.summary_path)  # Only now, so that a full disk does not cost a finished run its summary.
    if folder.metrics_path.exists():
        with folder.metrics_path.open("rb") as file:
            kept = file.read(checkpoint["metrics_bytes"] if checkpoint else 0)
        os.truncate(folder.metrics_path, kept.rfind(b"\n") + 1)


def _require_no_file_in_the_way(run: RunSettings) -> None:
    with require_writable(run.path):
        if any(path.is_file() for path in (run.path, *run.path.parents)):
            raise InputError(
                f"{run.path} cannot be a folder: a file is in the way. Change run.id or run.root."
            )


def _made_by_a_run(folder: RunFolder) -> bool:
    """Other programs write a run.json too."""
    if not folder.exists():
        return stock.is_results_folder(folder.path)
    with suppress(InputError):
        keys = set(folder.facts())
        return keys == {"format"} or keys >= {"format", "versions"} or keys >= {"format", "kind"}
    return folder.config_path.is_file() and folder.checkpoints.is_dir()  # Ours, with a damaged marker.


def _run_inside(folder: RunFolder) -> Path | None:
    """One that was given an id such as `first/retry`. Those of a sweep or a multirun are its own."""
    inner = next(folder.path.glob(f"*/**/{folder.marker.name}"), None)
    return None if inner is None or (folder.exists() and folder.facts().get("kind")) else inner.parent


def _never_trained(folder: RunFolder) -> bool:
    """As when the game failed to start. There is nothing to lose, so the same command may be tried again."""
    if not folder.exists() or folder.facts().get("kind"):
        return False
    kept = [entry for entry in folder.contents() if "mlflow" not in entry.name]
    beside = {folder.path / stock.CONFIGURATION, folder.path / stock.STATUS.parent}
    return set(kept) <= {folder.marker, folder.config_path, folder.summary_path, folder.logs, *beside}


def _lasting(config: dict[str, Any]) -> dict[str, Any]:
    return config | {"run": config["run"] | _ONCE}


def _log_changes(before: Mapping[str, Any], now: Mapping[str, Any]) -> None:
    old, new = flatten(before), flatten(now)
    for key in {**old, **new}:
        if old.get(key) != new.get(key):
            log.info(f"Changed since the checkpoint: {key} was {old.get(key)}, is now {new.get(key)}")


def _versions() -> dict[str, str]:
    own = {"mlrl": __version__, "python": platform.python_version(), "system": platform.platform()}
    return own | {library: version(library) for library in _LIBRARIES}
