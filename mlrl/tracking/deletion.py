"""Deletes the MLflow records of run folders."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from mlrl.core.errors import InputError, MlrlError
from mlrl.runs.folder import RunFolder
from mlrl.runs.replacement import trials
from mlrl.tracking.mirror import find_records, saved_key
from mlrl.tracking.models import delete_unregistered_models
from mlrl.tracking.settings import DATABASE, TrackingSettings
from mlrl.tracking.store import Store, describe_error
from mlrl.tracking.sync import saved_settings, store_root


def tracked_places(folders: Sequence[RunFolder]) -> list[str]:
    """The stores that `delete_records` would open, without secrets."""
    return sorted({settings.place(root) for _, settings, root in _tracked(folders)})


def delete_records(folders: Sequence[RunFolder]) -> int:
    """Delete the records of runs and of groups' runs in any experiment, and return how many there were.

    As with MLflow's own delete, they can be restored until `mlflow gc` is run.
    """
    open_store, deleted = cache(Store), 0
    for folder, settings, root in _tracked(folders):
        try:
            store = open_store(root, settings.address())
            experiments = [each.experiment_id for each in store.client.search_experiments()]
            for each in (*trials(folder), folder):
                for run in find_records(store, experiments, each.path) or ():
                    delete_unregistered_models(store.client, run)
                    store.client.delete_run(run.info.run_id)
                    deleted += 1
        except Exception as error:  # MLflow lets through whatever its drivers and transports raise.
            raise MlrlError(
                f"could not delete from {settings.place(root)}: {describe_error(error)}. "
                "No files were deleted. --keep-mlflow deletes only the files."
            ) from None
    return deleted


def _tracked(folders: Sequence[RunFolder]) -> Iterator[tuple[RunFolder, TrackingSettings, Path]]:
    for folder in folders:
        if saved_key(folder.path):
            settings, path = TrackingSettings(), folder.path.resolve()
            root = path.parent
            with suppress(InputError):  # A run whose config is damaged is looked for in the default store.
                settings, root = saved_settings(path), store_root(path)
            if settings.address() or (root / DATABASE).is_file():
                yield folder, settings, root
