"""A run that a program drives."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from mlrl.api.budget import Budget
from mlrl.api.configuration import Config, resolve, supplied_by_host
from mlrl.api.controller import RunController
from mlrl.api.inference import GameInference, Inference, SequenceInference
from mlrl.api.monitor import ApiListener, MonitorSettings
from mlrl.api.records import Headline, Status, Tested
from mlrl.core.errors import InputError, suggest
from mlrl.core.settings import parse
from mlrl.export.writer import export
from mlrl.networks.policy import Policy
from mlrl.training.behavior import BehaviorTrainer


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
        listeners: Sequence[ApiListener] = (),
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
        self._convert = convert or (lambda output: output)
        self._accuracy = accuracy
        self._uses: dict[str, Inference] = {}
        self._best: dict[str, tuple[int, Policy | None]] = {}
        self._driver = RunController(asked, watching, listeners)
        self._run, self._monitor = self._driver.run, self._driver.monitor
        self.settings = self._run.settings
        self.folder = self._run.folder.path
        """Holds config.yaml, metrics.jsonl, checkpoints and the models."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, *exception: object) -> None:
        self._driver.close(interrupted=kind is not None)

    @property
    def behaviors(self) -> list[str]:
        return list(self._driver.trainers())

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
        amount = parse(Budget, {"steps": steps, "episodes": episodes, "updates": updates})
        if episodes and (self.settings.offline or self.settings.trainer.sequential):
            raise InputError(
                f"trainer={self.settings.trainer.name} plays no episodes. Give steps or updates."
            )
        self._driver.train(amount)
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
        amount = parse(Budget, {"steps": steps, "episodes": episodes})
        with self._using(behavior, best) as (use, policy):
            result = use.test(policy, amount.steps, amount.episodes)
            result = replace(result, outputs=[self._convert(output) for output in result.outputs])
            if self._accuracy:
                result = replace(result, accuracy=self._accuracy(result))
            self._monitor.note_test(use.trainer, result.accuracy)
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
        amount = parse(Budget, {"steps": steps, "temperature": temperature})
        with self._using(behavior, best) as (use, policy):
            outputs = use.run(policy, amount.steps or 1, prompt, amount.temperature)
            return [self._convert(output) for output in outputs]

    def export(
        self, path: str | Path | None = None, *, behavior: str | None = None, best: bool = False
    ) -> Path:
        """Write an ONNX model. By default it goes in the run's folder, named by its behavior and step."""
        with self._using(behavior, best) as (use, policy):
            trainer, judge = use.trainer, self._run.session.judge
            step = (
                trainer.step if policy is trainer.algorithm.policy else judge.standing(trainer.name).best_step
            )
            path = self._run.folder.model(trainer.name, f"-{step}") if path is None else Path(path)
            export(policy, path)
            return path

    def stop(self) -> None:
        """Make `train` return after its present step. If none is under way, the next one returns at once.

        Safe from any thread.
        """
        self._run.interrupt()

    def close(self) -> None:
        """Save, export and end the run, with no more evaluation. Safe to repeat, and from any thread."""
        self._driver.close()

    @contextmanager
    def _using(self, behavior: str | None, best: bool) -> Iterator[tuple[Inference, Policy]]:
        with self._driver.held():
            trainer, judge = self._trainee(behavior), self._run.session.judge
            name, step = trainer.name, judge.standing(trainer.name).best_step
            if name not in self._uses:
                kind = SequenceInference if self.settings.trainer.sequential else GameInference
                self._uses[name] = kind(self._run, trainer, self._driver.heed_closing)
            if best and self._best.get(name, (None,))[0] != step:
                self._best[name] = step, judge.best_policy(name)
            yield self._uses[name], (self._best[name][1] if best else None) or trainer.algorithm.policy

    def _trainee(self, behavior: str | None) -> BehaviorTrainer:
        trainers = self._driver.trainers()
        if behavior is not None and behavior not in trainers:
            raise InputError(f"there is no behavior '{behavior}'. {suggest(behavior, trainers)}")
        return next(iter(trainers.values())) if behavior is None else trainers[behavior]
