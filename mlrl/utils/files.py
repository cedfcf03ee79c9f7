"""Writing files so that a kill or a full disk leaves the old content or the new, never a mix."""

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

_LOCKED_WAITS = (0.01, 0.05, 0.2, 0.5, 1.0, 2.0)
_ADVICE = {
    **dict.fromkeys((errno.ENOSPC, errno.EDQUOT), " Free some space. What was saved before is whole."),
    errno.EACCES: " Is the folder read-only, or the file open in another program?",
}
_DEVICES = r"^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$))"
"""Windows keeps these names for itself, whatever follows the dot."""


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turns the operating system's refusal into a `StorageError` that names the file."""
    try:
        yield
    except (OSError, RuntimeError) as error:
        # Torch meets a refusal, tries to finish its file, and raises that second failure.
        cause = error if isinstance(error, OSError) else error.__context__
        if not isinstance(cause, OSError) or cause.errno is None:
            raise
        advice = _ADVICE.get(cause.errno, "")
        raise StorageError(f"{path} cannot be written: {cause.strerror}.{advice}") from error


def replace(source: Path, target: Path) -> None:
    _once_unlocked(lambda: source.replace(target))


def remove(path: Path) -> None:
    with writing(path):
        _once_unlocked(lambda: path.unlink(missing_ok=True))


def discard(path: Path) -> None:
    """Remove a file that is no longer needed, unless a reader holds it. That must not end a run."""
    with suppress(OSError):
        path.unlink()


def _once_unlocked(change: Callable[[], object]) -> None:
    """Windows refuses while a reader or virus scanner has the file open, so try again."""
    for wait in _LOCKED_WAITS:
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
    """Around an addition to a file. If it fails it is taken back, so that no half record stays."""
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
    """Whether two texts would name one file. Windows and macOS do not tell capitals from small letters."""
    first, second = file_name(first), file_name(second)
    return first == second if sys.platform == "linux" else first.lower() == second.lower()


@cache
def user_path(*parts: str | Path) -> Path:
    """With `~` as the home folder. `Path.expanduser` would raise for `~name`, which may be a plain name."""
    return Path(os.path.expanduser(Path(*parts)))  # noqa: PTH111


def shipped(name: str) -> Path:
    """The `conf` or `sweeps` folder: inside the package when installed from a wheel, else beside it."""
    package = Path(__file__).resolve().parents[1]
    return package / name if (package / name).is_dir() else package.parent / name
