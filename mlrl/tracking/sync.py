"""Brings MLflow up to date with run folders that no worker is uploading."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mlrl.core.errors import InputError
from mlrl.core.settings import parse
from mlrl.runs.folder import RunFolder
from mlrl.tracking.mirror import FOLDER, KEY, ORIGIN, Mirror, saved_key
from mlrl.tracking.settings import TrackingSettings
from mlrl.tracking.store import Store


@dataclass
class SyncResult:
    updated: int = 0
    """How many MLflow runs changed."""
    points: int = 0
    errors: list[InputError] = field(default_factory=list)
    """One for each folder that could not be read."""


def enclosing_group(folder: Path) -> Path | None:
    """The multirun or sweep that contains a run's folder, if any."""
    return next((outer for outer in folder.parents if RunFolder(outer).kind()), None)


def saved_settings(folder: Path, **changes: Any) -> TrackingSettings:
    """How a run was tracked. The runs of a multirun or sweep follow their group."""
    saved = RunFolder(enclosing_group(folder) or folder).config().get("tracking") or {}
    return parse(TrackingSettings, saved | changes if isinstance(saved, dict) else saved, "tracking")


def store_root(folder: Path) -> Path:
    """The folder of a run's local store: its `run.root`, wherever that is now."""
    outermost = enclosing_group(folder) or folder
    parts = tuple(str(RunFolder(outermost).config()["run"].get("id")).split("/"))
    return outermost.parents[len(parts) - 1 if outermost.parts[-len(parts) :] == parts else 0]


def sync(store: Store, experiment_id: str, folder: Path) -> SyncResult:
    """Upload a run, or a multirun or sweep and the runs in it. A damaged folder does not stop the rest."""
    outer = enclosing_group(folder)
    children = [run.path for run in RunFolder(folder).runs(nested=True) if run.config_path.exists()]
    result = SyncResult()
    mirrors: dict[Path, Mirror] = {}
    for path in [*([outer] if outer else []), folder, *children]:
        parent = next((mirrors[above] for above in path.parents if above in mirrors), None)
        mirror = mirrors[path] = Mirror(store, experiment_id, path, parent)
        try:
            mirror.upload(running=_is_running(path))
        except InputError as error:
            result.errors.append(error)
        result.updated += mirror.changed
        result.points += mirror.points
    return result


def close_abandoned(store: Store, experiment_ids: list[str]) -> None:
    """End this root's runs that MLflow shows as running but whose process is gone, as after a power cut."""
    query = f"attributes.status = 'RUNNING' and tags.`{ORIGIN}` = '{store.origin}'"
    for run in store.client.search_runs(experiment_ids, query):
        folder = store.root / run.data.tags[FOLDER]
        if saved_key(folder) == run.data.tags[KEY]:
            with suppress(InputError):
                if not _is_running(folder):
                    Mirror(store, run.info.experiment_id, folder, run_id=run.info.run_id).upload(
                        running=False
                    )
                continue
        store.client.set_tag(run.info.run_id, "mlrl.status", "killed")
        store.client.set_terminated(run.info.run_id, "KILLED")


def _is_running(folder: Path) -> bool:
    """A trial on another machine holds no lock here, so its sweep's lock is checked too."""
    if RunFolder(folder).summary() is not None:
        return False
    return any(RunFolder(path).in_use() for path in (folder, enclosing_group(folder)) if path)
