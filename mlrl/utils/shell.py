"""Command lines: the one that is running, and those for the user to paste into a shell."""

import os
import shlex
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

_command: ContextVar[Sequence[str]] = ContextVar("command")


@contextmanager
def running_command(words: Sequence[str]) -> Iterator[None]:
    """Name the command for the runs that start inside the block."""
    token = _command.set(words)
    try:
        yield
    finally:
        _command.reset(token)


def current_command() -> list[str]:
    """The mlrl command that is running, or else the Python program. It may hold secrets."""
    return list(_command.get(["python", *sys.argv]))


def command_line(*words: str) -> str:
    """Quoted for this system's shell."""
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
