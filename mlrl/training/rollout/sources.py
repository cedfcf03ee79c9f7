"""Where the loop's rows come from."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mlrl.core.samplers import Sampler
from mlrl.core.specs import BehaviorSpec
from mlrl.training.rollout.collector import Collector, PolicyMapping, StepResult
from mlrl.training.settings import TrainingSettings


class Source(ABC):
    """A game or a dataset."""

    @property
    @abstractmethod
    def specs(self) -> Mapping[str, BehaviorSpec]: ...

    @abstractmethod
    def advance(self) -> StepResult:
        """Bring in some rows. It returns a few times a second even when there are none."""

    def agents(self, behavior: str) -> int:
        """How many agents a behavior began with."""
        return 1

    def set_parameters(self, parameters: Mapping[str, Sampler], *, reset: bool = False) -> None:  # noqa: B027
        """Take a lesson's environment parameters, and with `reset` start every episode again."""

    def running_scores(self, behavior: str) -> list[float]:
        """What each unfinished episode has earned so far."""
        return []

    def facts(self) -> dict[str, str]:
        return {}

    def seconds(self) -> dict[str, float]:
        """Where the time in `advance` has gone."""
        return {}

    def state_dict(self) -> dict[str, Any] | None:
        """None when it cannot be saved, so that a resumed run starts new episodes."""
        return None

    def load_state_dict(self, state: dict[str, Any]) -> None:
        raise NotImplementedError

    def close(self) -> None:  # noqa: B027
        """Safe to repeat."""


class GameSource(Source):
    def __init__(self, collector: Collector) -> None:
        self._collector = collector
        self.environment = collector.environment

    @property
    def specs(self) -> Mapping[str, BehaviorSpec]:
        return self.environment.specs

    def advance(self) -> StepResult:
        return self._collector.advance()

    def agents(self, behavior: str) -> int:
        return self._collector.agents.get(behavior, 1)

    def set_parameters(self, parameters: Mapping[str, Sampler], *, reset: bool = False) -> None:
        self.environment.set_parameters(parameters)
        if reset:
            self._collector.reset()
        else:
            self._collector.mark_partial()

    def running_scores(self, behavior: str) -> list[float]:
        running = (episodes for name, episodes in self._collector.running() if name == behavior)
        return [score for episodes in running for score in episodes.whole.score.tolist()]

    def facts(self) -> dict[str, str]:
        return self.environment.facts()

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


def open_source(settings: TrainingSettings, cast: PolicyMapping, seed: int, logs: Path) -> Source:
    if settings.offline or settings.trainer.sequential:
        from mlrl.training.rollout.dataset import DatasetSource

        return (DatasetSource.of_recordings if settings.offline else DatasetSource.of_sequence)(
            settings, cast
        )
    return GameSource(Collector(settings.env.build(seed, logs), cast))
