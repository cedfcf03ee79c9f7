"""A run that a program drives."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from mlrl.api.configuration import Config, flat_words, resolve, user_data
from mlrl.api.controller import Budget, RunController
from mlrl.api.inference import GameInference, Inference, SequenceInference
from mlrl.api.monitor import ApiListener, MonitorSettings
from mlrl.api.records import Headline, Status, Tested
from mlrl.core.errors import InputError, suggest
from mlrl.core.settings import parse
from mlrl.export.writer import export
from mlrl.networks.policy import Policy
from mlrl.training.behavior import BehaviorTrainer
from mlrl.training.rollout.sources import GameSource


class Trainer:
    """Trains, tests and plays one run. Use it in a `with` block, or call `close`.

    `config` is overrides as on the command line, or one dict of settings, or one `TrainingSettings`.

    The program may supply the data. `env` is a Gymnasium, PettingZoo or mlrl environment, or better a
    function that makes one, since only then can a copy be played to pick the best policy. `data` is a string,
    tokens or numbers, and `vocabulary` fixes the tokens and their order.

    `listeners` receive every event, and may return `Stop`. `convert` is applied to each action or item that
    the model gives. `accuracy` measures a test. `headline` picks the return that `Status.reward` is, and that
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
        options = {
            "headline": headline,
            "snapshot_steps": snapshot_steps,
            "snapshot_episodes": snapshot_episodes,
        }
        monitoring = parse(MonitorSettings, options)
        if not isinstance(listeners, Sequence) or not all(map(callable, listeners)):
            raise InputError("`listeners` should be a list of functions, each of which takes an event.")
        for argument, function in (("convert", convert), ("accuracy", accuracy)):
            if function is not None and not callable(function):
                raise InputError(f"`{argument}` should be a function, and is {function!r}.")
        settings = resolve(config, config_dir, user_data(env, data, vocabulary))
        overrides = [word for word in flat_words(config) if isinstance(word, str)]
        self._convert = convert or (lambda output: output)
        self._accuracy = accuracy
        self._inferences: dict[str, Inference] = {}
        self._best: dict[str, tuple[int, Policy | None]] = {}
        self._controller = RunController(settings, monitoring, listeners, overrides)
        self._run, self._monitor = self._controller.run, self._controller.monitor
        self.settings = self._run.settings
        self.folder = self._run.folder.path
        """Holds config.yaml, metrics.jsonl, checkpoints and the models."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, *exception: object) -> None:
        self._controller.close(interrupted=kind is not None)

    @property
    def behaviors(self) -> list[str]:
        return list(self._controller.trainers())

    @property
    def status(self) -> Status:
        """The first behavior's. Any thread may read it, also while training and after closing."""
        return self.status_of(None)

    def status_of(self, behavior: str | None) -> Status:
        return self._monitor.status(self._behavior_trainer(behavior))

    def train(
        self, steps: int | None = None, *, episodes: int | None = None, updates: int | None = None
    ) -> Status:
        """Train up to `trainer.max_steps`, or for at least this many more steps, episodes or updates.

        A count that goes past `max_steps` raises it. When the run reaches an end of its own, or a listener
        stops it, the models are exported and scored. Training can go on, unless a `stop` key is met.
        """
        budget = parse(Budget, {"steps": steps, "episodes": episodes, "updates": updates})
        if episodes and not isinstance(self._run.state.source, GameSource):
            raise InputError(
                f"trainer={self.settings.trainer.name} plays no episodes. Give steps or updates."
            )
        self._controller.train(budget)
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
        budget = parse(Budget, {"steps": steps, "episodes": episodes})
        with self._inference(behavior, best) as (inference, policy):
            result = inference.test(policy, budget.steps, budget.episodes)
            result = replace(result, outputs=[self._convert(output) for output in result.outputs])
            if self._accuracy:
                result = replace(result, accuracy=self._accuracy(result))
            self._monitor.note_test(inference.trainer, result.accuracy)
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
        """The action for one observation, or the most probable item to follow a prompt.

        `mask` is true for each allowed choice. A policy's memory lasts from call to call until `first` says
        that an episode begins.
        """
        with self._inference(behavior, best) as (inference, policy):
            return self._convert(inference.act(policy, observation, mask, first))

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
        budget = parse(Budget, {"steps": steps, "temperature": temperature})
        with self._inference(behavior, best) as (inference, policy):
            outputs = inference.run(policy, budget.steps or 1, prompt, budget.temperature)
            return [self._convert(output) for output in outputs]

    def export(
        self, path: str | Path | None = None, *, behavior: str | None = None, best: bool = False
    ) -> Path:
        """Write an ONNX model. By default it goes in the run's folder, named by its behavior and step."""
        with self._inference(behavior, best) as (inference, policy):
            trainer, selector = inference.trainer, self._run.state.selector
            step = (
                trainer.step
                if policy is trainer.algorithm.policy
                else selector.history(trainer.name).best_step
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
        self._controller.close()

    @contextmanager
    def _inference(self, behavior: str | None, best: bool) -> Iterator[tuple[Inference, Policy]]:
        with self._controller.locked():
            trainer, selector = self._behavior_trainer(behavior), self._run.state.selector
            name, step = trainer.name, selector.history(trainer.name).best_step
            if name not in self._inferences:
                kind = SequenceInference if self.settings.sequence else GameInference
                self._inferences[name] = kind(self._run, trainer, self._controller.raise_if_closing)
            if best and self._best.get(name, (None,))[0] != step:
                self._best[name] = step, selector.best_policy(name)
            yield self._inferences[name], (self._best[name][1] if best else None) or trainer.algorithm.policy

    def _behavior_trainer(self, behavior: str | None) -> BehaviorTrainer:
        trainers = self._controller.trainers()
        if behavior is not None and behavior not in trainers:
            raise InputError(f"there is no behavior '{behavior}'. {suggest(behavior, trainers)}")
        return next(iter(trainers.values())) if behavior is None else trainers[behavior]
