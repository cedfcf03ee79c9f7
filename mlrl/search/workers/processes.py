"""A pool of worker processes on this machine. Each is reused, and replaced if it dies."""

import json
import os
import subprocess
import threading
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from mlrl.search.workers.messages import Job, JobResult, ProgressReport, decode, encode
from mlrl.utils.processes import cores, start_module

_CLOSE_SECONDS = 5
_THREAD_LIMITS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


class _WorkerProcess:
    def __init__(self, log: Path, threads: int, inbox: SimpleQueue[tuple["_WorkerProcess", Any]]) -> None:
        self.job: str | None = None
        self._log = log
        log.parent.mkdir(parents=True, exist_ok=True)
        with log.open("ab") as output:
            limits = dict.fromkeys(_THREAD_LIMITS, str(threads))
            self._process = start_module("mlrl.search.workers.worker", output, os.environ | limits)
        threading.Thread(target=self._read, args=(inbox,), name="mlrl-worker", daemon=True).start()

    def send(self, message: Any) -> None:
        assert self._process.stdin is not None
        with suppress(OSError, ValueError):  # The input is closed, or `_read` will report that it died.
            self._process.stdin.write(json.dumps(message).encode() + b"\n")
            self._process.stdin.flush()

    def close_input(self) -> None:
        assert self._process.stdin is not None
        with suppress(OSError):
            self._process.stdin.close()

    def wait(self) -> str:
        """Wait for the process to exit, kill it if it does not, and describe how it ended."""
        self.close_input()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_CLOSE_SECONDS)
        self._process.kill()
        status = self._process.wait()
        how = f"was killed by signal {-status}" if status < 0 else f"ended with status {status}"
        return f"the worker {how}; its output is in {self._log}"

    def _read(self, inbox: SimpleQueue[tuple["_WorkerProcess", Any]]) -> None:
        assert self._process.stdout is not None
        with self._process.stdout as lines:
            for line in lines:
                if line.startswith(b'{"kind"') and line.endswith(b"\n"):  # Skip what imports print.
                    inbox.put((self, decode(json.loads(line))))
        inbox.put((self, None))


class ProcessPool:
    def __init__(self, size: int, logs: Path) -> None:
        self.size = size
        self._logs = logs
        self._processes: dict[int, _WorkerProcess] = {}
        self._inbox: SimpleQueue[tuple[_WorkerProcess, Any]] = SimpleQueue()

    @property
    def free(self) -> bool:
        return sum(each.job is not None for each in self._processes.values()) < self.size

    def submit(self, job: Job) -> None:
        process = next((each for each in self._processes.values() if each.job is None), None) or self._start()
        process.job = job.name
        process.send(encode(job))

    def receive(self, timeout: float) -> ProgressReport | JobResult | None:
        try:
            process, message = self._inbox.get(timeout=timeout)
        except Empty:
            return None
        if message is None:
            self._processes = {slot: each for slot, each in self._processes.items() if each is not process}
            exit_reason = process.wait()
            return JobResult(process.job, error=exit_reason, worker_died=True) if process.job else None
        if isinstance(message, JobResult):
            process.job = None
        return message

    def answer(self, name: str, stop_reason: str | None) -> None:
        next(each for each in self._processes.values() if each.job == name).send(stop_reason)

    def interrupt(self) -> None:
        for process in self._processes.values():
            process.close_input()

    def close(self) -> None:
        self.interrupt()
        for process in self._processes.values():
            process.wait()

    def _start(self) -> _WorkerProcess:
        slot = min(set(range(self.size)) - self._processes.keys())
        log = self._logs / f"worker-{slot}.log"
        self._processes[slot] = _WorkerProcess(log, max(cores() // self.size, 1), self._inbox)
        return self._processes[slot]
