"""Commands to kill, for kills.py: quick to start, and telling what each of their processes is doing.

Importing torch or MLflow takes seconds, so a command, its workers and its uploader are forked from a process
that has imported them. They then run mlrl's own code over the same pipes. Players start in the usual way.
"""

import ctypes
import json
import os
import runpy
import select
import signal
import subprocess
import sys
import time
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import wraps
from pathlib import Path
from pkgutil import resolve_name
from typing import IO, Any, NamedTuple

import psutil

from mlrl.cli.main import main

PHASES = {
    "mlrl.training.run:Run.__init__": "starting",
    "mlrl.envs.unity.transport.process:PlayerProcess.__init__": "launching a player",
    "mlrl.training.loop:TrainingLoop.train": "collecting",
    "mlrl.training.behavior:BehaviorTrainer.learn": "updating",
    "mlrl.training.loop:TrainingLoop.start_evaluation": "evaluating",
    "mlrl.training.run:Run.checkpoint": "checkpointing",
    "mlrl.training.results:ModelExporter.export": "exporting",
    "mlrl.tracking.store:_create": "creating the store",
    "mlrl.tracking.mirror:Mirror._send": "uploading",
    "mlrl.search.runner:JobRunner.run": "driving workers",
    "mlrl.search.sweep.storage:_JournalBackend.append_logs": "writing the study",
    "mlrl.search.sweep.driver:write_results": "writing the report",
}
ELSEWHERE = "elsewhere"
_PR_SET_CHILD_SUBREAPER = 36
_reading, _writing = os.pipe()
_phases = [ELSEWHERE]


class News(NamedTuple):
    pid: int
    time: float
    phase: str
    saved: str | None = None
    """A checkpoint that has just been written."""


def prepare() -> None:
    """Make mlrl report its phases and fork its helpers, and make every orphan this process's child."""
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1)
    for function, phase in PHASES.items():
        _replace(function, _in_phase(resolve_name(function), phase))
    add = resolve_name(adding := "mlrl.training.checkpoints.io:Checkpoints.add")
    _replace(adding, lambda *arguments: _tell(add(*arguments)))
    for module in ("mlrl.search.workers.processes", "mlrl.tracking.uploader"):
        _replace(f"{module}:start_module", _start_module)


class Forked:
    """As much of `subprocess.Popen` as mlrl uses."""

    def __init__(self, work: Callable[[], Any], errors: IO[bytes] | int) -> None:
        (child_input, own_input), (own_output, child_output) = os.pipe(), os.pipe()
        sys.stdout.flush()
        self.pid, self.returncode = os.fork(), None
        if not self.pid:
            log = os.open(os.devnull, os.O_WRONLY) if isinstance(errors, int) else errors.fileno()
            _be_child(work, [child_input, child_output, log])
        os.close(child_input)
        os.close(child_output)
        self.stdin, self.stdout = os.fdopen(own_input, "wb"), os.fdopen(own_output, "rb")

    def wait(self, timeout: float | None = None) -> int:
        if self.returncode is None:
            try:
                self.returncode = int(psutil.Process(self.pid).wait(timeout))
            except psutil.TimeoutExpired:
                raise subprocess.TimeoutExpired(str(self.pid), timeout or 0) from None
        return self.returncode

    def kill(self) -> None:
        if self.returncode is None:
            os.kill(self.pid, signal.SIGKILL)


def start(words: Sequence[str], folder: Path) -> Forked:
    """`mlrl WORDS` in `folder`, with its output in output.log there."""

    def work() -> int:
        os.chdir(folder)
        os.dup2(2, 1)
        return main(words)

    with (folder / "output.log").open("ab") as log:
        return Forked(work, log)


def news(command: Forked | None = None) -> Iterator[News]:
    """What has been reported, and with a command, what is reported for as long as it runs."""
    ended = [os.pidfd_open(command.pid)] if command else []
    try:
        while _reading in select.select([_reading, *ended], [], [], None if ended else 0)[0]:
            size = int.from_bytes(os.read(_reading, 2))
            yield News(*json.loads(os.read(_reading, size)))
    finally:
        for descriptor in ended:
            os.close(descriptor)


def kill_all() -> None:
    """As a power cut would: nobody gets to clean up after anybody else."""
    family = psutil.Process().children(recursive=True)
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for process in family:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)


def left_behind(seconds: float) -> list[str]:
    """Wait for every process of a command that has ended. Those that stay are named and killed."""
    deadline = time.monotonic() + seconds
    while (orphans := psutil.Process().children()) and time.monotonic() < deadline:
        psutil.wait_procs(orphans, 1)
    names = [" ".join(orphan.cmdline()) for orphan in orphans]
    kill_all()
    return names


def _be_child(work: Callable[[], Any], standard: list[int]) -> None:
    status = 1
    try:
        os.setpgid(0, 0)
        for number, descriptor in enumerate(standard):
            os.dup2(descriptor, number)
        os.closerange(3, _writing)
        os.closerange(_writing + 1, 4096)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        _phases[:] = [ELSEWHERE]
        status = work()
        sys.stdout.flush()
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(status)


def _start_module(module: str, errors: IO[bytes] | int, environment: Mapping[str, str]) -> Forked:
    def work() -> int:
        os.environ.update(environment)
        runpy.run_module(module, run_name="__main__")
        return 0

    return Forked(work, errors)


def _in_phase(function: Callable[..., Any], phase: str) -> Callable[..., Any]:
    @wraps(function)
    def reporting(*arguments: Any, **options: Any) -> Any:
        _phases.append(phase)
        _tell()
        try:
            return function(*arguments, **options)
        finally:
            _phases.pop()
            _tell()

    return reporting


def _tell(saved: Path | None = None) -> Path | None:
    message = json.dumps(News(os.getpid(), time.monotonic(), _phases[-1], saved and str(saved.resolve())))
    os.write(_writing, len(message).to_bytes(2) + message.encode())
    return saved


def _replace(name: str, value: Any) -> None:
    module, _, path = name.partition(":")
    owner, _, attribute = path.rpartition(".")
    setattr(resolve_name(f"{module}:{owner}"), attribute, value)
