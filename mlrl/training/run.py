"""One run from start to end: start or resume, train, and save what can be saved whatever happens."""

import logging
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from mlrl.core.errors import (
    EnvironmentClosed,
    InputError,
    MlrlError,
    NonFiniteError,
    NonFiniteStepError,
    StorageError,
)
from mlrl.core.events import SCORE, Checkpointed, Ended, Listener, Started, Stop
from mlrl.core.settings import as_data
from mlrl.runs.folder import RunFolder
from mlrl.runs.records import RunSummary
from mlrl.training import run_setup
from mlrl.training.diagnosis.monitor import not_finite
from mlrl.training.hardware import require_device
from mlrl.training.loop import TrainingLoop
from mlrl.training.reporter import Reporter
from mlrl.training.results import ModelExporter
from mlrl.training.run_writer import RunWriter
from mlrl.training.settings import TrainingSettings
from mlrl.training.state import TrainingState
from mlrl.utils.clock import keep_awake
from mlrl.utils.files import write_text
from mlrl.utils.redaction import redact_text
from mlrl.utils.signals import deferred_interrupts

log = logging.getLogger("mlrl")
INTERRUPTED = Stop("interrupted", "interrupted")
GAME_CLOSED = Stop("game_closed", "interrupted")
FAILED = Stop("error", "failed")


class _EvaluationInterrupted(Exception):
    """An interrupt does not wait for an evaluation's episodes."""


def train(settings: TrainingSettings, listeners: Sequence[Listener] = ()) -> Ended:
    """Train to the end. A failure is raised after everything valid has been saved."""
    with keep_awake(), Run(settings, listeners) as run, deferred_interrupts(run.interrupt):
        stop = INTERRUPTED
        with run.handling_errors():
            stop = run.train()
        return run.finish(stop)


