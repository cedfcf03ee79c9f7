"""Keeps a pool of workers busy: a freed worker takes the next job at once, and a dead one loses no job."""

import logging
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from importlib.util import find_spec

from mlrl.core.errors import InputError, StorageError
from mlrl.runs.records import RunSummary
from mlrl.search.group import Parent
from mlrl.search.progress import ProgressDisplay, RunProgress
from mlrl.search.workers.messages import INTERRUPTED, Done, Job, Pool, Report
from mlrl.search.workers.processes import ProcessPool
from mlrl.training.settings import RunSettings
from mlrl.utils.extras import extra_hint
from mlrl.utils.files import remove
from mlrl.utils.keep_awake import keep_awake
from mlrl.utils.signals import deferred_interrupts

log = logging.getLogger("mlrl")

_ATTEMPTS = 2
"""A job whose worker dies this often is recorded as failed."""
_POLL_SECONDS = 0.25
_SETTLED_SECONDS = 10
"""How long a run trains before its pace is trusted."""


class Schedule(ABC):
    """Says which jobs to run, and hears how they go."""

    @abstractmethod
    def next_job(self) -> tuple[Job, RunProgress] | None:
        """None if no job should start now. With none running either, the schedule is over."""

    def heard(self, report: Report) -> str | None:
        """A reason to stop the run, or None."""
        return None

    @abstractmethod
    def ended(self, job: Job, row: RunProgress, done: Done) -> RunProgress:
        """The job's folder holds its summary. Returns how to show it."""

    @abstractmethod
    def seconds_left(self, run_seconds: float) -> float:
        """How long the rest should take, if a full run takes `run_seconds`."""

    def over(self) -> bool:
        """Whether it is known, even with no worker to ask for a job, that none will come."""
        return False


@contextmanager
def open_pool(run: RunSettings) -> Iterator[Pool | None]:
    """Connect to the cluster, if there is one, before any folder is made."""
    if not run.scheduler:
        yield None
        return
    if find_spec("distributed") is None:
        raise InputError(f"run.scheduler needs Dask. {extra_hint('dask')}")
    from mlrl.search.workers.cluster import ClusterPool

    with closing(ClusterPool(run.scheduler)) as pool:
        yield pool


class Crew:
    def __init__(self, parent: Parent, cluster: Pool | None, watcher: ProgressDisplay) -> None:
        self.parent, self.watcher = parent, watcher
        self.pool: Pool = cluster or ProcessPool(parent.run.workers, parent.folder.logs)
        self.running: dict[str, tuple[Job, RunProgress]] = {}
        self._interrupted = False
        self._stopped: set[str] = set()
        self._attempts: Counter[str] = Counter()
        self._again: list[tuple[Job, RunProgress]] = []
        self._full_runs, self._full_seconds = 0, 0.0

    def rounds(self, waiting: float) -> float:
        """How many full runs' time it takes to end the running jobs and `waiting` more."""
        rests = [1 - row.fraction for _, row in self.running.values()]
        return max((waiting + sum(rests)) / self.pool.size, *rests, min(waiting, 1))

    @property
    def busy(self) -> int:
        """The jobs that have begun and not ended."""
        return len(self.running) + len(self._again)

    def work(self, schedule: Schedule) -> None:
        """Run a schedule to its end. After Ctrl-C the runs save, and then `KeyboardInterrupt` is raised."""
        with keep_awake(), deferred_interrupts(self._interrupt):
            while self._fill(schedule):
                if self._interrupted:
                    self.pool.interrupt()
                message = self.pool.receive(_POLL_SECONDS)
                if isinstance(message, Report):
                    self._hear(schedule, message)
                elif isinstance(message, Done):
                    self._end(schedule, message)
        if self._interrupted:
            raise KeyboardInterrupt

    def _interrupt(self) -> None:
        self._interrupted = True

    def _fill(self, schedule: Schedule) -> bool:
        """Give every free worker a job. False when there is nothing to wait for."""
        while self.pool.free and not self._interrupted:
            entry = self._again.pop() if self._again else schedule.next_job()
            if entry is None:
                return bool(self.running)
            job, row = self.running[entry[0].name] = entry
            self._attempts[job.name] += 1
            self.pool.submit(job)
            self.parent.uploader.follow(job.folder.path, self.parent.folder.path)
            self.watcher.update(row)
        return bool(self.running) or not (self._interrupted or (schedule.over() and not self._again))

    def _hear(self, schedule: Schedule, report: Report) -> None:
        stop = INTERRUPTED if self._interrupted else schedule.heard(report)
        self.pool.answer(report.name, stop)
        if stop:
            self._stopped.add(report.name)
        job, row = self.running[report.name]
        share = min(report.step / max(report.max_steps, 1), 1)
        row = replace(row, fraction=share, value=row.value if report.score is None else report.score)
        self.running[job.name] = job, row
        self.watcher.update(row)
        if not self._full_runs and share and report.seconds > _SETTLED_SECONDS:
            self.watcher.set_time_left(schedule.seconds_left(report.seconds / share))

    def _end(self, schedule: Schedule, done: Done) -> None:
        job, row = self.running.pop(done.name)
        if done.storage:
            remove(job.folder.summary_path)  # It has not failed, and a resume goes on with it.
            raise StorageError(f"{done.error} Then add run.resume=true to go on.")
        summary = job.folder.summary()
        asked = job.name in self._stopped
        self._stopped.discard(job.name)
        if summary and summary.status == "finished":
            done = Done(done.name, done.seconds or summary.seconds)
        elif self._interrupted and (done.died or not done.error):
            self.watcher.update(replace(row, state="stopped", note="saved for a resume"))
            return
        elif done.died or not (done.error or asked):
            done = replace(done, error=done.error or "the worker was told to stop")
            if self._attempts[job.name] < _ATTEMPTS:
                log.warning(f"{job.name}: {done.error}. It goes on from its last checkpoint.")
                self._again.append((job, row))
                return
        if done.error:
            _record_failure(job, done.error)
        del self._attempts[job.name]
        self.parent.uploader.finish(job.folder.path, self.parent.folder.path)
        row = schedule.ended(job, row, done)
        self.watcher.update(row)
        if row.state == "complete":
            self._full_runs += 1
            self._full_seconds += done.seconds
        if self._full_runs:
            self.watcher.set_time_left(schedule.seconds_left(self._full_seconds / self._full_runs))


def _record_failure(job: Job, error: str) -> None:
    """In the run's place, if it could not."""
    folder = job.folder
    if not folder.exists():
        folder.write_info()
    if not folder.config_path.exists():
        folder.write_config(job.config)
    if folder.status() != "failed":
        folder.write_summary(RunSummary(status="failed", stop_reason="error", error=error, behaviors={}))
