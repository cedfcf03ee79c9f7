"""Starts mlrl's modules as subprocesses, and counts the available cores and memory."""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, BinaryIO

import psutil


def start_module(
    module: str, errors: IO[bytes] | int | None, environment: Mapping[str, str]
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


def describe_exit(status: int) -> str:
    if status < 0:
        return f"was ended by signal {-status} ({signal.strsignal(-status)})"
    return f"exited with status {status}"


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


def affordable_processes(size: int | None = None) -> int:
    """How many more processes fit in half of the free memory. By default, they have this one's `size`.

    A process that may use only a share of the cores gets the same share of the memory.
    """
    free = psutil.virtual_memory().available
    with suppress(OSError, ValueError):  # A container's limit. The file says `max` if there is none.
        limit, usage = (Path("/sys/fs/cgroup", name).read_text() for name in ("memory.max", "memory.stat"))
        free = min(free, int(limit) - int(usage.partition("anon ")[2].partition("\n")[0]))
    share = cores() / (psutil.cpu_count(logical=False) or 1)
    return max(int(share * free / 2 / (size or psutil.Process().memory_info().rss)), 0)
