"""Keeps trials comparable, so that none wins through an easier game, a longer run or another evaluation."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from mlrl.config.settings import JobSettings
from mlrl.core.errors import InputError
from mlrl.core.settings import as_data
from mlrl.search.sweep.objectives import EVALS_PER_TRIAL
from mlrl.search.sweep.settings import SweepSettings

_COLLECTION_KEYS = ("num_envs", "agents", "num_areas", "time_scale")
"""These `env` keys change how experience is collected, but not the game that is evaluated."""
_OPEN_ENDED_STEPS = 10**8
"""A limit this high means "until it is stopped", so such trials are evaluated as a single run would be."""
_WHY_NOT_SEARCHABLE = {
    "seed": "the sweep gives each run its own seed",
    "eval": "every trial is scored in the same way",
    "run": "it does not affect learning",
    "tracking": "it does not affect learning",
    "sweep": "it belongs to the sweep itself",
}
_OTHER_GAME = "trials would be scored on different games. List them in sweep.envs, or compare with `mlrl -m`"


def default_env_parameters(settings: JobSettings) -> dict[str, float]:
    """The default values of the environment parameters. Only built-in tasks declare them."""
    return dict(getattr(getattr(settings.env, "task", None), "parameters", {}))


@dataclass(frozen=True)
class TrialConstraints:
    base: JobSettings
    sweep: SweepSettings

    @property
    def behavior(self) -> str:
        """The behavior that trials are scored by. It is empty if only the running game knows its name."""
        return self.sweep.behavior or min(self.base.env.behavior_names or self.base.behaviors or [""])

    @property
    def steps(self) -> int:
        return self.sweep.trial_steps or self.base.behavior(self.behavior).trainer.max_steps

    @property
    def eval_interval(self) -> int:
        """The user's `eval.interval`, provided that it gives a trial at least four evaluations."""
        interval = self.base.eval.interval
        return interval if interval and interval <= self.steps // 4 else max(self.steps // EVALS_PER_TRIAL, 1)

    def require_searchable(self, key: str) -> None:
        reason = _WHY_NOT_SEARCHABLE.get(key.split(".")[0])
        if self.sweep.trial_steps and key.endswith("trainer.max_steps"):
            reason = "sweep.trial_steps sets it"
        elif key in ("env", "env.name", "env.id", "env.path"):
            reason = _OTHER_GAME
        elif key.startswith("env.eval_"):
            reason = _WHY_NOT_SEARCHABLE["eval"]
        elif key.startswith("env.") and self.base.env.sequential:
            reason = "trials would be scored on different data"
        if reason:
            raise InputError(f"cannot be searched, because {reason}", key=key)

    def for_full_run(self, settings: JobSettings, searched: Collection[str]) -> dict[str, Any]:
        """The config of `settings`, trained as long as the baseline and evaluated in the baseline's game."""
        config = as_data(settings)
        eval_parameters = as_data(self.base.evaluation_parameters)
        defaults = default_env_parameters(self.base)
        for name in settings.curriculum.keys() - eval_parameters.keys():
            if name not in defaults:
                problem = (
                    f"all trials must be evaluated with one value of {name}. Set eval.parameters.{name}."
                )
                raise InputError(problem, key=f"curriculum.{name}")
            eval_parameters[name] = defaults[name]
        config["eval"] = as_data(self.base.eval) | {"parameters": eval_parameters}
        if own_game := self._own_game(settings):
            config["eval"]["env_settings"] = own_game | config["eval"]["env_settings"]
        if "trainer.max_steps" not in searched:
            config["trainer"]["max_steps"] = self.base.trainer.max_steps
        if "env.time_scale" in searched:
            env = as_data(self.base.env)
            config["env"]["eval_time_scale"] = env["eval_time_scale"] or env["time_scale"]
        return config

    def _own_game(self, settings: JobSettings) -> dict[str, Any]:
        """The user's values for the `env` keys that these settings change."""
        own, changed = as_data(self.base.env), as_data(settings.env)
        keys = [key for key in own if key not in _COLLECTION_KEYS and own[key] != changed.get(key)]
        if settings.env.label != self.base.env.label:
            raise InputError(f"cannot be searched, because {_OTHER_GAME}", key=f"env.{keys[0]}")
        return {key: own[key] for key in keys}

    def for_trial(self, config: dict[str, Any]) -> dict[str, Any]:
        """Shorten a config to `sweep.trial_steps`, and evaluate it at the same steps as every other trial."""
        if steps := self.sweep.trial_steps:
            for section in [config, *config["behaviors"].values()]:
                trainer = section.get("trainer", {})  # A behavior lists only the keys that it overrides.
                if "summary_freq" in trainer:
                    trainer["summary_freq"] = min(trainer["summary_freq"], max(steps // EVALS_PER_TRIAL, 1))
                if {"max_steps", "name"} & trainer.keys():
                    trainer.update(max_steps=steps, steps_per_agent=False)
        open_ended = self.steps >= _OPEN_ENDED_STEPS and self.eval_interval != self.base.eval.interval
        config["eval"]["interval"] = None if open_ended else self.eval_interval
        if all(objective.needs_target for objective in self.sweep.objectives):
            config["stop"]["score"] = self.sweep.target
        return config
