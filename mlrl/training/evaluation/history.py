"""One behavior's evaluations so far, and when its next one is due."""

from dataclasses import dataclass

from torch import Tensor

from mlrl.training.behavior import BehaviorTrainer

_TRAINING_STEPS_PER_EVALUATION_STEP = 9
_EVALUATIONS_PER_RUN = 20
_SHORTEST_GAP, _GROWTH = 5000, 0.1
"""`max_steps` may mean "until I stop it", so evaluations also come whenever the steps have grown a tenth."""


@dataclass
class EvalHistory:
    evaluated: int = 0
    """The step of the last evaluation."""
    cost: int = 0
    """The decisions that it took."""
    endless: bool = False
    """Whether all its episodes were cut."""
    last: float | None = None
    best: float | None = None
    best_step: int = 0
    best_weights: dict[str, Tensor] | None = None
    superseded: bool = False
    """Whether training has gone on in a game where those weights cannot be scored, such as the Editor."""
    stale: int = 0
    """Evaluations since the score last rose."""

    def is_due(self, trainer: BehaviorTrainer, interval: int | None, first_cost: float) -> bool:
        """The schedule counts steps, never seconds, so that a run repeats exactly."""
        if interval is not None:
            return interval > 0 and trainer.step // interval > self.evaluated // interval
        gap = trainer.max_steps // _EVALUATIONS_PER_RUN
        if trainer.updated > self.evaluated:
            gap = min(gap, max(_SHORTEST_GAP, int(_GROWTH * self.evaluated)))
        cost = self.cost if self.evaluated else first_cost
        return trainer.step - self.evaluated > max(gap, _TRAINING_STEPS_PER_EVALUATION_STEP * cost)

    def looks_endless(self, trainer: BehaviorTrainer) -> bool:
        """Before the first evaluation, this goes by whether any training episode has ended."""
        if self.evaluated:
            return self.endless
        return trainer.experience is not None and trainer.step > 0 and not trainer.episodes
