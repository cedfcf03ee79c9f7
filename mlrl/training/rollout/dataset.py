"""The source of a run that learns from recordings or a sequence, with no game running."""

from collections.abc import Mapping
from contextlib import closing
from typing import Any, Self

import numpy as np

from mlrl.core.errors import InputError
from mlrl.core.specs import BehaviorSpec
from mlrl.demos import read_demo
from mlrl.training.rollout.collector import PolicyMapping, StepResult, TeamStep
from mlrl.training.rollout.sources import Source
from mlrl.training.settings import TrainingSettings

_STEPS_AT_ONCE = 1024
_NOBODY = np.zeros(0, np.int64)


class DatasetSource(Source):
    """Names the behaviors and hands out their steps. Each algorithm draws that many rows of its data.

    The rows stay out of `Algorithm.experience`, or every checkpoint would hold a copy of them.
    """

    def __init__(
        self, specs: Mapping[str, BehaviorSpec], steps: Mapping[str, int], cast: PolicyMapping
    ) -> None:
        self._cast = cast
        self._specs = specs
        self._steps = steps

    @classmethod
    def of_recordings(cls, settings: TrainingSettings, cast: PolicyMapping) -> Self:
        specs, steps = {}, {}
        # With no behavior listed, the game that scores the policy names it, or else the recording does.
        named = list(settings.env.behavior_names or ())
        for name in settings.behaviors or (named if len(named) == 1 else [""]):
            own = settings.behavior(name)
            assert own.cloning is not None
            demo = read_demo(
                own.cloning.path,
                pairing=own.cloning.pairing,
                pixel_order=own.cloning.pixel_order,
                game_order=settings.env.image_order(),
            )
            if not len(demo):
                raise InputError(f"{own.cloning.path} has no records to learn from.")
            if name in named:  # Now, and not at the first evaluation, which may be the end of the run.
                with closing(settings.env.build(0)) as game:
                    demo.fitted(game.specs[name], own.cloning.path, f"env={settings.env.name}")
            name = name or demo.behavior
            batch_size = own.trainer.batch_size
            specs[name] = demo.spec
            steps[name] = batch_size * max(_STEPS_AT_ONCE // batch_size, 1)
        return cls(specs, steps, cast)

    @classmethod
    def of_sequence(cls, settings: TrainingSettings, cast: PolicyMapping) -> Self:
        name = settings.env.name
        trainer: Any = settings.behavior(name).trainer
        return cls({name: trainer.coding(settings.sequence).spec}, {name: trainer.batch_size}, cast)

    @property
    def specs(self) -> Mapping[str, BehaviorSpec]:
        return self._specs

    def advance(self) -> StepResult:
        return StepResult(
            [
                TeamStep(name, 0, self._cast(name, 0).experience is not None, steps, _NOBODY, None, None)
                for name, steps in self._steps.items()
            ]
        )

    def state_dict(self) -> dict[str, Any]:
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """All that changes belongs to the algorithms."""
