"""Runs one job inside a worker, locally or on a cluster."""

import traceback
from collections.abc import Callable

from filelock import FileLock

from mlrl import job as training
from mlrl.config.settings import JobSettings
from mlrl.core.errors import MlrlError, StorageError
from mlrl.core.events import Evaluated, Event, Listener, Progressed, Stop, cut_note
from mlrl.core.settings import parse
from mlrl.runs import replacement
from mlrl.runs.records import Provenance
from mlrl.search.workers.messages import INTERRUPTED, Job, JobResult, ProgressReport
from mlrl.training.checkpoints.io import Checkpoints
from mlrl.utils.clock import awake_seconds
from mlrl.utils.redaction import redact_text

SendReport = Callable[[ProgressReport], str | None]
"""Sends a report to the driver, and returns its stop reason or None."""
_REPORT_SECONDS = 1.0


def execute(job: Job, send_report: SendReport, *listeners: Listener) -> JobResult:
    """Train a job from its latest checkpoint, if it has one. A finished job is left as it is."""
    folder = job.folder
    if folder.exists():
        with FileLock(folder.path / ".lock"):
            pass  # The worker of a driver that was killed may still be saving.
    started, resume, summary = awake_seconds(), False, None
    try:
        summary = folder.summary()
        if summary and summary.status == "finished":
            return JobResult(job.name, summary.seconds)
        resume = bool(Checkpoints(folder.checkpoints).paths())
        if not resume:
            replacement.delete_run_files(folder)
            folder.write_info()
        run = job.config["run"] | {"resume": resume, "force": not resume}
        # The driver uploads every run, so that no worker pays for importing MLflow.
        config = job.config | {"run": run, "tracking": {"name": "none"}}
        training.run(
            parse(JobSettings, config),
            [_ProgressReporter(job, send_report), *listeners],
            provenance=Provenance(**job.provenance),
        )
    except StorageError as error:
        return JobResult(job.name, error=str(error), storage_failed=True)
    except Exception as error:  # A run may raise anything, and the other runs must continue.
        traceback.print_exc()
        message = str(error) if isinstance(error, MlrlError) else f"{type(error).__name__}: {error}"
        seconds, unchanged = awake_seconds() - started, resume and folder.summary() == summary
        return JobResult(job.name, seconds, redact_text(message, job.config), resume_failed=unchanged)
    return JobResult(job.name, awake_seconds() - started)


class _ProgressReporter:
    """A listener that reports every evaluation to the driver, and the step count once a second."""

    def __init__(self, job: Job, send_report: SendReport) -> None:
        self._job, self._send_report = job, send_report
        self._max_steps: dict[str, int] = {}
        self._max_seconds: float | None = None
        self._next_report = awake_seconds() + _REPORT_SECONDS
        self._stop: Stop | None = None

    def __call__(self, event: Event) -> Stop | None:
        if self._stop or not isinstance(event, Progressed | Evaluated):
            return None
        if isinstance(event, Progressed):
            self._max_steps[event.behavior], self._max_seconds = event.max_steps, event.max_seconds
        max_steps = self._max_steps.setdefault(event.behavior, self._job.config["trainer"]["max_steps"])
        watched = self._job.behavior if self._job.behavior in self._max_steps else min(self._max_steps)
        score = event.score.mean if isinstance(event, Evaluated) else None
        if event.behavior != watched or (score is None and awake_seconds() < self._next_report):
            return None
        note = cut_note(event.score.cut, event.score.episodes) if isinstance(event, Evaluated) else ""
        name = self._job.name
        report = ProgressReport(name, event.step, max_steps, event.seconds, score, note, self._max_seconds)
        reason = self._send_report(report)
        self._next_report = awake_seconds() + _REPORT_SECONDS
        if reason:
            self._stop = Stop(reason, "interrupted" if reason == INTERRUPTED else "finished", evaluate=False)
        return self._stop
