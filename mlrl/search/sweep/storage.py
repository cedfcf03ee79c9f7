"""Opens the storage of a sweep's Optuna study: a journal in its folder, or the user's database."""

import os
from dataclasses import dataclass
from pathlib import Path
from secrets import token_hex
from typing import Any

import optuna
from filelock import FileLock
from optuna.storages import BaseStorage, JournalStorage, RDBStorage
from optuna.storages.journal import JournalFileBackend

from mlrl.core.errors import InputError
from mlrl.runs.folder import RunFolder
from mlrl.search.group import trial_name
from mlrl.utils.files import appending
from mlrl.utils.reading import read_lines
from mlrl.utils.redaction import redact_text

JOURNAL = "study.log"
STUDY_NAME = "mlrl"
"""In a journal. Hyperband picks its brackets by this name."""


def connect_database(url: str | None) -> BaseStorage | None:
    """Call this first, so that a bad URL leaves no folder."""
    if url is None:
        return None
    try:
        return RDBStorage(url)
    except Exception as error:  # SQLAlchemy and each database driver have their own.
        reason = redact_text(str(error.__cause__ or error).partition("\n")[0], {"url": url})
        problem = f"cannot open the database: {reason}. A URL looks like sqlite:///studies.db."
        raise InputError(problem, key="sweep.storage") from None


def open_storage(folder: RunFolder, database: BaseStorage | None) -> tuple[BaseStorage, str]:
    """The storage and the study's name. In a database, a new sweep never takes an existing study's name."""
    has_trials = any(folder.path.glob(f"{trial_name(0)}/*"))
    if database is None:
        return _open_journal(folder.path / JOURNAL, has_trials), STUDY_NAME
    taken, name = optuna.get_all_study_names(database), folder.info().study
    if name is None:
        name = folder.path.name
        name = f"{name}-{token_hex(3)}" if name in taken else name
        folder.write_info(folder.info(), study=name)
    elif has_trials and name not in taken:
        problem = f"the database has no study '{name}', so the sweep cannot resume. Choose another run.id."
        raise InputError(problem, key="sweep.storage")
    return database, name


def read_storage(folder: RunFolder, url: str | None) -> tuple[BaseStorage, str]:
    """The same for another sweep's study, which is left as it is."""
    database, name, path = connect_database(url), folder.info().study, folder.path / JOURNAL
    if database and name in optuna.get_all_study_names(database):
        return database, name or ""
    if not path.is_file() or not path.stat().st_size:
        raise InputError(f"the study of {folder.path} is missing")
    return _read_journal(path, JournalFileBackend(str(path))), STUDY_NAME


class _JournalBackend(JournalFileBackend):
    def __init__(self, path: Path, lock: Any) -> None:
        super().__init__(str(path), lock)
        self._path = path

    def append_logs(self, logs: list[dict[str, Any]]) -> None:
        with appending(self._path):
            super().append_logs(logs)


@dataclass
class _JournalEntry:
    """The field that every line of a journal has."""

    op_code: int


def _open_journal(path: Path, has_trials: bool) -> JournalStorage:
    """Recover from a kill: drop a partial last line, and use a lock that cannot go stale as Optuna's can."""
    if path.exists():
        ends = (line.start + len(line.content) for line in read_lines(path, _JournalEntry))
        os.truncate(path, max(ends, default=0))
    if has_trials and not (path.exists() and path.stat().st_size):
        raise InputError(f"{path} is missing or empty, so the sweep cannot resume. Choose another run.id.")
    return _read_journal(path, _JournalBackend(path, FileLock(path.with_name(f".{path.name}.lock"))))


def _read_journal(path: Path, backend: JournalFileBackend) -> JournalStorage:
    try:
        return JournalStorage(backend)
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged: {error}") from None
