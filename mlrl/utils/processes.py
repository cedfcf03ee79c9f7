"""Starts mlrl's modules as subprocesses, and counts the available cores."""

import json
import os
import subprocess
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import IO, Any, BinaryIO

import psutil


def start_module(
    module: str, errors: IO[bytes] | int, environment: Mapping[str, str]
) -> subprocess.Popen[bytes]:
    """Run `python -m module` with this process's imports, and pipes for its input and output."""
    return subprocess.Popen(
        [sys.executable, "-P", "-m", module],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=errors,
        env={**environment, "PYTHONPATH": os.pathsep.join(sys.path)},
        # A group of its own keeps the terminal's Ctrl-C away, on POSIX and on Windows.
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
    )


def send_json(process: subprocess.Popen[bytes], message: Any) -> None:
    """Write one line to its input. Nothing happens if that is closed, or if the process has died."""
    assert process.stdin
    line = json.dumps(message).encode() + b"\n"
    with suppress(OSError, ValueError):
        process.stdin.write(line)
        process.stdin.flush()


def close_inputs(processes: Iterable[subprocess.Popen[bytes]]) -> None:
    for process in processes:
        assert process.stdin
        with suppress(OSError):
            process.stdin.close()


def take_input() -> BinaryIO:
    """Move standard input to a private descriptor, for a thread to wait on.

    On Windows, loading a library such as NumPy's inspects standard input, and hangs while a read of it waits.
    """
    private = os.fdopen(os.dup(0), "rb")
    with open(os.devnull, "rb") as nothing:  # noqa: PTH123
        os.dup2(nothing.fileno(), 0)
    return private


def cores() -> int:
    """The physical cores that this process may use. OMP_NUM_THREADS, which a worker is given, lowers it."""
    limits = [psutil.cpu_count(logical=False) or 1]
    if hasattr(os, "sched_getaffinity"):
        limits.append(len(os.sched_getaffinity(0)))
    if (asked := os.environ.get("OMP_NUM_THREADS", "")).isdecimal():
        limits.append(max(int(asked), 1))
    return min(limits)
