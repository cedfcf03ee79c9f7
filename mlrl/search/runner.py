"""Runs jobs on a pool of workers, reports their progress, and retries a job whose worker dies."""

import logging
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from importlib.util import find_spec
from statistics import fmean
from typing import Any, Literal, Protocol

from mlrl.core.errors import InputError, MlrlError, StorageError
from mlrl.runs import provenance
from mlrl.runs.records import Provenance, RunSummary, total_cut_note
from mlrl.search.group import RunGroup
from mlrl.search.workers.messages import INTERRUPTED, Job, JobResult, ProgressReport, WorkerPool
from mlrl.search.workers.processes import ProcessPool
from mlrl.training.settings import RunSettings
from mlrl.utils.clock import keep_awake
from mlrl.utils.files import remove
from mlrl.utils.shell import extra_hint
from mlrl.utils.signals import deferred_interrupts

log = logging.getLogger("mlrl")

_MAX_ATTEMPTS = 2
_POLL_SECONDS = 0.25
_WARMUP_SECONDS = 10
"""How long a run trains before its speed is used to estimate the time left."""


@dataclass(frozen=True)
class RunProgress:
    name: str
    parameters: Mapping[str, Any]
    state: Literal["running", "complete", "pruned", "failed", "stopped"] = "running"
    fraction: float = 0
    """The fraction of its steps or minutes that the run has used."""
    value: float | None = None
    """The latest score, or the objective value once the run is complete."""
    cut_note: str = ""
    """Says how many of the episodes behind the value were cut short, if any were."""
    note: str = ""


class ProgressDisplay(Protocol):
    """Receives the progress of a multirun or sweep."""

    def start_stage(self, title: str, done: int, total: int | None) -> None:
        """A search, confirmation or multirun starts. `done` counts the runs from before a resume."""

    def update(self, row: RunProgress) -> None:
        """A run started, made progress or ended."""

    def set_time_left(self, seconds: float) -> None:
        """The estimate of the total remaining time changed."""


class JobSource(ABC):
    """Supplies jobs to a `JobRunner`, and receives their progress and results."""

    @abstractmethod
    def exhausted(self) -> bool:
        """Whether no more jobs should start."""

    @abstractmethod
    def next_job(self) -> tuple[Job, RunProgress] | None:
        """Return None if no job should start now. The runner stops if none is running either."""

    def on_report(self, report: ProgressReport) -> str | None:
        """Return a reason to stop the run, or None to let it continue."""
        return None

    def on_failed_resume(self, job: Job, result: JobResult) -> None:
        """A run from an earlier command could not continue. Stop, before its failure is recorded for good."""
        raise MlrlError(
            f"{job.name} could not resume: {result.error}\n"
            f"Fix the cause and resume again, or delete {job.folder.path} to train that run from the start."
        )

    @abstractmethod
    def on_result(self, job: Job, progress: RunProgress, result: JobResult) -> RunProgress:
        """Record a job that has ended and written its summary, and return what to display for it."""

    @abstractmethod
    def seconds_left(self, run_seconds: float) -> float:
        """Estimate the remaining time, given that a full run takes `run_seconds`."""


@contextmanager
def connect_cluster(run: RunSettings) -> Iterator[WorkerPool | None]:
    """Connect to `run.scheduler` if it is set. Call this first, so that a bad address leaves no folder."""
    if not run.scheduler:
        yield None
        return
    if find_spec("distributed") is None:
        raise InputError(f"needs Dask. {extra_hint('dask')}", key="run.scheduler")
    from mlrl.search.workers.cluster import ClusterPool

    with closing(ClusterPool(run.scheduler)) as pool:
        yield pool


