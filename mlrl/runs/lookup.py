"""Finding the runs that a user named. A replacement that was killed halfway is recovered first."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path

from mlrl.core.errors import InputError, MlrlError, setting_name, suggest
from mlrl.runs import mlagents
from mlrl.runs.folder import MOVING, PREVIOUS, RunFolder
from mlrl.runs.replacement import recover_after_kill
from mlrl.utils.files import user_path

ROOTS = ("outputs", "results")
_MOST_SUGGESTED = 5
_NEVER_RUNS = ("mlflow-artifacts", "__pycache__", "node_modules")
_PARTS_OF_A_RUN = ("checkpoints", "logs", "run_logs", "snapshots")


def find_run(run: str | Path) -> RunFolder:
    """Find a run by its folder, or by its id under outputs/ or results/."""
    for folder in map(RunFolder, (Path(run), *(Path(root, run) for root in ROOTS))):
        recover_after_kill(RunFolder(folder.path.parent))  # The run may be in a multirun or sweep.
        recover_after_kill(folder)
        if folder.exists():
            return folder
    known = [folder.path.name for root in ROOTS for folder in RunFolder(Path(root)).runs()]
    hint = _suggest_run(Path(run).name, known) if known else "Give a run's folder, or its id under outputs/."
    raise InputError(f"'{run}' is not an mlrl run. {hint}")


def find_runs(*places: str | Path, children: bool = True) -> list[RunFolder]:
    """Every run, multirun and sweep in or below the places, once each, and each group before its runs.

    A place is a folder, a glob or a run's id. With none, outputs/ and results/ are searched. Anything that
    is not a run is skipped, and so are replaced runs. Without `children`, so are the runs inside a group.
    """
    tops = [path for place in places for path in _expand(place)] if places else map(Path, ROOTS)
    seen: set[str] = set()
    return [folder for top in tops for folder in _walk(top, children, seen)]


def _expand(place: str | Path) -> list[Path]:
    """Globs are expanded here because the shells of Windows leave that to the program."""
    path = user_path(place)
    for each in (path, *(root / path for root in map(Path, ROOTS))):
        if each.exists():
            return [each]
    if not re.search(r"[*?\[]", str(path)):
        return [find_run(place).path]
    if matches := glob.glob(str(path), recursive=True):  # noqa: PTH207
        return list(map(Path, sorted(matches, key=_natural_order)))
    raise InputError(f"nothing matches '{place}'.")


def _walk(path: Path, children: bool, seen: set[str]) -> Iterator[RunFolder]:
    if (real := os.path.realpath(path)) in seen:
        return
    seen.add(real)
    folder, names = RunFolder(path), _subfolders(path)
    if MOVING in names or PREVIOUS in names:
        with suppress(MlrlError, OSError):  # A read-only folder is listed as it is.
            recover_after_kill(folder)
        names = _subfolders(path)
    with suppress(PermissionError):
        if folder.exists():
            yield folder
            if not children and folder.kind():
                return
            names = [name for name in names if name not in _PARTS_OF_A_RUN]
    for name in sorted(names, key=_natural_order):
        if not name.startswith(".") and name not in _NEVER_RUNS:
            yield from _walk(path / name, children, seen)


def _subfolders(path: Path) -> list[str]:
    return next(os.walk(path), ("", [], []))[1]


def _suggest_run(name: str, known: Sequence[str]) -> str:
    """A folder may hold thousands of runs, so only the few with the closest names are offered."""
    closest = get_close_matches(name.lower(), [each.lower() for each in known], _MOST_SUGGESTED, cutoff=0)
    hint = suggest(name, [each for each in known if each.lower() in closest])
    return hint + " `mlrl runs` lists them all." * (len(known) > _MOST_SUGGESTED)


def _natural_order(name: str) -> list[str | int]:
    """Puts trial-2 before trial-10."""
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]


def require_resumable(root: str, run_id: str | None) -> None:
    """Raise `InputError` unless the id names a single run, of mlrl or ML-Agents, that can be resumed."""
    if run_id is None:
        raise InputError(f"say which run with {setting_name('run.id')}=NAME.", key="run.resume")
    folder = RunFolder(path := user_path(root, run_id))
    recover_after_kill(folder)
    if folder.exists():
        if kind := folder.info().kind:
            raise InputError(f"{path} is a {kind}. Resume it with the command that started it.")
    elif folder.info_path.exists() or not mlagents.is_results_folder(path):
        known = [run.path.name for run in RunFolder(path.parent).runs()]
        start = f"Leave out {setting_name('run.resume')} to start one."
        hint = _suggest_run(path.name, known) if known else start
        raise InputError(f"there is no run to resume in {path}. {hint}")
    elif not mlagents.latest_checkpoints(folder):
        raise InputError(f"{path} cannot resume: ML-Agents left no <Behavior>/{mlagents.LATEST} in it.")
