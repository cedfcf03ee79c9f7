"""The `sweep` keys."""

from dataclasses import field
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from mlrl.core import limits
from mlrl.core.settings import BadKey, Count, CountOrZero, NonNegative, Number, Positive, settings
from mlrl.report.sweep.verdict import FINALISTS, SEEDS
from mlrl.search.sweep.objectives import DEFAULT_OBJECTIVE, Objective, find_objective

DEFAULT_TRIALS = 40


@settings
class SweepSettings:
    space: dict[str, Any] = field(default_factory=dict)
    """The values to try for each key. If empty, the trainer's default search space is used."""
    trials: Annotated[Count, Field(le=limits.RUNS)] | None = None
    """Number of trials, not counting failed ones. Null means 40, a whole grid, or all that fit `minutes`."""
    minutes: Positive | None = None
    """Time limit for the search and the confirmation together."""
    trial_steps: Count | None = None
    """Agent steps in each trial and confirmation run, instead of `trainer.max_steps`."""
    objective: Annotated[
        tuple[str, ...], BeforeValidator(lambda names: [names] if isinstance(names, str) else names)
    ] = (DEFAULT_OBJECTIVE,)
    """What to optimize. Two objectives give a Pareto front, and the confirmation uses the first."""
    target: Number | None = None
    """The target score of `steps_to_target` and `seconds_to_target`. Null uses `stop.score`."""
    behavior: str | None = None
    """The behavior that trials are scored by. Null uses the first in alphabetical order."""
    sampler: Literal["tpe", "random", "grid", "cmaes", "gp"] = "tpe"
    """The Optuna sampler that chooses each trial's values."""
    pruner: Literal["auto", "halving", "median", "hyperband", "none"] = "auto"
    """The Optuna pruner that stops poor trials early. `auto` is `halving` for one score-based objective."""
    confirm_seeds: Annotated[CountOrZero, Field(le=100)] = SEEDS
    """Number of new seeds for each finalist and for your own settings. A verdict needs at least 5."""
    finalists: Annotated[Count, Field(le=10)] = FINALISTS
    """Number of best trials to confirm on new seeds."""
    margin: NonNegative | None = None
    """The largest gain that does not matter, in the objective's units. Null is 5% of your settings' mean."""
    stop_on_game_error: bool = True
    """Whether to stop once trials show a fault of the game that no setting can cure, such as `no_reward`."""

    def __post_init__(self) -> None:
        if len(self.objectives) not in (1, 2) or len(set(self.objective)) < len(self.objectives):
            raise BadKey(
                "objective", f"takes one objective or two different ones, not {list(self.objective)}"
            )
        if len(self.objectives) == 2 and self.sampler == "cmaes":
            raise BadKey("sampler", "cmaes takes one objective. Use tpe or gp for two.")
        if len(self.objectives) == 2 and self.pruner not in ("auto", "none"):
            raise BadKey("pruner", f"{self.pruner} takes one objective. Use none for two.")

    @property
    def objectives(self) -> list[Objective]:
        return [find_objective(name) for name in self.objective]

    @property
    def maximize(self) -> bool:
        """The direction of the first objective."""
        return self.objectives[0].maximize

    @property
    def pruner_name(self) -> str:
        """The pruner in effect. `auto` does not prune a grid, whose purpose is to measure every point."""
        if self.pruner != "auto":
            return self.pruner
        first, *others = self.objectives
        return "halving" if first.follows_score and not others and self.sampler != "grid" else "none"
