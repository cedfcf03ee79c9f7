"""Turns a sweep's files and overrides into a plan, which is validated before any trial starts."""

import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mlrl.config.compose import Request, for_several_runs
from mlrl.config.settings import JobSettings
from mlrl.core import limits
from mlrl.core.errors import InputError, suggest
from mlrl.core.settings import as_data, parse
from mlrl.envs.base import EnvSettings
from mlrl.envs.unity.settings import is_editor
from mlrl.runs.folder import RunFolder
from mlrl.search import grammar
from mlrl.search.base_config import BaseConfig
from mlrl.search.grammar import NumericRange
from mlrl.search.group import group_settings, split_group_keys, tuned_snapshot
from mlrl.search.space import Dimension, Parameters, Space, with_renamed_keys
from mlrl.search.sweep.constraints import TrialConstraints, default_env_parameters
from mlrl.search.sweep.files import SweepFiles, read_files, shipped_space
from mlrl.search.sweep.hydra_sweeper import OptunaSweeper
from mlrl.search.sweep.objectives import TrialMetrics
from mlrl.search.sweep.settings import SweepSettings
from mlrl.training.settings import RunSettings

log = logging.getLogger("mlrl")

_ABSENT = object()


@dataclass(frozen=True)
class SweepPlan:
    sweep: SweepSettings
    space: Space
    base_config: BaseConfig
    base: JobSettings
    """The user's own settings."""
    baseline: Parameters
    """The values that `base` has for the searched keys."""
    run: RunSettings
    constraints: TrialConstraints

    def trial_config(self, parameters: Parameters | None, seed: int) -> dict[str, Any]:
        """The config of a trial or confirmation run. None stands for the baseline."""
        return self.constraints.for_trial(self.full_config(parameters)) | {"seed": seed}

    def full_config(self, parameters: Parameters | None) -> dict[str, Any]:
        """The config of a full-length run, as in best.yaml."""
        settings = self.base if parameters is None else self.base_config.compose(parameters)
        return self.constraints.for_full_run(settings, parameters or {})

    def read_metrics(self, folder: RunFolder) -> TrialMetrics:
        return TrialMetrics.read(folder, self.sweep.behavior, self.constraints.steps, self.sweep.target)

    def measure(self, folder: RunFolder) -> list[float]:
        """Return a finished run's value for each objective."""
        metrics = self.read_metrics(folder)
        return [objective.measure(metrics) for objective in self.sweep.objectives]

    def record_objectives(self, folder: RunFolder, values: Sequence[float]) -> None:
        """Add them to the run's summary.json, from which they reach MLflow."""
        objectives = dict(zip(self.sweep.objective, values, strict=False))
        if (summary := folder.summary()) and summary.objectives != objectives:
            folder.write_summary(summary.replace(objectives=objectives))


def make_plan(names: Sequence[str | Path], request: Request) -> SweepPlan:
    """`request.overrides` take priority over the named files. Those with several values join the space."""
    files = read_files(names)
    with files.locating_errors(request.overrides):
        overrides, sweep = _read_sweep_keys(files, request)
        request = for_several_runs(replace(request, overrides=overrides))
        overrides, group_keys = split_group_keys(request.overrides)
        fixed, varied = grammar.split_fixed_and_varied(overrides, request.folders)
        base_config = BaseConfig(replace(request, overrides=fixed), files.mlagents_config)
        run = group_settings("sweep", base_config.compose({}), group_keys)
        base_config = base_config.with_tuned(tuned_snapshot("sweep", run))
        base = base_config.compose({}, quiet=False)
        sweep = _with_defaults_from(base, sweep)
        constraints = TrialConstraints(base, sweep)
        space = Space(sweep.space | varied or _default_space(base, constraints.behavior), request.folders)
        plan = SweepPlan(sweep, space, base_config, base, _baseline(space, base, fixed), run, constraints)
        _validate(plan)
    return plan


def _read_sweep_keys(files: SweepFiles, request: Request) -> tuple[list[str], SweepSettings]:
    """Apply the `sweep.*` overrides to the file's keys. Return the other overrides and the settings."""
    rest, data, typed = [], dict(files.sweep), [*files.overrides, *request.overrides]
    sweeper = OptunaSweeper.read(replace(request, overrides=typed))
    data["space"] = with_renamed_keys(data.get("space"), files.in_mlrl_keys)
    for override in map(files.in_mlrl_keys, sweeper.added_to(typed)):
        key, text = grammar.split(override)
        section, _, name = key.partition(".")
        if section != "sweep":
            rest.append(override)
        elif name.startswith("space."):
            rest.append(f"{name.removeprefix('space.')}={text}")
        elif name:
            data[name] = grammar.parse_single(key, text)
        else:
            raise InputError(f"give the sweep's name first, as in `mlrl sweep {text}`", key=key, value=text)
    sweep = parse(SweepSettings, {key: value for key, value in data.items() if value is not None}, "sweep")
    sweeper.check(sweep.objectives)
    return rest, sweep


