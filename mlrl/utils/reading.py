"""Reads files that may be missing, empty, truncated, too large or of the wrong type. Errors name the file."""

import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO, Generic, NamedTuple, TypeVar

from mlrl.core import limits
from mlrl.core.errors import InputError
from mlrl.core.settings import parse

T = TypeVar("T")
_LFS_POINTER = b"version https://git-lfs"


@contextmanager
def opened(path: Path) -> Iterator[BinaryIO]:
    try:
        if path.is_dir():
            raise InputError(f"{path} is not a file.")
        if "\0" in str(path) or not path.exists():
            raise InputError(f"{path} does not exist.")
        with path.open("rb") as file:
            if file.peek(len(_LFS_POINTER)).startswith(_LFS_POINTER):
                raise InputError(f"{path} is a Git LFS pointer. Fetch the file with `git lfs pull`.")
            yield file
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror or error}.") from None


def read_bytes(path: Path, limit: int, kind: str) -> bytes:
    """`kind` says what the file should be, as in "a model"."""
    with opened(path) as file:
        size = path.stat().st_size  # 0 for a pipe, which may never end.
        content = file.read(size or limit + 1) if size <= limit else b""
    if max(size, len(content)) > limit:
        raise InputError(f"{path} is over {limit // limits.MB} MB, which is too large for {kind}.")
    if not content:
        raise InputError(f"{path} is empty.")
    return content


def read_text(path: Path, limit: int, kind: str) -> str:
    """Decode UTF-8, or the UTF-16 that PowerShell and Excel write, with universal newlines."""
    content = read_bytes(path, limit, kind)
    try:
        text = io.TextIOWrapper(io.BytesIO(content), json.detect_encoding(content)).read()
        if "\0" not in text:
            return text
        line = text.count("\n", 0, text.index("\0")) + 1
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
    raise InputError(f"{path} is not UTF-8 text, from line {line}. If it is {kind}, save it as UTF-8.")


def read_record(path: Path, shape: type[T]) -> T:
    """Read a JSON object and parse it into the class `shape`."""
    return _checked(read_bytes(path, limits.RECORD_BYTES, "a run's record"), shape, path)


class Line(NamedTuple, Generic[T]):
    start: int
    content: bytes
    data: T


def read_lines(path: Path, shape: type[T], start: int = 0) -> Iterator[Line[T]]:
    """Read JSON lines from byte `start` on. An incomplete last line is skipped."""
    with opened(path) as file:
        file.seek(start)
        for line in iter(partial(file.readline, limits.RECORD_BYTES), b""):
            if len(line) == limits.RECORD_BYTES:
                raise InputError(f"{path} is damaged: a line is over {limits.RECORD_BYTES // limits.MB} MB.")
            if not line.endswith(b"\n"):
                return
            if line.strip():
                yield Line(start, line, _checked(line, shape, path))
            start += len(line)


def _checked(content: bytes, shape: type[T], path: Path) -> T:
    try:
        data = json.loads(content)
        if not isinstance(data, dict):
            raise ValueError("it should hold a JSON object")
        return parse(shape, data)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged: {str(error).rstrip('.')}.") from None
