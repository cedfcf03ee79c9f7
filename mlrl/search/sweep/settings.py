"""The `sweep` keys."""

from dataclasses import field
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from mlrl.core import limits
from mlrl.core.settings import BadKey, Count, CountOrZero, NonNegative, Number, Positive, flatten, settings
from mlrl.search.sweep.objectives import DEFAULT_OBJECTIVE, Objective, find_objective

DEFAULT_TRIALS, DEFAULT_SEEDS = 40, 10


def _as_mappings(entries: Any) -> Any:
    """One mapping stands for a list of one. Nested keys become dotted ones."""
    entries = [entries] if isinstance(entries, dict) else entries
    if not isinstance(entries, list | tuple) or not all(isinstance(each, dict) and each for each in entries):
        raise ValueError("should be a list of settings, such as [{trainer.beta:0.01},{trainer.beta:0.1}]")
    return [flatten(each) for each in entries]


def _as_games(entries: Any) -> Any:
    if not isinstance(entries, list | tuple) or not all(isinstance(each, str | dict) for each in entries):
        raise ValueError("should be a list of games, such as [basic,{env:gym,env.id:CartPole-v1}]")
    return _as_mappings([{"env": each} if isinstance(each, str) else each for each in entries])


@settings
class SweepSettings:
    space: dict[str, Any] = field(default_factory=dict)
    """The values to try for each key. If empty, the sweep starts from the general recipe and a portfolio."""
    trials: Annotated[Count, Field(le=limits.RUNS)] | None = None
    """Number of trials, not counting failed ones. Null is 7 runs' steps, or 40 trials of your own space."""
    minutes: Positive | None = None
    """Time limit for the search and the confirmation together."""
    trial_steps: Count | None = None
    """Agent steps in each trial and confirmation run, instead of `trainer.max_steps`."""
    trial_seeds: Annotated[Count, Field(le=100)] = 1
    """Number of seeds that each trial trains on each game. Its value is their mean."""
    envs: Annotated[tuple[dict[str, Any], ...], BeforeValidator(_as_games)] = ()
    """The games to find one set of settings for. Each is an `env` option, or a mapping of overrides."""
    enqueue: Annotated[tuple[dict[str, Any], ...], BeforeValidator(_as_mappings)] = ()
    """Settings to try first, each a mapping of keys to values."""
    start_from: str | None = None
    """The id or folder of an earlier sweep, whose three best trials are tried first."""
    storage: str | None = None
    """The URL of an Optuna database to keep the study in, instead of `study.log`."""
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
    """The Optuna pruner that stops poor trials early. `auto` is `halving` in a search space of your own."""
    confirm_seeds: Annotated[CountOrZero, Field(le=100)] | None = None
    """The most new seeds for a finalist. Rounds end at 5, 10, 20, 50 and 100. Null is 10, within budget."""
    finalists: Annotated[Count, Field(le=10)] = 2
    """The most trials to confirm on new seeds. They take turns, best first, until one is `better`."""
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
        if len(self.envs) > 1 and len(self.objectives) == 2:
            raise BadKey("objective", "a sweep over several games takes one objective")
        if len(self.envs) > 1 and self.sampler == "cmaes":
            raise BadKey("sampler", "cmaes takes one game. Use tpe or gp for several.")
        if self.runs_per_trial > 1 and self.pruner not in ("auto", "none"):
            raise BadKey("pruner", f"{self.pruner} takes one run per trial. Use none for several.")

    @property
    def games(self) -> int:
        return len(self.envs) or 1

    @property
    def runs_per_trial(self) -> int:
        return self.games * self.trial_seeds

    @property
    def seed_limit(self) -> int:
        return DEFAULT_SEEDS if self.confirm_seeds is None else self.confirm_seeds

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
        has_one_curve = first.follows_score and not others and self.runs_per_trial == 1
        return "halving" if has_one_curve and self.sampler != "grid" else "none"
