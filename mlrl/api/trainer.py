"""A run that a program drives."""

import signal
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from threading import RLock
from typing import Any, Self

import torch

from mlrl.api.configuration import Config, resolve, supplied_by_host
from mlrl.api.monitor import HostListener, Monitor, MonitorSettings
from mlrl.api.records import Headline, Status, Tested
from mlrl.api.using import GameUse, SequenceUse, Use
from mlrl.config.settings import JobSettings
from mlrl.core.errors import InputError, MlrlError, suggest
from mlrl.core.events import Stop
from mlrl.core.settings import BadKey, Count, NonNegative, parse, settings
from mlrl.export.writer import export
from mlrl.networks.policy import Policy
from mlrl.tracking.tracker import Tracker
from mlrl.training.awake import keep_awake
from mlrl.training.interrupts import deferred_interrupts
from mlrl.training.run import GAME_CLOSED, INTERRUPTED, Run
from mlrl.training.trainee import Trainee

_COUNTERS = {"steps": "step", "episodes": "episodes", "updates": "updates"}
_CLOSED = Stop("closed", evaluate=False)
_POLL_SECONDS = 0.05


@settings
class _Amount:
    steps: Count | None = None
    episodes: Count | None = None
    updates: Count | None = None
    temperature: NonNegative = 1.0

    def __post_init__(self) -> None:
        if len(given := [unit for unit in _COUNTERS if getattr(self, unit)]) > 1:
            raise BadKey(given[1], f"cannot be given together with {given[0]}")


