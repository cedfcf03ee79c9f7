"""Replacing a run safely: its files are moved aside, and restored unless the new run saves a model.

The files move into `.moving`. That folder is renamed `.previous` once it has them all, and `.replaced` once
the new run has a model. After a kill, `recover` can tell from the name how far the replacement had come.
"""

import logging
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from mlrl.core.errors import InputError
from mlrl.runs import mlagents
from mlrl.runs.folder import MOVING, PREVIOUS, REPLACED, RunFolder
from mlrl.utils.files import file_name, remove, replace, writing

log = logging.getLogger("mlrl")
_EVENTS, _HIDDEN_EVENTS = "events.out.tfevents.", "events.out.replaced."
"""TensorBoard reads every file with `tfevents` in its name, in hidden folders too."""
_RUN_FILES = (
    r"run\.json|config\.yaml|metrics\.jsonl|summary\.json|mlflow\.key|logs/error\.txt|code-\w{16}\.diff"
    r"|checkpoints(/step-\d{12}\.(pt|damaged)|/replay/[0-9a-f]{32}\.pt)?|snapshots/.+-\d{9,}(-\w+=.+)?\.pt"
    r"|report\.html|configuration\.yaml|run_logs/(timers|training_status)\.json"
)
"""Player logs are not moved, since the new run's players have them open."""
_BEHAVIOR_FILES = (
    r"{0}(-best)?\.(onnx|nn)|{0}/({0}-\d+\.(onnx|pt|nn|ckpt\..+)|checkpoint(\.pt)?|last_replay_buffer\.hdf5"
    r"|events\.out\.(tfevents|replaced)\..*|(raw|frozen)_graph_def\.pb)"
)
_GROUP_FILES = r"study\.log|command\.json|(best(-\d+)?|(best|source)\.mlagents)\.yaml|logs/worker.*\.log"
_TRIAL = r"trial-\d+(-\d+)?|confirm-.+-\d+"


def run_files(folder: RunFolder, behaviors: Iterable[str] = ()) -> list[Path]:
    """The files that mlrl or ML-Agents wrote here, and those that a run of `behaviors` would overwrite."""
    names = {*map(file_name, behaviors), *_behavior_names(folder)}
    patterns = [_RUN_FILES, *(_BEHAVIOR_FILES.format(re.escape(name)) for name in names)]
    if folder.kind():
        patterns.append(_GROUP_FILES)
    own = re.compile("|".join(patterns))
    files = [path for path in _files(folder.path) if own.fullmatch(path.relative_to(folder.path).as_posix())]
    files += [path for trial in trials(folder) for path in run_files(trial)]
    # run.json comes last, so that the folder is still recognized as a run after a kill.
    return sorted(files, key=lambda path: path == folder.info_path)


def trials(folder: RunFolder) -> list[RunFolder]:
    """The runs that a multirun or sweep made, without any that the user put in its folder."""
    return [run for run in folder.runs() if re.fullmatch(_TRIAL, run.path.name)] if folder.kind() else []


def delete_run_files(folder: RunFolder) -> None:
    """Delete the files of a run that has no results."""
    delete_files(folder, run_files(folder))


def delete_files(folder: RunFolder, files: list[Path]) -> None:
    for path in files:
        remove(path)
    _remove_empty_folders(folder.path, files)


def set_aside(folder: RunFolder, behaviors: Iterable[str] = ()) -> None:
    """Move the run's files aside, all or none. Follow it with `recover` or `commit`."""
    files, moving = run_files(folder, behaviors), folder.path / MOVING
    try:
        with writing(moving):
            moving.mkdir()
        _move(files, folder.path, moving, _EVENTS, _HIDDEN_EVENTS)
        with writing(moving):
            replace(moving, folder.path / PREVIOUS)
    except BaseException:
        recover(folder)
        raise


