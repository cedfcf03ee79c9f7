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
from mlrl.utils.processes import close_inputs, cores, send_json, start_module

_CLOSE_SECONDS = 5
_THREAD_LIMITS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


class _WorkerProcess:
    def __init__(self, log: Path, threads: int, inbox: SimpleQueue[tuple["_WorkerProcess", Any]]) -> None:
        self.job: str | None = None
        self._log = log
        log.parent.mkdir(parents=True, exist_ok=True)
        with log.open("ab") as output:
            limits = dict.fromkeys(_THREAD_LIMITS, str(threads))
            self.process = start_module("mlrl.search.workers.worker", output, os.environ | limits)
        threading.Thread(target=self._read, args=(inbox,), name="mlrl-worker", daemon=True).start()

    def wait(self) -> str:
        """Wait for the process to exit, kill it if it does not, and describe how it ended."""
        close_inputs([self.process])
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(_CLOSE_SECONDS)
        self.process.kill()
        status = self.process.wait()
        how = f"was killed by signal {-status}" if status < 0 else f"ended with status {status}"
        return f"the worker {how}; its output is in {self._log}"

    def _read(self, inbox: SimpleQueue[tuple["_WorkerProcess", Any]]) -> None:
        assert self.process.stdout is not None
        with self.process.stdout as lines:
            for line in lines:
                if line.startswith(b'{"kind"') and line.endswith(b"\n"):  # Skip what imports print.
                    inbox.put((self, decode(json.loads(line))))
        inbox.put((self, None))


class ProcessPool:
    def __init__(self, size: int, logs: Path) -> None:
        self.size = size
        self._logs = logs
        self._workers: dict[int, _WorkerProcess] = {}
        self._inbox: SimpleQueue[tuple[_WorkerProcess, Any]] = SimpleQueue()

    @property
    def free(self) -> bool:
        return sum(each.job is not None for each in self._workers.values()) < self.size

    def submit(self, job: Job) -> None:
        worker = next((each for each in self._workers.values() if each.job is None), None) or self._start()
        worker.job = job.name
        send_json(worker.process, encode(job))

    def receive(self, timeout: float) -> ProgressReport | JobResult | None:
        try:
            worker, message = self._inbox.get(timeout=timeout)
        except Empty:
            return None
        if message is None:
            self._workers = {slot: each for slot, each in self._workers.items() if each is not worker}
            exit_reason = worker.wait()
            return JobResult(worker.job, error=exit_reason, worker_died=True) if worker.job else None
        if isinstance(message, JobResult):
            worker.job = None
        return message

    def answer(self, name: str, stop_reason: str | None) -> None:
        send_json(next(each.process for each in self._workers.values() if each.job == name), stop_reason)

    def interrupt(self) -> None:
        close_inputs(each.process for each in self._workers.values())

    def close(self) -> None:
        self.interrupt()
        for worker in self._workers.values():
            worker.wait()

    def _start(self) -> _WorkerProcess:
        slot = min(set(range(self.size)) - self._workers.keys())
        log = self._logs / f"worker-{slot}.log"
        self._workers[slot] = _WorkerProcess(log, max(cores() // self.size, 1), self._inbox)
        return self._workers[slot]
