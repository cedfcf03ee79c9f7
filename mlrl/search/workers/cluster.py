"""A pool on a Dask cluster. Workers share no disk with the driver, so run folders travel as archives."""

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
from mlrl.search.workers.messages import INTERRUPTED, Done, Job, Report, decode, encode
from mlrl.utils.files import write_bytes

log = logging.getLogger("mlrl")

_CONNECT_SECONDS = 10
_ANSWER_SECONDS = 30
"""A run that hears nothing for this long takes the driver for dead, and stops."""
_CENSUS_SECONDS = 1


@dataclass
class _Placement:
    job: Job
    worker: str
    ticket: str
    """Names this attempt, and the queue for its answers. A lost worker's late messages match no ticket."""
    future: distributed.Future
    answers: Queue


class ClusterPool:
    """One job at a time on each Dask worker. Workers may join and leave at any moment."""

    def __init__(self, address: str) -> None:
        self._address = address
        try:
            self._client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"run.scheduler={address}: no Dask scheduler answers there ({error})") from None
        self._inbox = Queue(f"mlrl-{uuid.uuid4().hex}", self._client)
        self._placements: dict[str, _Placement] = {}
        self._workers = set(self._client.nthreads())
        self._counted = time.monotonic()
        if not self._workers:
            log.info(f"Waiting for a worker. Start one with `dask worker {address} --nthreads 1`.")

    @property
    def size(self) -> int:
        return max(len(self._workers), 1)

    @property
    def free(self) -> bool:
        return bool(self._idle())

    def submit(self, job: Job) -> None:
        worker, ticket = min(self._idle()), f"mlrl-{uuid.uuid4().hex}"
        answers = Queue(ticket, self._client)
        # Dask looks for other tasks inside a list or dict, so the job goes as one opaque object.
        errand = _Errand(job, pack(job.folder.path), self._inbox.name, ticket, mlrl.__version__)
        future = self._client.submit(errand.run, key=ticket, workers=[worker])
        self._placements[job.name] = _Placement(job, worker, ticket, future, answers)

    def receive(self, timeout: float) -> Report | Done | None:
        if self._client.status != "running":
            raise MlrlError(f"the Dask scheduler at {self._address} is gone. Add run.resume=true to go on.")
        if loss := self._find_loss():
            return loss
        try:
            ticket, data, archive = self._inbox.get(timeout=timeout)
        except TimeoutError:
            return None
        placement = next((each for each in self._placements.values() if each.ticket == ticket), None)
        if placement is None:
            return None
        if archive:
            unpack(archive, placement.job.folder.path)
        message = data and decode(data)
        if isinstance(message, Done):
            self._release(placement)
            if placement.job.folder.exists():
                placement.job.folder.write_config(placement.job.config)  # It named the worker's own folder.
        return message

    def answer(self, name: str, stop: str | None) -> None:
        self._placements[name].answers.put(stop or "")

    def interrupt(self) -> None:
        """A remote run hears only answers."""

    def close(self) -> None:
        with suppress(OSError, AttributeError):  # Dask raises either once the scheduler is gone.
            self._inbox.close()
        self._client.close()

    def _idle(self) -> set[str]:
        return self._workers - {each.worker for each in self._placements.values()}

    def _find_loss(self) -> Done | None:
        if time.monotonic() > self._counted + _CENSUS_SECONDS:
            self._workers, self._counted = set(self._client.nthreads()), time.monotonic()
        for name, placement in self._placements.items():
            if placement.future.status == "error":
                error = f"the worker at {placement.worker} failed: {placement.future.exception()}"
            elif placement.worker not in self._workers and not self._inbox.qsize():
                error = f"the worker at {placement.worker} was lost"
            else:
                continue
            self._release(placement)
            return Done(name, error=error, died=True)
        return None

    def _release(self, placement: _Placement) -> None:
        del self._placements[placement.job.name]
        placement.future.release()
        placement.answers.close()


@dataclass(frozen=True)
class _Errand:
    """A job as a Dask worker runs it: in a temporary folder, which is sent home at each checkpoint."""

    job: Job
    archive: bytes
    inbox: str
    ticket: str
    version: str

    def run(self) -> None:
        if self.version != mlrl.__version__:
            raise MlrlError(f"it has mlrl {mlrl.__version__}, and the driver {self.version}")
        client = distributed.get_client()
        inbox, answers = Queue(self.inbox, client), Queue(self.ticket, client)

        def ask(report: Report) -> str | None:
            inbox.put([self.ticket, encode(report), None])
            try:
                return answers.get(timeout=_ANSWER_SECONDS) or None
            except TimeoutError:
                return INTERRUPTED

        def send_checkpoint(event: Event) -> None:
            if isinstance(event, Checkpointed):
                inbox.put([self.ticket, None, pack(job.folder.path)])

        space = distributed.get_worker().local_directory
        with tempfile.TemporaryDirectory(dir=space, ignore_cleanup_errors=True) as root:
            run: dict[str, Any] = self.job.config["run"] | {"root": root}
            job = replace(self.job, config=self.job.config | {"run": run})
            unpack(self.archive, job.folder.path)
            done = execute(job, ask, send_checkpoint)
            inbox.put([self.ticket, encode(done), pack(job.folder.path)])


def pack(folder: Path) -> bytes:
    """A run's files, without its locks. summary.json comes last, so that it never arrives before the rest."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path in sorted(folder.rglob("[!.]*"), key=lambda path: path.name == "summary.json"):
            if path.is_file():
                archive.write(path, path.relative_to(folder))
    return buffer.getvalue()


def unpack(content: bytes, folder: Path) -> None:
    """Write an archive's files, and drop the checkpoints and the summary that it no longer has."""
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