def _default_space(base: JobSettings, behavior: str) -> dict[str, Any]:
    """The trainer's shipped space. If the behavior has settings of its own, those are the ones searched."""
    settings = base.behavior(behavior)
    prefix = f"behaviors.{behavior}." if as_data(base)["behaviors"].get(behavior) else ""
    config, space = as_data(settings), shipped_space(settings.trainer.name)
    return {prefix + key: entry for key, entry in space.items() if _lookup(config, key) is not _ABSENT}


def _with_defaults_from(base: JobSettings, sweep: SweepSettings) -> SweepSettings:
    """Fill in `sweep.behavior` and `sweep.target` from the user's settings."""
    known = base.env.behavior_names
    if sweep.behavior and known is not None and sweep.behavior not in known:
        hint = suggest(sweep.behavior, known)
        raise InputError(f"this environment has no behavior '{sweep.behavior}'. {hint}", key="sweep.behavior")
    if not sweep.behavior and len(names := known or base.behaviors) > 1:
        sweep = replace(sweep, behavior=min(names))
        log.info(f"Trials are scored by the behavior {sweep.behavior}. Set sweep.behavior to use another.")
    if sweep.target is None and any(objective.needs_target for objective in sweep.objectives):
        if base.stop.score is None:
            raise InputError(
                "this objective needs a score to reach, as in sweep.target=95", key="sweep.target"
            )
        return replace(sweep, target=base.stop.score)
    return sweep


def _baseline(space: Space, base: JobSettings, overrides: Sequence[str]) -> Parameters:
    config = as_data(base) | {"curriculum": default_env_parameters(base) | as_data(base.curriculum)}
    config["behaviors"] = {
        name: as_data(base.behavior(name)) for name in base.env.behavior_names or base.behaviors
    }
    typed = dict(map(grammar.split, overrides))
    baseline: Parameters = {}
    for dimension in space.dimensions:
        key = dimension.key
        value = _lookup(config, key)
        if isinstance(value, Mapping) and "." not in key:  # The value of a config group is its option's name.
            option = list(value) if key == "reward_signal" else value.get("name", "none")
            value = grammar.parse_single(key, typed[key]) if key in typed else option
        if dimension.applies(baseline) and value is not _ABSENT:
            baseline[key] = value
    return baseline


def _lookup(data: Any, dotted_key: str) -> Any:
    for part in dotted_key.split("."):
        if isinstance(data, list):
            data = {str(index): item for index, item in enumerate(data)}
        if not isinstance(data, Mapping) or part not in data:
            return _ABSENT
        data = data[part]
    return data


def _validate(plan: SweepPlan) -> None:
    _require_evaluation_env(plan.base.env)
    plan.base.check()
    for dimension in plan.space.dimensions:
        plan.constraints.require_searchable(dimension.key)
    for dimension in plan.space.dimensions:
        for value in dimension.extremes:
            _validate_value(plan, dimension, value)
    if plan.sweep.sampler == "grid":
        plan.space.grid(limits.RUNS)


def _require_evaluation_env(env: EnvSettings) -> None:
    if is_editor(env):
        raise InputError(
            "a sweep starts the game for every trial, which the Unity Editor cannot do. "
            "Make a build, and name it with env.path."
        )
    if env.for_evaluation(1) is None:
        key, value = ("env", env.name) if getattr(env, "eval_player", True) else ("env.eval_player", "false")
        problem = f"a sweep needs an environment to evaluate its trials in, and {key}={value} provides none."
        raise InputError(f"{problem} A multirun (`mlrl -m`) does not need one.", key=key)


def _validate_value(plan: SweepPlan, dimension: Dimension, value: Any) -> None:
    """Check that one bound or choice gives valid settings, and that searching its key has an effect."""
    key, values, behavior = dimension.key, dimension.values, plan.constraints.behavior
    try:
        config = plan.full_config(dict(dimension.conditions) | {key: value})
    except InputError as error:
        conditions = "".join(f", with {each}" for each in grammar.to_overrides(dict(dimension.conditions)))
        problem = error.args[0] if error.key == key else error
        raise InputError(f"{problem} (in the search space{conditions})", key=key, value=value) from None
    # The bounds of interval(1, 9) are valid integers, but the values between them are not.
    if isinstance(values, NumericRange) and values.step is None and isinstance(_lookup(config, key), int):
        bounds = f"{math.ceil(values.low)}, {math.floor(values.high)}"
        raise InputError(f"takes integers. Write int(interval({bounds})).", key=key)
    # A behavior's own value hides the shared one. The config lists it only where the two differ.
    if "." in key and _lookup(config["behaviors"].get(behavior), key) is not _ABSENT:
        problem = f"has no effect, because {behavior} has its own value. Search behaviors.{behavior}.{key}."
        raise InputError(problem, key=key)