class JobRunner:
    def __init__(self, group: RunGroup, cluster: WorkerPool | None, display: ProgressDisplay) -> None:
        self.group, self.display = group, display
        self.pool: WorkerPool = cluster or ProcessPool(group.run.workers, group.folder.logs)
        self._running: dict[str, tuple[Job, RunProgress]] = {}
        self._retries: list[tuple[Job, RunProgress]] = []
        self._attempts: Counter[str] = Counter()
        self._asked_to_stop: set[str] = set()
        self._complete_run_seconds: list[float] = []

    def rounds_left(self, waiting: int) -> float:
        """The time to finish the running jobs and `waiting` more, in units of one full run."""
        remaining = [1 - progress.fraction for _, progress in self._running.values()]
        return max((waiting + sum(remaining)) / self.pool.size, *remaining, min(waiting, 1))

    def run(self, source: JobSource) -> None:
        """Run all of a source's jobs. On Ctrl-C, let the runs save and then raise `KeyboardInterrupt`."""
        with keep_awake(), deferred_interrupts(self._interrupt):
            while self._submit_jobs(source):
                if self.group.interrupted:
                    self.pool.interrupt()
                message = self.pool.receive(_POLL_SECONDS)
                if isinstance(message, ProgressReport):
                    self._on_report(source, message)
                elif isinstance(message, JobResult):
                    self._on_result(source, message)
        if self.group.interrupted:
            raise KeyboardInterrupt

    def _interrupt(self) -> None:
        self.group.interrupted = True

    def _submit_jobs(self, source: JobSource) -> bool:
        """Give every free worker a job, and return whether there is anything left to wait for."""
        group = self.group
        while self.pool.free and not group.interrupted:
            entry = self._retries.pop() if self._retries else source.next_job()
            if entry is None or group.interrupted:  # The first job of a build takes seconds to make.
                return bool(self._running)
            job, progress = self._running[entry[0].name] = entry
            self._attempts[job.name] += 1
            self.pool.submit(job)
            group.uploader.follow(job.folder.path, group.folder.path)
            self.display.update(progress)
        return bool(self._running) or not (group.interrupted or (source.exhausted() and not self._retries))

    def _on_report(self, source: JobSource, report: ProgressReport) -> None:
        stop_reason = INTERRUPTED if self.group.interrupted else source.on_report(report)
        self.pool.answer(report.name, stop_reason)
        if stop_reason:
            self._asked_to_stop.add(report.name)
        job, progress = self._running[report.name]
        progress = replace(progress, fraction=report.fraction)
        if report.score is not None:
            progress = replace(progress, value=report.score, cut_note=report.cut_note)
        self._running[job.name] = job, progress
        self.display.update(progress)
        if not self._complete_run_seconds and report.fraction and report.seconds > _WARMUP_SECONDS:
            self.display.set_time_left(source.seconds_left(report.seconds / report.fraction))

    def _on_result(self, source: JobSource, result: JobResult) -> None:
        job, progress = self._running.pop(result.name)
        if result.storage_failed:
            remove(job.folder.summary_path)  # The run is not at fault, so a resume should continue it.
            raise StorageError(f"{result.error} Then add run.resume=true to continue.")
        summary = job.folder.summary()
        asked_to_stop = job.name in self._asked_to_stop
        self._asked_to_stop.discard(job.name)
        if summary and summary.status == "finished":
            result = JobResult(job.name, result.seconds or summary.seconds)
        elif self.group.interrupted and (result.worker_died or not result.error):
            self.display.update(replace(progress, state="stopped", note="saved for a resume"))
            return
        elif result.worker_died or not (result.error or asked_to_stop):
            result = replace(result, error=result.error or "the worker was interrupted")
            if self._attempts[job.name] < _MAX_ATTEMPTS:
                log.warning(f"{job.name}: {result.error}. Resuming the run from its last checkpoint.")
                self._retries.append((job, progress))
                return
        if result.resume_failed and self._attempts[job.name] == 1:
            source.on_failed_resume(job, result)
        elif result.error:
            _record_failure(job, result.error)
        elif summary and (behavior := summary.behavior(job.behavior)) and behavior.score is not None:
            progress = replace(progress, cut_note=total_cut_note([behavior]))
        try:
            progress = source.on_result(job, progress, result)
        finally:
            self.group.uploader.finish(job.folder.path, self.group.folder.path)
        self.display.update(progress)
        if progress.state == "complete":
            self._complete_run_seconds.append(result.seconds)
        if self._complete_run_seconds:
            self.display.set_time_left(source.seconds_left(fmean(self._complete_run_seconds)))


def _record_failure(job: Job, error: str) -> None:
    """Write the files that a failed run did not get to write itself."""
    folder = job.folder
    if not folder.exists():
        folder.write_info()
    if not folder.info().command:
        provenance.record(folder, Provenance(**job.provenance))
    if not folder.config_path.exists():
        folder.write_config(job.config)
    if folder.status() != "failed":
        folder.write_summary(RunSummary(status="failed", stop_reason="error", error=error, behaviors={}))
