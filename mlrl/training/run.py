"""One run from its first file to its last: start or resume, train, and end well whatever happened."""

import logging
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mlrl.core.errors import EnvironmentClosed, InputError, MlrlError, NonFiniteError, StorageError
from mlrl.core.events import SCORE, Checkpointed, Ended, Listener, Started, Stop
from mlrl.core.settings import as_data
from mlrl.runs import replacement
from mlrl.runs.folder import RunFolder
from mlrl.runs.pending import Backlog, PendingFolder
from mlrl.runs.records import RunSummary
from mlrl.training import run_setup
from mlrl.training.checkpoints.io import Checkpoints
from mlrl.training.hardware import require_device
from mlrl.training.loop import TrainingLoop
from mlrl.training.metrics import Reporter
from mlrl.training.results import ModelExporter
from mlrl.training.settings import TrainingSettings
from mlrl.training.state import Session
from mlrl.utils.files import write_text
from mlrl.utils.keep_awake import keep_awake
from mlrl.utils.redaction import redact_text
from mlrl.utils.signals import deferred_interrupts

log = logging.getLogger("mlrl")
INTERRUPTED = Stop("interrupted", "interrupted")
GAME_CLOSED = Stop("game_closed", "interrupted")
FAILED = Stop("error", "failed")
_FIRST_CHECKPOINT_SECONDS = 30
"""A forced run saves this early, since its curves appear only once it has replaced the old run."""


class _EvaluationAbandoned(Exception):
    """An interrupt does not wait for an evaluation's episodes."""


def train(settings: TrainingSettings, listeners: Sequence[Listener] = ()) -> Ended:
    """Train to the end. A failure is raised, after all that is sound has been saved."""
    with keep_awake(), Run(settings, listeners) as run, deferred_interrupts(run.interrupt):
        stop = INTERRUPTED
        with run.guarded():
            stop = run.train()
        return run.finish(stop)


