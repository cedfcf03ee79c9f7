"""One run from its first file to its last: start or resume, train, and end well whatever happened."""

import logging
import traceback
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from mlrl.core.errors import EnvironmentClosed, InputError, MlrlError, NonFiniteError, StorageError
from mlrl.core.events import SCORE, Checkpointed, Ended, Listener, Started, Stop
from mlrl.core.files import write_text
from mlrl.training import claim
from mlrl.training.awake import keep_awake
from mlrl.training.checkpoints import Checkpoints
from mlrl.training.folder import RunFolder
from mlrl.training.hardware import require_device
from mlrl.training.interrupts import deferred_interrupts
from mlrl.training.loop import Loop
from mlrl.training.reporter import Reporter
from mlrl.training.session import Session
from mlrl.training.settings import TrainingSettings
from mlrl.training.shipping import Shipment

log = logging.getLogger("mlrl")
INTERRUPTED = Stop("interrupted", "interrupted")
GAME_CLOSED = Stop("game_closed", "interrupted")
FAILED = Stop("error", "failed")


class _EvaluationAbandoned(Exception):
    """An interrupt does not wait for an evaluation's episodes."""


def train(settings: TrainingSettings, listeners: Sequence[Listener] = ()) -> Ended:
    """Train to the end. A failure is raised, after all that is sound has been saved."""
    with keep_awake(), Run(settings, listeners) as run, deferred_interrupts(run.interrupt):
        stop = INTERRUPTED
        with run.guarded():
            stop = run.loop.train()
        return run.finish(stop)


class Run:
    """A context manager that owns a run's folder and its game. Drive `loop`, then call `finish`."""

    def __init__(self, settings: TrainingSettings, listeners: Sequence[Listener] = ()) -> None:
        settings.check()
        require_device(settings.device)
        self.settings = settings = claim.named(settings)
        claim.require_available(settings.run)
        self.folder = RunFolder(settings.run.path)
        self._interrupted = False
        self._cut_short: Stop | None = None
        self._source_is_sound = True
        with ExitStack() as resources:
            resources.enter_context(self.folder.owned())
            claim.require_available(settings.run)  # Again, since its last owner may only just have let go.
            checkpoint = claim.checkpoint_to_resume(self.folder) if settings.run.resume else None
            self.earlier_summary = _finished_summary(self.folder) if checkpoint else None
            game_logs = self.folder.path / settings.run.game_logs
            self.session = Session(settings, game_logs, self._heed_interrupt, checkpoint)
            if not settings.run.resume:
                claim.begin_afresh(self.folder, settings)
            self.session.start()
            resources.callback(self.session.close)
            if settings.run.resume:
                claim.roll_back(self.folder, settings, checkpoint)
            named = [each.build() for each in settings.listener.values()]
            self.reporter = Reporter(self.session, self.folder, [*named, *listeners])
            self.loop = Loop(self.session, self.reporter, self.checkpoint)
            self._shipment = Shipment(self.session, self.folder)
            with self.guarded():
                self._announce()
            self._resources = resources.pop_all()

    def __enter__(self) -> "Run":
        return self

    def __exit__(self, *exception: object) -> None:
        self._resources.close()

    def interrupt(self) -> None:
        """Ask the run to save and end. Safe from any thread, and from a signal handler."""
        self._interrupted = True
        self.reporter.stop = INTERRUPTED

    def checkpoint(self) -> None:
        steps = self.session.steps
        if not steps:
            return
        state = self.session.state_dict(with_source=self._source_is_sound)
        state["metrics_bytes"] = self.folder.flush_metrics()
        keep = self.settings.run.keep_checkpoints
        state["replay"] = self.session.replay_files.save(self.session.buffers)
        path = Checkpoints(self.folder.checkpoints).add(state, sum(steps.values()), keep)
        self.session.replay_files.prune()
        self.reporter.tell(Checkpointed(path, steps))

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
                self.end(FAILED, str(cause) or type(cause).__name__)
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
            for trainee in session.trainees.values() if stop.status == "finished" else ():
                if trainee.step > trainee.summarized:
                    self.reporter.summarize(trainee)
            self.checkpoint()
            if scoring and session.judge.behind():
                self.loop.evaluate()
                self.checkpoint()
        with self.guarded():
            shipment.export()
            if shipment.policies and ((scoring and not self._cut_short) or not session.judge.plays):
                shipment.scores = session.judge.score_afresh(shipment.policies)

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
        with suppress(MlrlError, OSError):
            if any(self.session.steps.values()):
                self._shipment.export(last_is_sound=sound)
        with suppress(OSError):
            write_text(self.folder.logs / "error.txt", "".join(traceback.format_exception(error)))
        return error

    def end(self, stop: Stop, error: str | None = None) -> Ended:
        return self.end_with(self._shipment.summary(stop, error))

    def end_with(self, summary: dict[str, Any]) -> Ended:
        ended = Ended(self.folder.path, summary["status"], summary)
        try:
            self.folder.write_summary(ended.summary)
        finally:
            self.session.close()
            self.reporter.tell(ended)
        return ended

    def _heed_interrupt(self) -> None:
        if self._interrupted:
            raise _EvaluationAbandoned


def _finished_summary(folder: RunFolder) -> dict[str, Any] | None:
    """A damaged one must not stand in the way of a resume, which writes another."""
    try:
        summary = folder.summary() or {}
    except InputError:
        return None
    return summary if summary.get("status") == "finished" else None


def _waiting_for_scores(settings: TrainingSettings) -> list[str]:
    keys = [f"stop.{key}" for key in ("score", "patience") if getattr(settings.stop, key) is not None]
    return keys + [
        f"the lessons of '{name}'"
        for name, course in settings.curriculum.items()
        if any(gate.measure == SCORE for gate in course.gates)
    ]
