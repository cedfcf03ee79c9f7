"""Helpers for commands: an argument parser, argument types and JSON output."""

import argparse
import json
import math
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from mlrl.core.errors import InputError
from mlrl.utils.files import user_path


class Parser(argparse.ArgumentParser):
    """Raises `InputError` for a bad argument instead of exiting."""

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See `{self.prog} --help`.")


def count(text: str) -> int:
    """The `type` of an argument that is a whole number above zero."""
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number above 0")
    return int(text)


def count_or_zero(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number of 0 or more")
    return int(text)


def non_negative(text: str) -> float:
    with suppress(ValueError):
        if 0 <= float(text) < math.inf:
            return float(text)
    raise argparse.ArgumentTypeError(f"'{text}' is not a finite number of 0 or more")


def output_file(text: str) -> Path:
    """The `type` of an argument that names a file to write."""
    if problem := _unwritable(path := user_path(text), folder=False):
        raise argparse.ArgumentTypeError(problem)
    return path


def require_writable(path: Path, flag: str, *, folder: bool = False) -> None:
    """Reject an unwritable output path before the work starts. Missing folders are allowed."""
    if problem := _unwritable(path, folder):
        raise InputError(f"{problem}.", key=flag)


def _unwritable(path: Path, folder: bool) -> str | None:
    if not folder and path.is_dir():
        return f"{path} is a folder, not a file"
    places = (path, *path.parents) if folder else path.parents
    nearest = next((place for place in places if os.path.lexists(place)), None)
    if nearest is None:
        return f"{path} cannot be written, since there is no {path.anchor}"
    if not nearest.is_dir():
        return f"{path} cannot be written, since {nearest} is a file, not a folder"
    if not os.access(nearest, os.W_OK):
        return f"{path} cannot be written, since the folder {nearest} is read-only"
    return None


def print_json(data: Any) -> None:
    json.dump(data, sys.stdout, indent=2)
    print()