class Run:
    """A context manager that owns a run's folder and its game. Call `train`, then `finish`.

    Where the folder already holds a run, it is left as it is until this one has something to show: a step if
    it resumes, and a checkpoint of a policy that has been updated if it replaces.
    """

    def __init__(self, settings: TrainingSettings, listeners: Sequence[Listener] = ()) -> None:
        if resume := settings.run.resume:  # First, since nothing else about a run that is not there matters.
            run_setup.require_available(settings.run)
        settings.check()
        require_device(settings.device)
        self.settings = settings = run_setup.with_run_id(settings)
        run_setup.require_available(settings.run)
        self.folder = RunFolder(settings.run.path)
        self._checkpoints = Checkpoints(self.folder.checkpoints)
        self._interrupted = False
        self._cut_short: Stop | None = None
        self._source_is_sound = True
        with ExitStack() as resources:
            resources.enter_context(self.folder.lock())
            resources.callback(replacement.recover, self.folder)
            run_setup.require_available(
                settings.run
            )  # Again, since its last owner may only just have let go.
            checkpoint = run_setup.checkpoint_to_resume(self._checkpoints, settings) if resume else None
            self._resumed_at = {"metrics_bytes": checkpoint["metrics_bytes"]} if checkpoint else None
            self.earlier_summary = _finished_summary(self.folder) if checkpoint else None
            game_logs = self.folder.path / settings.run.game_logs
            self.session = Session(settings, game_logs, self._heed_interrupt, checkpoint)
            self._backlog = Backlog(holding=resume or run_setup.has_results(self.folder))
            if not self.pending:
                replacement.delete_run_files(self.folder)
                run_setup.create_run_folder(self.folder, settings)
            self.session.start()
            resources.callback(self.session.close)
            if checkpoint:
                run_setup.log_changes(checkpoint, settings)
            scratch = Path(resources.enter_context(TemporaryDirectory(ignore_cleanup_errors=True)))
            self._output = PendingFolder(self.folder.path, self._backlog, scratch)
            hearing = [*(each.build() for each in settings.listener.values()), *listeners]
            self.reporter = Reporter(self.session, self._output, list(map(self._backlog.listener, hearing)))
            self.loop = TrainingLoop(self.session, self.reporter, self.checkpoint)
            self._shipment = ModelExporter(self.session, self._output)
            self._counted, self._frames = sum(self.session.steps.values()), 0
            with self.guarded():
                self._announce()
            self._resources = resources.pop_all()

    @property
    def pending(self) -> bool:
        """Whether the folder is still as it was found."""
        return self._backlog.holding

    def __enter__(self) -> "Run":
        return self

    def __exit__(self, *exception: object) -> None:
        self._resources.close()

    def interrupt(self) -> None:
        """Ask the run to save and end. Safe from any thread, and from a signal handler."""
        self._interrupted = True
        self.reporter.stop = INTERRUPTED

    def train(self, until: Callable[[], Stop | None] = lambda: None) -> Stop:
        def between_steps() -> Stop | None:
            if self.pending and self._count_frame() and self._has_progress():
                if self.settings.run.resume:
                    self._take_folder()
                elif self.session.clock.seconds >= _FIRST_CHECKPOINT_SECONDS:
                    self.checkpoint()
            return until()

        return self.loop.train(between_steps)

    def checkpoint(self) -> None:
        if not self.pending or self._has_progress():
            self.commit()

    def commit(self) -> None:
        """Save a checkpoint, even if that replaces or changes a run for no progress."""
        steps = self.session.steps
        state = self.session.state_dict(with_source=self._source_is_sound) if steps else None
        replacing = self.pending and not self.settings.run.resume
        if self.pending:
            self._take_folder()
        if state:
            state["metrics_bytes"] = self.folder.flush_metrics()
            state["replay"] = self.session.replay_files.save(self.session.buffers)
            path = self._checkpoints.add(state, sum(steps.values()), self.settings.run.keep_checkpoints)
            self.session.replay_files.prune()
            self.reporter.tell(Checkpointed(path, steps))
        if replacing:
            replacement.commit(self.folder)

    def _count_frame(self) -> bool:
        """Whether steps were counted since the last call."""
        before, self._counted = self._counted, sum(self.session.steps.values())
        self._frames += self._counted > before
        return self._counted > before

    def _has_progress(self) -> bool:
        if self.settings.run.resume:
            return self._frames > 1  # The first comes from the reset, before the game has taken any action.
        return any(trainer.updates for trainer in self.session.trainers.values())

    def _take_folder(self) -> None:
        if self.settings.run.resume:
            run_setup.rewind_to_checkpoint(self.folder, self.settings, self._resumed_at)
            self._checkpoints.set_aside_damaged()
        else:
            run_setup.replace_run(self.folder, self.settings, self.session.trainers)
        self._output.release()

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """An interrupt or a closed game leaves the block for `finish` to record. A failure ends the run."""
        try:
            yield
        except _EvaluationAbandoned:
            self._cut_short = INTERRUPTED
        except EnvironmentClosed as closing:
            log.info(str(closing))
            self._cut_short, self._source_is_sound = GAME_CLOSED, False
        except Exception as error:
            cause = self._salvage(error)
            with suppress(StorageError):  # The first error is the one to report.
                self.end(FAILED, cause)
            if cause is error:
                raise
            raise cause from None

    def carry_on(self) -> Stop | None:
        """Forget the requests to stop, so that the loop can run again. Returns what cut it short."""
        cut_short = self._cut_short
        self._interrupted, self.reporter.stop = False, None
        self._cut_short = GAME_CLOSED if cut_short is GAME_CLOSED else None
        return cut_short

    def finish(self, stop: Stop) -> Ended:
        self.settle(stop)
        return self.end(self._cut_short or stop)

    def settle(self, stop: Stop) -> None:
        """Save, pick and export the policies, and score them."""
        session, shipment = self.session, self._shipment
        shipment.scores = {}
        session.clock.pause()
        stop = self._cut_short or stop
        scoring = stop.status == "finished" and stop.evaluate
        with self.guarded():
            self.reporter.show_progress(now=True)
            # An interrupted run keeps its part of a summary, so that its curve goes on as if left alone.
            for trainer in session.trainers.values() if stop.status == "finished" else ():
                if trainer.step > trainer.summarized:
                    self.reporter.summarize(trainer)
            self.checkpoint()
            if scoring and session.judge.behind():
                self.loop.evaluate()
                self.checkpoint()
            elif scoring and session.judge.has_saved_scores:
                session.judge.rescore_saved()
                self.checkpoint()
        with self.guarded():
            shipment.export()
            if shipment.policies and ((scoring and not self._cut_short) or not session.judge.plays):
                shipment.scores = session.final_scores(shipment.policies)
        # A program that only opens a run and closes it has not finished it.
        worked = stop.evaluate or self._frames or (self._resumed_at and not self.earlier_summary)
        if self.pending and stop.status == "finished" and worked and not self._cut_short:
            with self.guarded():
                self.commit()

    def _announce(self) -> None:
        self.reporter.tell(Started(self.folder.path, self.settings.run.resume))
        for name, course in self.settings.curriculum.items():
            if course.gates:
                self.reporter.tell(self.session.curriculum.lesson(name))
            if course.gates and course.lessons[-1].completion_criteria:
                log.warning(f"the last lesson of '{name}' never ends, so its completion_criteria do nothing.")
        if self.settings.eval.interval == 0 and (waiting := _waiting_for_scores(self.settings)):
            log.warning(f"eval.interval=0 leaves nothing for {', '.join(waiting)} to go by.")

    def _salvage(self, error: Exception) -> Exception:
        """Save what is sound. Returns the cause: weights that are not finite make a sensor so, too."""
        self.session.clock.pause()
        if isinstance(error, StorageError):
            return error  # Whatever part still fitted would spoil the exact resume from the last checkpoint.
        self._source_is_sound = False
        sound = not self.loop.updating
        try:
            if sound:
                self.checkpoint()
        except NonFiniteError as cause:
            error, sound = cause, False
        except (MlrlError, OSError):
            pass  # The first error is the one to report.
        if self.pending:
            return error
        with suppress(MlrlError, OSError):
            if any(self.session.steps.values()):
                self._shipment.export(last_is_sound=sound)
        with suppress(OSError):
            write_text(
                self.folder.logs / "error.txt", self._redact("".join(traceback.format_exception(error)))
            )
        return error

    def end(self, stop: Stop, error: Exception | None = None) -> Ended:
        """If nothing was written, only listeners get the summary, which then says `unchanged`."""
        message = self._redact(str(error) or type(error).__name__) if error else None
        summary = self._shipment.summary(stop, message)
        if self.settings.run.resume and isinstance(error, InputError):
            summary["refused"] = True
        return self.end_with(summary | {"unchanged": True} if self.pending else summary)

    def end_with(self, summary: dict[str, Any]) -> Ended:
        ended = Ended(self.folder.path, summary["status"], summary)
        try:
            if not self.pending:
                self.folder.write_summary(RunSummary(**summary))
        finally:
            self.session.close()
            self.reporter.tell(ended)
        return ended

    def _redact(self, text: str) -> str:
        return redact_text(text, as_data(self.settings))

    def _heed_interrupt(self) -> None:
        if self._interrupted:
            raise _EvaluationAbandoned
        self.reporter.show_progress()


def _finished_summary(folder: RunFolder) -> dict[str, Any] | None:
    """A damaged one must not stand in the way of a resume, which writes another."""
    try:
        summary = folder.summary()
    except InputError:
        return None
    return summary.as_dict() if summary and summary.status == "finished" else None


def _waiting_for_scores(settings: TrainingSettings) -> list[str]:
    keys = [f"stop.{key}" for key in ("score", "patience") if getattr(settings.stop, key) is not None]
    return keys + [
        f"the lessons of '{name}'"
        for name, course in settings.curriculum.items()
        if any(gate.measure == SCORE for gate in course.gates)
    ]
