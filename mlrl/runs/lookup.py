"""Finding the run that a user named. A replacement that was killed halfway is recovered first."""

from pathlib import Path

from mlrl.core.errors import InputError, setting_name, suggest
from mlrl.runs import mlagents
from mlrl.runs.folder import RunFolder
from mlrl.runs.replacement import recover_after_kill
from mlrl.utils.files import user_path

ROOTS = ("outputs", "results")


def find_run(run: str | Path) -> RunFolder:
    """Find a run by its folder, or by its id under outputs/ or results/."""
    for folder in map(RunFolder, (Path(run), *(Path(root, run) for root in ROOTS))):
        recover_after_kill(folder)
        if folder.exists():
            return folder
    known = [folder.path.name for root in ROOTS for folder in RunFolder(Path(root)).runs()]
    hint = suggest(Path(run).name, known) if known else "Give a run's folder, or its id under outputs/."
    raise InputError(f"'{run}' is not an mlrl run. {hint}")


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
        hint = suggest(path.name, known) if known else f"Leave out {setting_name('run.resume')} to start one."
        raise InputError(f"there is no run to resume in {path}. {hint}")
    elif not mlagents.latest_checkpoints(folder):
        raise InputError(f"{path} cannot resume: ML-Agents left no <Behavior>/{mlagents.LATEST} in it.")
