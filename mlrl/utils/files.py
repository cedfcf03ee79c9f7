"""Atomic file writes, so that a kill or a full disk leaves either the old content or the new."""

import errno
import json
import os
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

from mlrl.core.errors import StorageError

_RETRY_SECONDS = (0.01, 0.05, 0.2, 0.5, 1.0, 2.0)
_ADVICE = {
    **dict.fromkeys((errno.ENOSPC, errno.EDQUOT), " Free some space. What was saved before is whole."),
    errno.EACCES: " Is the folder read-only, or the file open in another program?",
}
_DEVICES = r"^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$))"
"""File names that Windows reserves, with any extension."""


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Convert an `OSError` to a `StorageError` that names the file."""
    try:
        yield
    except (OSError, RuntimeError) as error:
        # After an OSError, torch tries to finish its file and raises a RuntimeError instead.
        cause = error if isinstance(error, OSError) else error.__context__
        if not isinstance(cause, OSError) or cause.errno is None:
            raise
        advice = _ADVICE.get(cause.errno, "")
        raise StorageError(f"{path} cannot be written: {cause.strerror}.{advice}") from error


def replace(source: Path, target: Path) -> None:
    _retry_while_locked(lambda: source.replace(target))


def remove(path: Path) -> None:
    with writing(path):
        _retry_while_locked(lambda: path.unlink(missing_ok=True))


def discard(path: Path) -> None:
    """Remove a file if possible. A file that another program has open must not end a run."""
    with suppress(OSError):
        path.unlink()


def _retry_while_locked(change: Callable[[], object]) -> None:
    """Retry, because Windows denies access while a reader or virus scanner has the file open."""
    for wait in _RETRY_SECONDS:
        try:
            change()
            return
        except PermissionError:
            time.sleep(wait)
    change()


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            replace(partial, path)
        finally:
            discard(partial)


@contextmanager
def appending(path: Path) -> Iterator[None]:
    """Wrap an append to a file, and undo it if it fails so that no partial record remains."""
    size = path.stat().st_size if path.exists() else 0
    with writing(path):
        try:
            yield
        except OSError:
            with suppress(OSError):
                os.truncate(path, size)
            raise


def write_bytes(path: Path, content: bytes) -> None:
    with atomic_write(path) as file:
        file.write(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def write_json(path: Path, data: Any) -> None:
    write_text(path, json.dumps(data, indent=2, ensure_ascii=False) + "\n")


def file_name(text: str) -> str:
    """Text, such as a behavior's name, as one path component that every operating system accepts."""
    name = re.sub(r'[<>:"/\\|?*\x00-\x1f]|^\.|[. ]$', "_", text)
    return re.sub(_DEVICES, "_", name, flags=re.IGNORECASE) or "_"


def same_file_name(first: str, second: str) -> bool:
    """Whether two texts would name the same file. Windows and macOS ignore case."""
    first, second = file_name(first), file_name(second)
    return first == second if sys.platform == "linux" else first.lower() == second.lower()


@cache
def user_path(*parts: str | Path) -> Path:
    """Expand `~`. `Path.expanduser` would raise for `~name`, which can be an ordinary file name."""
    return Path(os.path.expanduser(Path(*parts)))  # noqa: PTH111


def shipped(name: str) -> Path:
    """The `conf` or `sweeps` folder: inside the package when installed from a wheel, else beside it."""
    package = Path(__file__).resolve().parents[1]
    return package / name if (package / name).is_dir() else package.parent / name