class Run:
    """A context manager that owns a run's folder and its game. Call `train`, then `finish`."""

    def __init__(self, settings: TrainingSettings, listeners: Sequence[Listener] = ()) -> None:
        if settings.run.resume:  # First, since nothing else matters about a run that does not exist.
            run_setup.require_available(settings.run)
        settings.check()
        require_device(settings.device)
        self.settings = settings = run_setup.with_run_id(settings)
        run_setup.require_available(settings.run)
        self.folder = RunFolder(settings.run.path)
        self._aborted: Stop | None = None
        """What broke off a step or an evaluation."""
        with ExitStack() as resources:
            self.writer = writer = RunWriter(settings, resources)
            checkpoint, logs = writer.load_checkpoint(), self.folder.path / settings.run.game_logs
            self.state = TrainingState(settings, logs, checkpoint, self._on_evaluation_frame)
            writer.start()
            self.state.start()
            resources.callback(self.state.close)
            if checkpoint:
                run_setup.log_changes(checkpoint, settings)
            listeners = [*(each.build() for each in settings.listener.values()), *listeners]
            self.reporter = Reporter(self.state, writer.output, list(map(writer.backlog.listener, listeners)))
            self.loop = TrainingLoop(self.state, self.reporter, self.checkpoint)
            self._exporter = ModelExporter(self.state, writer.output, writer.earlier_summary)
            with self.handling_errors():
                self._report_start()
            self._resources = resources.pop_all()

    def __enter__(self) -> "Run":
        return self

    def __exit__(self, *exception: object) -> None:
        self._resources.close()

    def interrupt(self) -> None:
        """Ask the run to save and end. Safe from any thread, and from a signal handler."""
        self.reporter.stop = INTERRUPTED

    def train(self, until: Callable[[], Stop | None] = lambda: None) -> Stop:
        def between_steps() -> Stop | None:
            if self.writer.needs_checkpoint(self.state):
                self.checkpoint()
            return until()

        return self.loop.train(between_steps)

    def checkpoint(self, *, force: bool = False) -> None:
        """Without `force`, a run that has made no progress leaves the folder as it found it."""
        if force or self.writer.may_write(self.state):
            game_is_valid = self._aborted not in (GAME_CLOSED, FAILED)
            if path := self.writer.save(self.state, with_source=game_is_valid):
                self.reporter.emit(Checkpointed(path, self.state.steps))

    @contextmanager
    def handling_errors(self) -> Iterator[None]:
        """An interrupt or a closed game leaves the block for `finish` to record. A failure ends the run."""
        try:
            yield
        except _EvaluationInterrupted:
            self.state.selector.cancel()
            self._aborted = self._aborted or INTERRUPTED
        except EnvironmentClosed as closing:
            log.info(str(closing))
            self._aborted = GAME_CLOSED
            self._salvage_evaluation(wait=False)
        except Exception as error:
            self._aborted = FAILED
            cause = self._save_after_error(error)
            with suppress(StorageError):  # The first error is the one to report.
                self.end(self.summary(FAILED, cause))
            if cause is error:
                raise
            raise cause from None

    def clear_stop(self) -> Stop | None:
        """Forget the requests to stop, so that the loop can run again. Returns what aborted it."""
        aborted, self.reporter.stop = self._aborted, None
        self._aborted = GAME_CLOSED if aborted is GAME_CLOSED else None
        return aborted

    def finish(self, stop: Stop) -> Ended:
        self.finalize(stop)
        return self.end(self.summary(self._aborted or stop))

    def finalize(self, stop: Stop) -> None:
        """Save a checkpoint, then pick, export and score the policies."""
        state, exporter = self.state, self._exporter
        exporter.scores = {}
        state.timer.pause()
        finished = (self._aborted or stop).status == "finished"
        scoring = finished and stop.evaluate
        with self.handling_errors():
            self.reporter.report_progress(now=True)
            # An interrupted run keeps its partial summary, so that its curve resumes as if uninterrupted.
            for trainer in state.trainers.values() if finished else ():
                if trainer.step > trainer.summarized:
                    self.reporter.report_summary(trainer)
            if scoring:
                state.game_monitor.finish()
            self.checkpoint()
            if scoring and state.selector.needs_final_eval(stop.reason):
                self.loop.start_evaluation()
                self.loop.finish_evaluation()
                self.checkpoint()
            elif scoring and state.selector.has_saved_scores:
                state.selector.rescore_saved()
                self.checkpoint()
        with self.handling_errors():
            exporter.export()
            if exporter.policies and ((scoring and not self._aborted) or not state.evaluator.runs_policies):
                exporter.scores = state.selector.final_scores(exporter.policies)
        # A program that only opens a run and closes it has not finished it.
        worked = stop.evaluate or state.frames or self.writer.resumes_unfinished
        if self.writer.pending and finished and worked and not self._aborted:
            with self.handling_errors():
                self.checkpoint(force=True)

    def summary(self, stop: Stop, error: Exception | None = None) -> RunSummary:
        summary = self._exporter.summary(stop)
        if error:
            summary = summary.replace(error=self._redact(str(error) or type(error).__name__))
        if isinstance(error, NonFiniteStepError):
            summary = summary.replace(findings=[*summary.findings, not_finite(self.settings, error)])
        if self.settings.run.resume and isinstance(error, InputError):
            summary = summary.replace(refused=True)
        return summary.replace(unchanged=True) if self.writer.pending else summary

    def end(self, summary: RunSummary) -> Ended:
        """If the folder is still as it was found, only the listeners get the summary."""
        status: Any = summary.status
        ended = Ended(self.folder.path, status, summary.as_dict())
        try:
            if not self.writer.pending:
                self.folder.write_summary(summary)
        finally:
            self.state.close()
            self.reporter.emit(ended)
        return ended

    def _report_start(self) -> None:
        settings = self.settings
        self.reporter.emit(Started(self.folder.path, settings.run.resume))
        need_scores = [
            f"stop.{key}" for key in ("score", "patience") if getattr(settings.stop, key) is not None
        ]
        for name, curriculum in settings.curriculum.items():
            if curriculum.criteria:
                self.reporter.emit(self.state.curriculum.lesson(name))
            if curriculum.criteria and curriculum.lessons[-1].completion_criteria:
                log.warning(f"the last lesson of '{name}' never ends, so its completion_criteria do nothing.")
            if any(criteria.measure == SCORE for criteria in curriculum.criteria):
                need_scores.append(f"the lessons of '{name}'")
        if settings.eval.interval == 0 and need_scores:
            log.warning(f"eval.interval=0 gives no scores for {', '.join(need_scores)}.")

    def _save_after_error(self, error: Exception) -> Exception:
        """Returns the cause to report: weights that are not finite also make observations so."""
        self.state.timer.pause()
        if isinstance(error, StorageError):
            return error  # A partial write would spoil the exact resume from the last checkpoint.
        valid = not self.loop.updating
        # After a failed update, the policy that is being scored is the last valid one.
        self._salvage_evaluation(wait=not valid or isinstance(error, NonFiniteError))
        try:
            if valid:
                self.checkpoint()
        except NonFiniteError as cause:
            error, valid = cause, False
        except (MlrlError, OSError):
            pass  # The first error is the one to report.
        if self.writer.pending:
            return error
        with suppress(MlrlError, OSError):
            if any(self.state.steps.values()):
                self._exporter.export(latest_is_valid=valid)
        with suppress(OSError):
            write_text(
                self.folder.logs / "error.txt", self._redact("".join(traceback.format_exception(error)))
            )
        return error

    def _salvage_evaluation(self, *, wait: bool) -> None:
        """The run is already ending for another reason, which is the one to report."""
        with suppress(Exception):
            self.loop.finish_evaluation(wait=wait)
        self.state.selector.cancel()

    def _redact(self, text: str) -> str:
        return redact_text(text, as_data(self.settings))

    def _on_evaluation_frame(self) -> None:
        if self.reporter.stop is INTERRUPTED:
            raise _EvaluationInterrupted
        self.reporter.report_progress(evaluation_steps=self.state.evaluator.frames)
