"""Where the training loop's steps come from: a game, or a dataset."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import closing
from typing import Any, Self

from mlrl.core.errors import InputError
from mlrl.core.samplers import Sampler
from mlrl.core.specs import BehaviorSpec
from mlrl.demos import read_demo
from mlrl.training.rollout.collector import Collector, StepResult
from mlrl.training.settings import TrainingSettings

_DEMO_STEPS_PER_DRAW = 1024


class Source(ABC):
    specs: Mapping[str, BehaviorSpec]

    @abstractmethod
    def step(self) -> StepResult:
        """Returns a few times a second, even if nothing has happened."""

    def agents(self, behavior: str) -> int:
        """How many agents a behavior began with."""
        return 1

    def set_parameters(self, parameters: Mapping[str, Sampler], *, reset: bool = False) -> None:  # noqa: B027
        """Apply a lesson's environment parameters, and with `reset` restart every episode."""

    def running_scores(self, behavior: str) -> list[float]:
        """What each unfinished episode has earned so far."""
        return []

    def facts(self) -> dict[str, str]:
        return {}

    def chosen_copies(self) -> int | None:
        return None

    def seconds(self) -> dict[str, float]:
        """The time spent in `step`, by part."""
        return {}

    def state_dict(self) -> dict[str, Any] | None:
        """None when it cannot be saved, so that a resumed run starts new episodes."""
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:  # noqa: B027
        """Continue from `state_dict`."""

    def close(self) -> None:  # noqa: B027
        """Safe to repeat."""


class GameSource(Source):
    def __init__(self, collector: Collector) -> None:
        self._collector = collector
        self.environment = collector.environment

    @property
    def specs(self) -> Mapping[str, BehaviorSpec]:  # type: ignore[override]
        return self.environment.specs

    def step(self) -> StepResult:
        return self._collector.step()

    def agents(self, behavior: str) -> int:
        return self._collector.agents.get(behavior, 1)

    def set_parameters(self, parameters: Mapping[str, Sampler], *, reset: bool = False) -> None:
        self.environment.set_parameters(parameters)
        if reset:
            self._collector.reset()
        else:
            self._collector.mark_partial()

    def running_scores(self, behavior: str) -> list[float]:
        return [score for team in self._collector.running(behavior) for score in team.whole.score.tolist()]

    def facts(self) -> dict[str, str]:
        return self.environment.facts()

    def chosen_copies(self) -> int | None:
        return self.environment.chosen_copies()

    def seconds(self) -> dict[str, float]:
        spent, parts = self._collector.seconds, self.environment.seconds()
        others = sum(seconds for name, seconds in parts.items() if name != "game")
        return {"game": max(spent["environment"] - others, 0.0), **parts, "inference": spent["inference"]}

    def state_dict(self) -> dict[str, Any] | None:
        state = self.environment.state_dict()
        return None if state is None else {"environment": state, "collector": self._collector.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.environment.load_state_dict(state["environment"])
        self._collector.load_state_dict(state["collector"])

    def close(self) -> None:
        self.environment.close()


class DatasetSource(Source):
    """Names the behaviors and counts out their steps. Each algorithm draws that many samples of its data."""

    def __init__(self, specs: Mapping[str, BehaviorSpec], steps: Mapping[str, int]) -> None:
        self.specs = specs
        self._result = StepResult(dataset_steps=steps)

    @classmethod
    def of_demonstrations(cls, settings: TrainingSettings) -> Self:
        specs, steps = {}, {}
        # With no behavior listed, the game that scores the policy names it, or else the demonstration does.
        known = list(settings.env.behavior_names or ())
        for name in settings.behaviors or (known if len(known) == 1 else [""]):
            own = settings.behavior(name)
            cloning, batch_size = own.cloning, own.trainer.usual_batch_size
            assert cloning is not None
            demo = read_demo(
                cloning.path,
                pairing=cloning.pairing,
                pixel_order=cloning.pixel_order,
                game_order=settings.env.image_order(),
            )
            if not len(demo):
                raise InputError(f"{cloning.path} has no records to learn from.")
            if name in known:  # Checked now, since the first evaluation may come only at the end of the run.
                with closing(settings.env.build(0)) as game:
                    demo.fitted(game.specs[name], cloning.path, f"env={settings.env.name}")
            specs[name or demo.behavior] = demo.spec
            steps[name or demo.behavior] = batch_size * max(_DEMO_STEPS_PER_DRAW // batch_size, 1)
        return cls(specs, steps)

    def step(self) -> StepResult:
        return self._result
