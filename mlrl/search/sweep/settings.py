"""The `sweep` keys."""

from dataclasses import field
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from mlrl.core import limits
from mlrl.core.settings import BadKey, Count, CountOrZero, NonNegative, Number, Positive, settings
from mlrl.report.verdict import FINALISTS, SEEDS
from mlrl.search.sweep.objectives import DEFAULT, Goal, find_goal

TRIALS = 40
"""The budget of a sweep that states none."""


@settings
class SweepSettings:
    space: dict[str, Any] = field(default_factory=dict)
    """By key, the values to try. Empty takes the space that ships for the trainer."""
    trials: Annotated[Count, Field(le=limits.RUNS)] | None = None
    """Complete and pruned trials to run. Null means 40, a whole grid, or as many as `minutes` allow."""
    minutes: Positive | None = None
    """The time for the search and the confirmation together."""
    trial_steps: Count | None = None
    """Steps of each trial and confirmation run, in place of `trainer.max_steps`."""
    objective: Annotated[
        tuple[str, ...], BeforeValidator(lambda names: [names] if isinstance(names, str) else names)
    ] = (DEFAULT,)
    """What to improve. Two give a Pareto front, and the first is the one that is confirmed."""
    target: Number | None = None
    """The score that `steps_to_target` and `seconds_to_target` wait for. Null takes `stop.score`."""
    behavior: str | None = None
    """Whose results count. Null takes the first by name."""
    sampler: Literal["tpe", "random", "grid", "cmaes", "gp"] = "tpe"
    """How the next trial is chosen."""
    pruner: Literal["auto", "halving", "median", "hyperband", "none"] = "auto"
    """How a lagging trial is stopped. `auto` is `halving` for one objective that follows the score."""
    confirm_seeds: Annotated[CountOrZero, Field(le=100)] = SEEDS
    """Unseen seeds for each finalist and for your own settings. A verdict takes 5."""
    finalists: Annotated[Count, Field(le=10)] = FINALISTS
    """How many of the best trials are confirmed."""
    margin: NonNegative | None = None
    """The largest gain that does not matter, in the objective's units. Null is 5% of your settings' mean."""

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
    def objectives(self) -> list[Goal]:
        return [find_goal(name) for name in self.objective]

    @property
    def pruning(self) -> str:
        """The pruner in effect. A grid is asked for to see every point, so `auto` leaves it whole."""
        if self.pruner != "auto":
            return self.pruner
        first, *others = self.objectives
        return "halving" if first.follows_score and not others and self.sampler != "grid" else "none"
