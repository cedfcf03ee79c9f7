"""A game of a sweep: the user's settings on it, and the configs and results of its runs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from mlrl.config.settings import JobSettings
from mlrl.core.settings import as_data
from mlrl.runs.folder import RunFolder
from mlrl.runs.records import BehaviorSummary
from mlrl.search import grammar
from mlrl.search.base_config import BaseConfig
from mlrl.search.space import Parameters
from mlrl.search.sweep.constraints import TrialConstraints, default_env_parameters
from mlrl.search.sweep.objectives import TrialMetrics

ABSENT = object()


@dataclass(frozen=True)
class Game:
    base_config: BaseConfig
    constraints: TrialConstraints
    env: Parameters
    """Its entry in `sweep.envs`, if there is one."""

    @property
    def base(self) -> JobSettings:
        """The user's own settings."""
        return self.constraints.base

    @property
    def prefix(self) -> str:
        """What precedes a key of the scored behavior. It is empty unless that has settings of its own."""
        behavior = self.constraints.behavior
        return f"behaviors.{behavior}." if as_data(self.base)["behaviors"].get(behavior) else ""

    def trial_config(self, parameters: Parameters | None, seed: int) -> dict[str, Any]:
        """The config of a trial or confirmation run. None stands for the baseline."""
        return self.constraints.for_trial(self.full_config(parameters)) | {"seed": seed}

    def full_config(self, parameters: Parameters | None) -> dict[str, Any]:
        """The config of a full-length run, as in best.yaml."""
        settings = self.base if parameters is None else self.base_config.compose(parameters)
        return self.constraints.for_full_run(settings, parameters or {})

    def own_values(self, keys: Iterable[str]) -> Parameters:
        """The user's values for those of the keys that have one."""
        base, typed = self.base, dict(map(grammar.split, self.base_config.overrides))
        config = as_data(base) | {"curriculum": default_env_parameters(base) | as_data(base.curriculum)}
        config["behaviors"] = {
            name: as_data(base.behavior(name)) for name in base.env.behavior_names or base.behaviors
        }
        values = {}
        for key in keys:
            value = lookup(config, key)
            if isinstance(value, Mapping) and "." not in key:  # A config group's value is its option's name.
                option = list(value) if key == "reward_signal" else value.get("name", "none")
                value = grammar.parse_single(key, typed[key]) if key in typed else option
            if value is not ABSENT:
                values[key] = value
        return values

    def read_metrics(self, folder: RunFolder) -> TrialMetrics:
        sweep = self.constraints.sweep
        return TrialMetrics.read(folder, sweep.behavior, self.constraints.steps, sweep.target)

    def measure(self, folder: RunFolder) -> list[float]:
        """Return a finished run's value for each objective."""
        metrics = self.read_metrics(folder)
        return [objective.measure(metrics) for objective in self.constraints.sweep.objectives]

    def took_no_update(self, folder: RunFolder) -> bool:
        """Such a run scores its initial weights, whatever its settings are."""
        result = self._result(folder)
        return result is not None and result.as_dict().get("updates") == 0

    def cost(self, folder: RunFolder, parameters: Mapping[str, Any] | None) -> float:
        """The steps that a run took, in complete runs. Its last frame may pass the limit, and is free."""
        result = self._result(folder)
        share = result.steps / max(self.constraints.steps, 1) if result else 0
        return share if any(key.endswith("trainer.max_steps") for key in parameters or ()) else min(share, 1)

    def _result(self, folder: RunFolder) -> BehaviorSummary | None:
        summary = folder.summary()
        return summary.behavior(self.constraints.sweep.behavior) if summary else None


@dataclass(frozen=True)
class PlannedRun:
    name: str
    game: Game
    seed: int

    @property
    def varied(self) -> Parameters:
        """What sets it apart from the other runs with the same parameters."""
        return self.game.env | {"seed": self.seed}


def agreed(values: Sequence[Mapping[str, Any]]) -> Parameters:
    """The entries that are the same for every game."""
    return {
        key: value for key, value in values[0].items() if all(v.get(key, ABSENT) == value for v in values)
    }


def lookup(data: Any, dotted_key: str) -> Any:
    for part in dotted_key.split("."):
        if isinstance(data, list):
            data = {str(index): item for index, item in enumerate(data)}
        if not isinstance(data, Mapping) or part not in data:
            return ABSENT
        data = data[part]
    return data
