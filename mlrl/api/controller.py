"""The life of a run that stays open between calls, which may come from any thread."""

import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from threading import RLock

import torch

from mlrl.api.budget import Budget, Target
from mlrl.api.monitor import ApiListener, Monitor, MonitorSettings
from mlrl.config.settings import JobSettings
from mlrl.core.errors import MlrlError
from mlrl.core.events import Stop
from mlrl.tracking.uploader import MLflowListener
from mlrl.training.behavior import BehaviorTrainer
from mlrl.training.run import GAME_CLOSED, INTERRUPTED, Run
from mlrl.training.settings import TrainingSettings
from mlrl.utils.files import user_path
from mlrl.utils.keep_awake import keep_awake
from mlrl.utils.signals import deferred_interrupts

_CLOSED = Stop("closed", evaluate=False)
_POLL_SECONDS = 0.05


class RunController:
    """Lets one thread at a time train or use the run, and ends it exactly once."""

    def __init__(
        self, settings: TrainingSettings, watching: MonitorSettings, listeners: Sequence[ApiListener]
    ) -> None:
        hearing = list(listeners)
        if isinstance(settings, JobSettings):
            hearing.append(MLflowListener(settings.tracking, user_path(settings.run.root)))
        self._lock = RLock()
        self._training = self._closing = self._closed = False
        self._ending = _CLOSED
        self._settled: Stop | None = None
        """The end that the run has reached, while the models and scores in its folder are up to date."""
        with ExitStack() as resources:
            resources.callback(torch.set_num_threads, torch.get_num_threads())
            self.run = run = resources.enter_context(Run(settings, hearing))
            self.monitor = Monitor(run, watching, list(listeners))
            with run.guarded():
                run.session.meet_known()
            self._resources = resources.pop_all()
        self._found = run.earlier_summary
        """The summary of a finished run that was resumed, which holds until `train` is called."""

    def train(self, amount: Budget) -> None:
        run = self.run
        with keep_awake(), self._driving(), deferred_interrupts(run.interrupt) as signals:
            self.monitor.stop_reason, self._found, stop = None, None, INTERRUPTED
            before = run.session.steps
            with run.guarded():
                stop = run.train(self._goal(amount))
            if run.session.steps != before:
                self._settled = None
            settling = stop.status == "finished" and stop.evaluate and not self._settled
            if settling:
                run.settle(stop)
            if cut_short := run.carry_on():
                stop = cut_short
            elif settling:
                self._settled = stop
            self.monitor.stop_reason = stop.reason
            self._closing |= stop is GAME_CLOSED
            if signals or run.pending:
                with run.guarded():
                    run.checkpoint()
        if signals:
            signal.raise_signal(signals[0])  # Now that all is saved, the program's own handler has its turn.

    def close(self, *, interrupted: bool = False) -> None:
        if interrupted:
            self._ending = INTERRUPTED
        self._closing = True
        self.run.interrupt()
        with self._lock:
            if self._closed or self._training:  # From a listener, `train` closes as it returns.
                return
            self._closed = True
            with self._resources:
                self.run.carry_on()
                if self._found:
                    self.run.end_with(self._found)
                elif self._settled:
                    self.run.end(self._settled)
                elif self.run.loop.updating:  # Half an update must not be saved.
                    self.run.end(INTERRUPTED)
                else:
                    self.run.finish(self._ending)

    @contextmanager
    def held(self) -> Iterator[None]:
        """The open run, for this thread alone."""
        with self._lock:
            if self._closed:
                raise MlrlError("this trainer is closed. Make another with run.resume=true to go on.")
            yield

    def heed_closing(self) -> None:
        """Called at each frame of a test, so that another thread's `close` need not wait for its end."""
        if self._closing and not self._training:
            raise MlrlError("the trainer was closed while it played.")

    def trainers(self) -> dict[str, BehaviorTrainer]:
        """Unity names its behaviors only as it plays, so that may take the first step."""
        run = self.run
        while not run.session.trainers and not self._closing:
            # Another thread's `train` keeps the lock for long after it has met a behavior.
            if self._lock.acquire(timeout=_POLL_SECONDS):
                try:
                    with self._driving(), run.guarded():
                        while not run.session.trainers and not self._closing:
                            run.loop.step()
                finally:
                    self._lock.release()
                break
        if not run.session.trainers:
            raise MlrlError("the game ended before any agent had played.")
        return run.session.trainers

    def _goal(self, amount: Budget) -> Callable[[], Stop | None]:
        """What the loop asks before each step."""
        target = Target(amount, self.run.session.trainers.values()) if amount.units else None

        def reached() -> Stop | None:
            self.monitor.look()
            return self.run.reporter.stop or (target.check() if target else None)

        return reached

    @contextmanager
    def _driving(self) -> Iterator[None]:
        """Around the loop. `Run.guarded` has ended the run by the time that an exception comes out of it."""
        with self.held():
            if self._training:
                raise MlrlError("a listener cannot call `train`.")
            self._training = True
            try:
                yield
            except Exception:
                self._closed = True
                self._resources.close()
                raise
            finally:
                self._training = False
                self.run.session.clock.pause()
            if self._closing:
                self.close()
