"""Keeps a run open between calls, which may come from any thread."""

import signal
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from threading import RLock
from typing import Literal

import torch

from mlrl.api.monitor import ApiListener, Monitor, MonitorSettings
from mlrl.config.settings import JobSettings
from mlrl.core.errors import MlrlError
from mlrl.core.events import Stop
from mlrl.core.settings import BadKey, Count, NonNegative, settings
from mlrl.job import describe_start, provenance_recorder
from mlrl.report.html.run_page import RunReportWriter
from mlrl.tracking.uploader import MLflowListener
from mlrl.training.behavior import BehaviorTrainer
from mlrl.training.run import GAME_CLOSED, INTERRUPTED, Run
from mlrl.training.settings import TrainingSettings
from mlrl.utils.clock import keep_awake
from mlrl.utils.files import user_path
from mlrl.utils.signals import deferred_interrupts

_CLOSED = Stop("closed", evaluate=False)
_POLL_SECONDS = 0.05
_COUNTERS = {"steps": "step", "episodes": "episodes", "updates": "updates"}
"""By unit, the attribute of a `BehaviorTrainer` that counts it."""


@settings
class Budget:
    """The number of steps, episodes or updates that one call of `Trainer` takes."""

    steps: Count | None = None
    episodes: Count | None = None
    updates: Count | None = None
    temperature: NonNegative = 1.0

    def __post_init__(self) -> None:
        if len(units := self.units) > 1:
            raise BadKey(units[1], f"cannot be given together with {units[0]}")

    @property
    def units(self) -> list[str]:
        return [unit for unit in _COUNTERS if getattr(self, unit)]


class RunController:
    """Lets one thread at a time train or use the run, and ends it exactly once."""

    def __init__(
        self,
        settings: TrainingSettings,
        monitoring: MonitorSettings,
        listeners: Sequence[ApiListener],
        overrides: Sequence[str],
    ) -> None:
        recorder = provenance_recorder(settings, describe_start(settings, overrides))
        everyone: list[ApiListener] = [recorder, RunReportWriter(settings), *listeners]
        if isinstance(settings, JobSettings):
            settings = replace(settings, tracking=settings.tracking.under_active_run())
            everyone.append(MLflowListener(settings.tracking, user_path(settings.run.root)))
        self._lock = RLock()
        self._phase: Literal["idle", "training", "closed"] = "idle"
        self._close_request: Stop | None = None
        with ExitStack() as resources:
            resources.callback(torch.set_num_threads, torch.get_num_threads())
            self.run = run = resources.enter_context(Run(settings, everyone))
            self.monitor = Monitor(run, monitoring, list(listeners))
            with run.handling_errors():
                run.state.add_known_behaviors()
            self._resources = resources.pop_all()
        self._summary = run.writer.earlier_summary
        """The run's final summary, for as long as the models and scores in its folder are up to date."""

    def train(self, budget: Budget) -> None:
        run = self.run
        with keep_awake(), self._training(), deferred_interrupts(run.interrupt) as signals:
            self.monitor.stop_reason, stop, before = None, INTERRUPTED, run.state.steps
            with run.handling_errors():
                stop = run.train(self._stop_condition(budget))
            if run.state.steps != before or self._summary is run.writer.earlier_summary:
                self._summary = None
            finalizing = stop.status == "finished" and stop.evaluate and not self._summary
            if finalizing:
                run.finalize(stop)
            if aborted := run.clear_stop():
                stop = aborted
            elif finalizing:
                self._summary = run.summary(stop)
            self.monitor.stop_reason = stop.reason
            if stop is GAME_CLOSED:
                self._close_request = self._close_request or _CLOSED
            if signals or run.writer.pending:
                with run.handling_errors():
                    run.checkpoint()
        if signals:
            signal.raise_signal(signals[0])  # Now that all is saved, the program's own handler has its turn.

    def close(self, *, interrupted: bool = False) -> None:
        self._close_request = stop = INTERRUPTED if interrupted else self._close_request or _CLOSED
        self.run.interrupt()
        with self._lock:
            if self._phase != "idle":  # Called from a listener, `train` closes the run as it returns.
                return
            self._phase = "closed"
            with self._resources:
                self.run.clear_stop()
                if self._summary:
                    self.run.end(self._summary)
                elif self.run.loop.updating:  # Half an update must not be saved.
                    self.run.end(self.run.summary(INTERRUPTED))
                else:
                    self.run.finish(stop)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Reserve the open run for this thread."""
        with self._lock:
            if self._phase == "closed":
                raise MlrlError("this trainer is closed. Make another with run.resume=true to go on.")
            yield

    def raise_if_closing(self) -> None:
        """Called at each frame of a test, so that another thread's `close` need not wait for its end."""
        if self._close_request and self._phase != "training":
            raise MlrlError("the trainer was closed while it played.")

    def trainers(self) -> dict[str, BehaviorTrainer]:
        """Unity names its behaviors only as it plays, so this may take the first step."""
        run, trainers = self.run, self.run.state.trainers
        while not trainers and not self._close_request:
            # Another thread's `train` keeps the lock for long after a behavior has appeared.
            if self._lock.acquire(timeout=_POLL_SECONDS):
                try:
                    with self._training(), run.handling_errors():
                        while not trainers and not self._close_request:
                            run.loop.step()
                finally:
                    self._lock.release()
                break
        if not trainers:
            raise MlrlError("the game ended before any agent had played.")
        return trainers

    def _stop_condition(self, budget: Budget) -> Callable[[], Stop | None]:
        """The budget counts from now, as a total over the behaviors, of which more may still appear."""
        trainers, unit = self.run.state.trainers.values(), next(iter(budget.units), None)
        goal = _count(trainers, unit) + getattr(budget, unit) if unit else 0

        def check() -> Stop | None:
            self.monitor.update()
            if self.run.reporter.stop or not unit:
                return self.run.reporter.stop
            if (left := goal - _count(trainers, unit)) <= 0:
                return Stop(unit, evaluate=False)
            for trainer in trainers:
                # `max_steps` grows by a whole length, or short calls would all get the last learning rate.
                if trainer.finished:
                    trainer.max_steps = trainer.step + max(trainer.settings.trainer.max_steps, 1)
                if unit == "steps":
                    trainer.max_steps = max(trainer.max_steps, trainer.step + left)
            return None

        return check

    @contextmanager
    def _training(self) -> Iterator[None]:
        """`Run.handling_errors` has ended the run by the time that an exception comes out of the block."""
        with self.locked():
            if self._phase == "training":
                raise MlrlError("a listener cannot call `train`.")
            self._phase = "training"
            try:
                yield
            except Exception:
                self._phase = "closed"
                self._resources.close()
                raise
            finally:
                if self._phase == "training":
                    self._phase = "idle"
                self.run.state.timer.pause()
            if self._close_request:
                self.close()


def _count(trainers: Iterable[BehaviorTrainer], unit: str) -> int:
    return sum(getattr(trainer, _COUNTERS[unit]) for trainer in trainers)
