"""Writing files so that a kill leaves the old content or the new, never a mix."""

import json
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

_REPLACE_WAITS = (0.01, 0.05, 0.2, 0.5, 1.0, 2.0)


def replace(source: Path, target: Path) -> None:
    """Rename over `target`. Windows refuses while a reader or virus scanner has it open, so try again."""
    for wait in _REPLACE_WAITS:
        try:
            source.replace(target)
            return
        except PermissionError:
            time.sleep(wait)
    source.replace(target)


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    with atomic_write(path) as file:
        file.write(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def write_json(path: Path, data: Any) -> None:
    write_text(path, json.dumps(data, indent=2, ensure_ascii=False) + "\n")


def file_name(text: str) -> str:
    """Text, such as a behavior's name, as one path component that every operating system accepts."""
    return re.sub(r'[<>:"/\\|?*\x00-\x1f]|^\.|[. ]$', "_", text) or "_"


def shipped(name: str) -> Path:
    """The `conf` or `sweeps` folder: inside the package when installed from a wheel, else beside it."""
    package = Path(__file__).resolve().parents[1]
    return package / name if (package / name).is_dir() else package.parent / name
