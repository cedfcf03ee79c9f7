"""Command lines: the one that is running, and those for the user to paste into a shell."""

import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from importlib import metadata, util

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


def install_command(*requirements: str) -> str:
    """The command names this interpreter, because its environment may not be activated."""
    if util.find_spec("pip") is None:  # uv creates environments without pip.
        return command_line("uv", "pip", "install", "--python", sys.executable, *requirements)
    return command_line(sys.executable, "-m", "pip", "install", *requirements)


def extra_hint(extra: str) -> str:
    """mlrl is on no package index, so the command lists the extra's packages instead of `mlrl[extra]`."""
    declared = (line.partition(";") for line in metadata.requires("mlrl") or ())
    requirements = (requirement for requirement, _, marker in declared if extra in marker)
    # The space makes Windows quote the requirement. Its shells would read a bare > as a redirection.
    return f"Run: {install_command(*(re.sub('(?=[<>])', ' ', each.strip()) for each in requirements))}"
