"""What every trial shares, so that none wins by an easier game, a longer run or a kinder evaluation."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from mlrl.config.settings import JobSettings
from mlrl.core.errors import InputError
from mlrl.core.settings import as_data
from mlrl.search.sweep.objectives import LOOKS
from mlrl.search.sweep.settings import SweepSettings

_SEARCHABLE_ENV = ("env.num_envs", "env.agents", "env.num_areas", "env.time_scale")
"""These change how experience is gathered, and not the game that is scored."""
_FIXED = {
    "seed": "the sweep gives each run its own seed",
    "env": "trials would be scored on different games. Search curriculum.NAME, or compare with `mlrl -m`",
    "eval": "every trial is scored in the same way",
    "run": "it does not change what is learnt",
    "tracking": "it does not change what is learnt",
}


@dataclass(frozen=True)
class Rules:
    base: JobSettings
    sweep: SweepSettings

    @staticmethod
    def require_searchable(key: str) -> None:
        reason = _FIXED.get(key.split(".")[0])
        if reason and key not in _SEARCHABLE_ENV:
            raise InputError(f"sweep.space: {key} cannot be searched, since {reason}")

    @staticmethod
    def game_defaults(settings: JobSettings) -> dict[str, float]:
        """The environment parameters' values when nothing sets them. Only built-in tasks tell."""
        return dict(getattr(getattr(settings.env, "task", None), "parameters", {}))

    def for_any_run(self, settings: JobSettings, searched: Collection[str]) -> dict[str, Any]:
        """A candidate's config, scored as the user's own settings are and given as many steps."""
        config = as_data(settings)
        scored = as_data(self.base.evaluation_parameters)
        defaults = self.game_defaults(self.base)
        for name in settings.curriculum.keys() - scored.keys():
            if name not in defaults:
                raise InputError(
                    f"trials need one value of {name} to be scored on. Set eval.parameters.{name}."
                )
            scored[name] = defaults[name]
        config["eval"] = as_data(self.base.eval) | {"parameters": scored}
        if "trainer.max_steps" not in searched:
            config["trainer"]["max_steps"] = self.base.trainer.max_steps
        if "env.time_scale" in searched:
            own = as_data(self.base.env)
            config["env"]["eval_time_scale"] = own["eval_time_scale"] or own["time_scale"]
        return config

    def for_trial(self, config: dict[str, Any]) -> dict[str, Any]:
        """At the sweep's length, and evaluated at the same steps as every other trial."""
        if steps := self.sweep.trial_steps:
            for trainer in [
                config["trainer"],
                *(each.get("trainer", {}) for each in config["behaviors"].values()),
            ]:
                frequency = min(trainer.get("summary_freq", steps), max(steps // LOOKS, 1))
                if trainer is config["trainer"] or "summary_freq" in trainer:
                    trainer["summary_freq"] = frequency
                if trainer is config["trainer"] or {"max_steps", "name"} & trainer.keys():
                    trainer.update(max_steps=steps, steps_per_agent=False)
        config["eval"]["interval"] = self.interval
        if all(goal.needs_target for goal in self.sweep.objectives):
            config["stop"]["score"] = self.sweep.target
        return config

    @property
    def behavior(self) -> str:
        """The one whose results count. Empty when only the running game can tell."""
        return self.sweep.behavior or min(self.base.env.behavior_names or self.base.behaviors or [""])

    @property
    def steps(self) -> int:
        """The length of a trial."""
        return self.sweep.trial_steps or self.base.behavior(self.behavior).trainer.max_steps

    @property
    def interval(self) -> int:
        """The user's own, if it gives a trial a curve."""
        own = self.base.eval.interval
        return own if own and own <= self.steps // 4 else max(self.steps // LOOKS, 1)
