"""The number of steps, episodes or updates that one call of `Trainer` takes."""

from collections.abc import Collection

from mlrl.core.events import Stop
from mlrl.core.settings import BadKey, Count, NonNegative, settings
from mlrl.training.behavior import BehaviorTrainer

_COUNTERS = {"steps": "step", "episodes": "episodes", "updates": "updates"}
"""By unit, the attribute of a `BehaviorTrainer` that counts it."""


@settings
class Budget:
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


class BudgetTracker:
    """An amount of training from now on, as a total over the behaviors. `trainers` may still grow."""

    def __init__(self, budget: Budget, trainers: Collection[BehaviorTrainer]) -> None:
        (self._unit,) = budget.units
        self._trainers = trainers
        self._total = self._count() + getattr(budget, self._unit)

    def check(self) -> Stop | None:
        """Stop if it is reached. Otherwise raise any `max_steps` that would end the run before it."""
        if (left := self._total - self._count()) <= 0:
            return Stop(self._unit, evaluate=False)
        for trainer in self._trainers:
            # By a whole length, or short calls would all run at the end of the learning rate's fall.
            if trainer.finished:
                trainer.max_steps = trainer.step + max(trainer.settings.trainer.max_steps, 1)
            if self._unit == "steps":
                trainer.max_steps = max(trainer.max_steps, trainer.step + left)
        return None

    def _count(self) -> int:
        return sum(getattr(trainer, _COUNTERS[self._unit]) for trainer in self._trainers)