def commit(folder: RunFolder) -> None:
    """Keep the run that was set aside in `.replaced`, unless it has no model and the one there does."""
    previous, replaced = folder.path / PREVIOUS, folder.path / REPLACED
    with writing(replaced):
        if _has_model(_files(replaced)) and not _has_model(_files(previous)):
            shutil.rmtree(previous)
            log.info(f"The run that this replaces had no model. The one before it stays in {replaced}.")
            return
        if replaced.exists():
            shutil.rmtree(replaced)
        replace(previous, replaced)
    log.info(f"The run that this replaces is kept in {replaced}, until the next one is replaced.")


def recover(folder: RunFolder) -> None:
    """Commit a replacement if the new run has trained, and otherwise undo it. The caller holds the lock."""
    moving, previous = folder.path / MOVING, folder.path / PREVIOUS
    if previous.is_dir():
        if _has_trained_model(folder):
            commit(folder)
            return
        delete_run_files(folder)
        with writing(previous):
            replace(previous, moving)
    if moving.is_dir():
        _move(list(_files(moving)), moving, folder.path, _HIDDEN_EVENTS, _EVENTS)
        with writing(moving):
            shutil.rmtree(moving)
        log.info(f"No new model was saved, so {folder.path} is as it was.")


def recover_after_kill(folder: RunFolder) -> None:
    """Recover an abandoned replacement, for a caller that does not hold the lock."""
    if folder.being_replaced() and not folder.in_use():
        with folder.lock():
            recover(folder)


def restore_event_files(folder: RunFolder) -> None:
    """Give TensorBoard's files their names back, in a replaced run that the user restored by hand."""
    _move(
        list(folder.path.glob(f"[!.]*/{_HIDDEN_EVENTS}*")), folder.path, folder.path, _HIDDEN_EVENTS, _EVENTS
    )


def _behavior_names(folder: RunFolder) -> set[str]:
    """The file names of the run's behaviors, from whichever records can still be read."""
    readers = (
        lambda: summary.behaviors if (summary := folder.summary()) else (),
        lambda: [line.behavior for line in folder.metrics()],
        lambda: mlagents.read_status(folder.path),
    )
    names: set[str] = set()
    for read in readers:
        with suppress(InputError):
            names.update(map(file_name, read()))
    if (folder.path / mlagents.STATUS.parent).is_dir() or (folder.path / mlagents.CONFIGURATION).is_file():
        for sign in (mlagents.LATEST, f"{_EVENTS}*"):
            names.update(path.parent.name for path in folder.path.glob(f"[!.]*/{sign}"))
    return names


def _files(folder: Path) -> Iterator[Path]:
    """The files below a folder, without hidden ones. A link counts as a file, so its target is not moved."""
    for entry in folder.glob("[!.]*"):
        yield from _files(entry) if entry.is_dir() and not entry.is_symlink() else [entry]


def _has_model(files: Iterable[Path]) -> bool:
    return any(path.suffix in (".onnx", ".pt", ".nn") and path.stem != f"step-{0:012d}" for path in files)


def _has_trained_model(folder: RunFolder) -> bool:
    """A run of a multirun or sweep also saves a model if it ends before its first update."""
    if not folder.kind():
        return _has_model(run_files(folder))
    return any(_has_model(run_files(run)) and not _ended_untrained(run) for run in folder.runs())


def _ended_untrained(run: RunFolder) -> bool:
    with suppress(InputError):
        behaviors = summary.behaviors.values() if (summary := run.summary()) else ()
        return bool(behaviors) and not any(behavior.updates for behavior in behaviors)
    return False


def _move(files: list[Path], source: Path, target: Path, old_name: str, new_name: str) -> None:
    for path in files:
        place = target / path.parent.relative_to(source) / path.name.replace(old_name, new_name)
        with writing(path):
            place.parent.mkdir(parents=True, exist_ok=True)
            replace(path, place)
    _remove_empty_folders(source, files)


def _remove_empty_folders(root: Path, files: list[Path]) -> None:
    """Remove the folders below `root` in which these files left nothing but a lock."""
    folders = {folder for path in files for folder in path.parents if root in folder.parents}
    for folder in sorted(folders, reverse=True):
        with suppress(OSError):
            if not RunFolder(folder).contents():
                shutil.rmtree(folder)