class Trainer:
    """Trains, tests and plays one run. Use it in a `with` block, or call `close`.

    `config` is overrides as on the command line, or one dict of settings, or one `TrainingSettings`.

    The program may supply the data. `env` is a Gymnasium, PettingZoo or mlrl environment, or better a
    function that makes one, since only then can a copy be played to pick the best policy. `data` is a string,
    tokens or numbers, and `vocabulary` fixes the tokens and their order.

    `listeners` hear every event, and may return `Stop`. `convert` is applied to each action or item that the
    model gives. `accuracy` measures a test. `headline` picks the return that `Status.reward` is, and that
    labels the snapshots, which are taken every `snapshot_steps` steps and `snapshot_episodes` episodes.

    Where a method takes `behavior`, None means the first. `best` picks the policy that scored best so far, if
    any was scored, in place of the latest.
    """

    def __init__(
        self,
        *config: Config,
        env: Any = None,
        data: Iterable[Any] | None = None,
        vocabulary: Iterable[Any] | None = None,
        listeners: Sequence[HostListener] = (),
        convert: Callable[[Any], Any] | None = None,
        accuracy: Callable[[Tested], float] | None = None,
        headline: Headline = "average",
        snapshot_steps: int | None = None,
        snapshot_episodes: int | None = None,
        config_dir: str | Path | None = None,
    ) -> None:
        watch = {
            "headline": headline,
            "snapshot_steps": snapshot_steps,
            "snapshot_episodes": snapshot_episodes,
        }
        watching = parse(MonitorSettings, watch)
        if not isinstance(listeners, Sequence) or not all(map(callable, listeners)):
            raise InputError("`listeners` should be a list of functions, each of which takes an event.")
        for argument, function in (("convert", convert), ("accuracy", accuracy)):
            if function is not None and not callable(function):
                raise InputError(f"`{argument}` should be a function, and is {function!r}.")
        asked = resolve(config, config_dir, supplied_by_host(env, data, vocabulary))
        hearing = list(listeners)
        if isinstance(asked, JobSettings):
            hearing.append(Tracker(asked.tracking, Path(asked.run.root).expanduser()))
        self._convert = convert or (lambda output: output)
        self._accuracy = accuracy
        self._lock = RLock()
        self._training = self._closing = self._closed = False
        self._ending = _CLOSED
        self._settled: Stop | None = None
        """The end that the run has reached, while the models and scores in its folder are up to date."""
        self._uses: dict[str, Use] = {}
        self._best: dict[str, tuple[int, Policy | None]] = {}
        with ExitStack() as resources:
            resources.callback(torch.set_num_threads, torch.get_num_threads())
            self._run = run = resources.enter_context(Run(asked, hearing))
            self._monitor = Monitor(run, watching, list(listeners))
            with run.guarded():
                run.session.meet_known()
            self._resources = resources.pop_all()
        self._found = run.earlier_summary
        """The summary of a finished run that was resumed, which holds until `train` is called."""
        self.settings = run.settings
        self.folder = run.folder.path
        """Holds config.yaml, metrics.jsonl, checkpoints and the models."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, *exception: object) -> None:
        if kind:
            self._ending = INTERRUPTED
        self.close()

    @property
    def behaviors(self) -> list[str]:
        return list(self._trainees())

    @property
    def status(self) -> Status:
        """The first behavior's. Any thread may read it, also while training and after closing."""
        return self.status_of(None)

    def status_of(self, behavior: str | None) -> Status:
        return self._monitor.status(self._trainee(behavior))

    def train(
        self, steps: int | None = None, *, episodes: int | None = None, updates: int | None = None
    ) -> Status:
        """Train up to `trainer.max_steps`, or for at least this many more steps, episodes or updates.

        A count that goes past `max_steps` raises it. When the run reaches an end of its own, or a listener
        stops it, the models are exported and scored. Training can go on, unless a `stop` key is met.
        """
        amount = parse(_Amount, {"steps": steps, "episodes": episodes, "updates": updates})
        if episodes and (self.settings.offline or self.settings.trainer.sequential):
            raise InputError(
                f"trainer={self.settings.trainer.name} plays no episodes. Give steps or updates."
            )
        run = self._run
        with keep_awake(), self._driving(), deferred_interrupts(run.interrupt) as signals:
            self._monitor.stop_reason, self._found, stop = None, None, INTERRUPTED
            before = run.session.steps
            with run.guarded():
                stop = run.loop.train(self._goal(amount))
            if run.session.steps != before:
                self._settled = None
            settling = stop.status == "finished" and stop.evaluate and not self._settled
            if settling:
                run.settle(stop)
            if cut_short := run.carry_on():
                stop = cut_short
            elif settling:
                self._settled = stop
            self._monitor.stop_reason = stop.reason
            self._closing |= stop is GAME_CLOSED
            if signals:
                with run.guarded():
                    run.checkpoint()
        if signals:
            signal.raise_signal(signals[0])  # Now that all is saved, the program's own handler has its turn.
        return self.status

    def update(self) -> Status:
        """Collect what one update needs, and run it."""
        return self.train(updates=1)

    def test(
        self,
        steps: int | None = None,
        *,
        episodes: int | None = None,
        behavior: str | None = None,
        best: bool = False,
    ) -> Tested:
        """Play `eval.episodes` episodes or predict the held-out items, or as many as are given.

        Where the run is scored by a win rate, whole episodes are played against the same opponents.
        """
        amount = parse(_Amount, {"steps": steps, "episodes": episodes})
        with self._using(behavior, best) as (use, policy):
            result = use.test(policy, amount.steps, amount.episodes)
            result = replace(result, outputs=[self._convert(output) for output in result.outputs])
            if self._accuracy:
                result = replace(result, accuracy=self._accuracy(result))
            self._monitor.note_test(use.trainee, result.accuracy)
            return result

    def act(
        self,
        observation: Any,
        mask: Any = None,
        *,
        first: bool = False,
        behavior: str | None = None,
        best: bool = False,
    ) -> Any:
        """The action for one observation, or the likeliest item to follow a prompt.

        `mask` is true for each allowed choice. A policy's memory lasts from call to call until `first` says
        that an episode begins.
        """
        with self._using(behavior, best) as (use, policy):
            return self._convert(use.act(policy, observation, mask, first))

    def run(
        self,
        steps: int,
        prompt: Any = None,
        *,
        temperature: float = 1.0,
        behavior: str | None = None,
        best: bool = False,
    ) -> list[Any]:
        """Play this many steps and give their actions, or generate this many items after a prompt."""
        amount = parse(_Amount, {"steps": steps, "temperature": temperature})
        with self._using(behavior, best) as (use, policy):
            outputs = use.run(policy, amount.steps or 1, prompt, amount.temperature)
            return [self._convert(output) for output in outputs]

    def export(
        self, path: str | Path | None = None, *, behavior: str | None = None, best: bool = False
    ) -> Path:
        """Write an ONNX model. By default it goes in the run's folder, named by its behavior and step."""
        with self._using(behavior, best) as (use, policy):
            trainee, judge = use.trainee, self._run.session.judge
            step = (
                trainee.step if policy is trainee.algorithm.policy else judge.standing(trainee.name).best_step
            )
            path = self._run.folder.model(trainee.name, f"-{step}") if path is None else Path(path)
            export(policy, path)
            return path

    def stop(self) -> None:
        """Make `train` return after its present step. If none is under way, the next one returns at once.

        Safe from any thread.
        """
        self._run.interrupt()

    def close(self) -> None:
        """Save, export and end the run, with no more evaluation. Safe to repeat, and from any thread."""
        self._closing = True
        self.stop()
        with self._lock:
            if self._closed or self._training:  # From a listener, `train` closes as it returns.
                return
            self._closed = True
            with self._resources:
                self._run.carry_on()
                if self._found:
                    self._run.end_with(self._found)
                elif self._settled:
                    self._run.end(self._settled)
                elif self._run.loop.updating:  # Half an update must not be saved.
                    self._run.end(INTERRUPTED)
                else:
                    self._run.finish(self._ending)

    def _goal(self, amount: _Amount) -> Callable[[], Stop | None]:
        """What the loop asks before each step. Counts are totals over the behaviors."""
        trainees, reporter = self._run.session.trainees.values(), self._run.reporter
        unit = next((unit for unit in _COUNTERS if getattr(amount, unit)), None)

        def total() -> int:
            return sum(getattr(trainee, _COUNTERS[unit or "steps"]) for trainee in trainees)

        goal = total() + getattr(amount, unit) if unit else 0

        def reached() -> Stop | None:
            self._monitor.look()
            if unit is None or reporter.stop:
                return reporter.stop
            if (left := goal - total()) <= 0:
                return Stop(unit, evaluate=False)
            for trainee in trainees:
                # By a whole length, or short calls would all run at the end of the learning rate's fall.
                if trainee.finished:
                    trainee.max_steps = trainee.step + max(trainee.settings.trainer.max_steps, 1)
                if unit == "steps":
                    trainee.max_steps = max(trainee.max_steps, trainee.step + left)
            return None

        return reached

    @contextmanager
    def _driving(self) -> Iterator[None]:
        """Around the loop. `Run.guarded` has ended the run by the time that an exception comes out of it."""
        with self._lock:
            self._require_open()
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
                self._run.session.clock.pause()
            if self._closing:
                self.close()

    @contextmanager
    def _using(self, behavior: str | None, best: bool) -> Iterator[tuple[Use, Policy]]:
        with self._lock:
            self._require_open()
            trainee, judge = self._trainee(behavior), self._run.session.judge
            name, step = trainee.name, judge.standing(trainee.name).best_step
            if name not in self._uses:
                kind = SequenceUse if self.settings.trainer.sequential else GameUse
                self._uses[name] = kind(self._run, trainee, self._heed_closing)
            if best and self._best.get(name, (None,))[0] != step:
                self._best[name] = step, judge.best_policy(name)
            yield self._uses[name], (self._best[name][1] if best else None) or trainee.algorithm.policy

    def _require_open(self) -> None:
        if self._closed:
            raise MlrlError("this trainer is closed. Make another with run.resume=true to go on.")

    def _heed_closing(self) -> None:
        if self._closing and not self._training:
            raise MlrlError("the trainer was closed while it played.")

    def _trainees(self) -> dict[str, Trainee]:
        """Unity names its behaviors only as it plays, so that may take the first step."""
        run = self._run
        while not run.session.trainees and not self._closing:
            # Another thread's `train` keeps the lock for long after it has met a behavior.
            if self._lock.acquire(timeout=_POLL_SECONDS):
                try:
                    with self._driving(), run.guarded():
                        while not run.session.trainees and not self._closing:
                            run.loop.step()
                finally:
                    self._lock.release()
                break
        if not run.session.trainees:
            raise MlrlError("the game ended before any agent had played.")
        return run.session.trainees

    def _trainee(self, behavior: str | None) -> Trainee:
        trainees = self._trainees()
        if behavior is not None and behavior not in trainees:
            raise InputError(f"there is no behavior '{behavior}'. {suggest(behavior, trainees)}")
        return next(iter(trainees.values())) if behavior is None else trainees[behavior]
