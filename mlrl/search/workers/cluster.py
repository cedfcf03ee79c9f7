"""A pool on a Dask cluster. Workers share no disk with the driver, so run folders are sent as archives."""

import io
import logging
import tempfile
import time
import uuid
import zipfile
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import distributed
from distributed import Client, Queue

import mlrl
from mlrl.core.errors import InputError, MlrlError
from mlrl.core.events import Checkpointed, Event
from mlrl.search.workers.execution import execute
from mlrl.search.workers.messages import INTERRUPTED, Job, JobResult, ProgressReport, decode, encode
from mlrl.utils.files import write_bytes

log = logging.getLogger("mlrl")

_CONNECT_SECONDS = 10
_ANSWER_SECONDS = 30
"""A run that gets no answer for this long assumes that the driver died, and stops."""
_WORKER_POLL_SECONDS = 1


@dataclass
class _Assignment:
    job: Job
    worker: str
    attempt_id: str
    """Also names the queue of answers. Late messages from a lost worker match no attempt and are dropped."""
    future: distributed.Future
    answers: Queue


class ClusterPool:
    """Runs one job at a time on each Dask worker. Workers may join and leave at any time."""

    def __init__(self, address: str) -> None:
        self._address = address
        try:
            self._client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            problem = f"no Dask scheduler answers there ({error})"
            raise InputError(problem, key="run.scheduler", value=address) from None
        self._inbox = Queue(f"mlrl-{uuid.uuid4().hex}", self._client)
        self._assignments: dict[str, _Assignment] = {}
        self._workers = set(self._client.nthreads())
        self._last_poll = time.monotonic()
        if not self._workers:
            log.info(f"Waiting for a worker. Start one with `dask worker {address} --nthreads 1`.")

    @property
    def size(self) -> int:
        return max(len(self._workers), 1)

    @property
    def free(self) -> bool:
        return bool(self._idle_workers())

    def submit(self, job: Job) -> None:
        worker, attempt_id = min(self._idle_workers()), f"mlrl-{uuid.uuid4().hex}"
        answers = Queue(attempt_id, self._client)
        # Dask looks for other tasks inside a list or dict, so the job goes as one opaque object.
        remote_job = _RemoteJob(job, pack(job.folder.path), self._inbox.name, attempt_id, mlrl.__version__)
        future = self._client.submit(remote_job.run, key=attempt_id, workers=[worker])
        self._assignments[job.name] = _Assignment(job, worker, attempt_id, future, answers)

    def receive(self, timeout: float) -> ProgressReport | JobResult | None:
        if self._client.status != "running":
            raise MlrlError(
                f"the Dask scheduler at {self._address} is gone. Add run.resume=true to continue."
            )
        if lost := self._find_lost_job():
            return lost
        try:
            attempt_id, data, archive = self._inbox.get(timeout=timeout)
        except TimeoutError:
            return None
        assignment = next(
            (each for each in self._assignments.values() if each.attempt_id == attempt_id), None
        )
        if assignment is None:
            return None
        if archive:
            unpack(archive, assignment.job.folder.path)
        message = data and decode(data)
        if isinstance(message, JobResult):
            self._release(assignment)
            if assignment.job.folder.exists():  # The worker's copy of the config names its temporary folder.
                assignment.job.folder.write_config(assignment.job.config)
        return message

    def answer(self, name: str, stop_reason: str | None) -> None:
        self._assignments[name].answers.put(stop_reason or "")

    def interrupt(self) -> None:
        """Do nothing, because a remote run can be stopped only by the answer to its next report."""

    def close(self) -> None:
        with suppress(OSError, AttributeError):  # Dask raises either once the scheduler is gone.
            self._inbox.close()
        self._client.close()

    def _idle_workers(self) -> set[str]:
        return self._workers - {each.worker for each in self._assignments.values()}

    def _find_lost_job(self) -> JobResult | None:
        if time.monotonic() > self._last_poll + _WORKER_POLL_SECONDS:
            self._workers, self._last_poll = set(self._client.nthreads()), time.monotonic()
        for name, assignment in self._assignments.items():
            if assignment.future.status == "error":
                error = f"the worker at {assignment.worker} failed: {assignment.future.exception()}"
            elif assignment.worker not in self._workers and not self._inbox.qsize():
                error = f"the worker at {assignment.worker} was lost"
            else:
                continue
            self._release(assignment)
            return JobResult(name, error=error, worker_died=True)
        return None

    def _release(self, assignment: _Assignment) -> None:
        del self._assignments[assignment.job.name]
        assignment.future.release()
        assignment.answers.close()


@dataclass(frozen=True)
class _RemoteJob:
    """Runs a job on a Dask worker in a temporary folder, which is sent back at each checkpoint."""

    job: Job
    archive: bytes
    inbox: str
    attempt_id: str
    version: str

    def run(self) -> None:
        if self.version != mlrl.__version__:
            raise MlrlError(f"it has mlrl {mlrl.__version__}, and the driver {self.version}")
        client = distributed.get_client()
        inbox, answers = Queue(self.inbox, client), Queue(self.attempt_id, client)

        def send_report(report: ProgressReport) -> str | None:
            inbox.put([self.attempt_id, encode(report), None])
            try:
                return answers.get(timeout=_ANSWER_SECONDS) or None
            except TimeoutError:
                return INTERRUPTED

        def send_checkpoint(event: Event) -> None:
            if isinstance(event, Checkpointed):
                inbox.put([self.attempt_id, None, pack(job.folder.path)])

        scratch = distributed.get_worker().local_directory
        with tempfile.TemporaryDirectory(dir=scratch, ignore_cleanup_errors=True) as root:
            run: dict[str, Any] = self.job.config["run"] | {"root": root}
            job = replace(self.job, config=self.job.config | {"run": run})
            unpack(self.archive, job.folder.path)
            done = execute(job, send_report, send_checkpoint)
            inbox.put([self.attempt_id, encode(done), pack(job.folder.path)])


def pack(folder: Path) -> bytes:
    """Zip a run's files, except its locks. summary.json comes last, so that it is unpacked last."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path in sorted(folder.rglob("[!.]*"), key=lambda path: path.name == "summary.json"):
            if path.is_file():
                archive.write(path, path.relative_to(folder))
    return buffer.getvalue()


def unpack(content: bytes, folder: Path) -> None:
    """Write an archive's files, and delete the checkpoints and the summary that it no longer has."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        files = {folder / name: name for name in archive.namelist()}
        if any(not path.resolve().is_relative_to(folder.resolve()) for path in files):
            raise MlrlError(f"a worker sent a file that lies outside {folder}")
        (folder / "summary.json").unlink(missing_ok=True)
        for path, name in files.items():
            write_bytes(path, archive.read(name))
    for path in folder.glob("checkpoints/*"):
        if path.is_file() and path not in files:
            path.unlink()
