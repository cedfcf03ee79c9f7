"""A sweep as it was asked for: its files and overrides, read and checked before any trial."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mlrl.config.compose import Request
from mlrl.config.settings import JobSettings
from mlrl.core import limits
from mlrl.core.errors import InputError, suggest
from mlrl.core.settings import as_data, parse
from mlrl.envs.base import EnvSettings
from mlrl.envs.unity.settings import UnitySettings, is_editor
from mlrl.runs.folder import RunFolder
from mlrl.search import grammar
from mlrl.search.base_config import Start
from mlrl.search.grammar import Span
from mlrl.search.group import require_resumable, take_run_keys, whole_run
from mlrl.search.space import Dimension, Parameters, Space
from mlrl.search.sweep.constraints import Rules
from mlrl.search.sweep.files import Sources, read_sources, shipped_space
from mlrl.search.sweep.objectives import Result
from mlrl.search.sweep.settings import SweepSettings
from mlrl.training.settings import RunSettings

log = logging.getLogger("mlrl")

_ABSENT = object()


@dataclass(frozen=True)
class Plan:
    sweep: SweepSettings
    space: Space
    start: Start
    base: JobSettings
    """The user's own settings."""
    own: Parameters
    """What those settings have for the searched keys."""
    run: RunSettings
    rules: Rules

    def trial_config(self, parameters: Parameters | None, seed: int) -> dict[str, Any]:
        """The settings of one run. None stands for the user's own."""
        return self.rules.for_trial(self.full_config(parameters)) | {"seed": seed}

    def full_config(self, parameters: Parameters | None) -> dict[str, Any]:
        settings = self.base if parameters is None else self.start(parameters)
        return self.rules.for_any_run(settings, parameters or {})

    def result(self, folder: RunFolder) -> Result:
        return Result.read(folder, self.sweep.behavior, self.rules.steps, self.sweep.target)

    def measure(self, folder: RunFolder) -> list[float]:
        """A finished run's value for each objective."""
        result = self.result(folder)
        return [goal.measure(result) for goal in self.sweep.objectives]


def make_plan(files: Sequence[str | Path], request: Request) -> Plan:
    """`request.overrides` win over the files. Those that list several values join the space."""
    sources = read_sources(files)
    with sources.blaming(request.overrides):
        return _plan(sources, request)


def _plan(sources: Sources, request: Request) -> Plan:
    words, taken = take_run_keys(_take_sweep_keys([*sources.overrides, *request.overrides], sources.sweep))
    fixed, varied = grammar.separate(words, request.config_dir)
    sweep = parse(SweepSettings, {key: own for key, own in sources.sweep.items() if own is not None}, "sweep")
    start = Start(replace(request, overrides=fixed), sources.config)
    base = start({}, quiet=False)
    run = whole_run(base, taken)
    require_resumable("sweep", run)
    rules = Rules(base, _settled(sweep, base))
    space = Space(sweep.space | varied or _default_space(rules), request.config_dir)
    plan = Plan(rules.sweep, space, start, base, _own_values(space, base, fixed), run, rules)
    _check(plan)
    return plan


def _take_sweep_keys(words: Sequence[str], data: dict[str, Any]) -> list[str]:
    """Lay the `sweep.*` overrides over a file's data, and return the others."""
    rest = []
    for word in words:
        key, text = grammar.split(word)
        group, _, name = key.partition(".")
        if group != "sweep":
            rest.append(word)
        elif name.startswith("space."):
            rest.append(f"{name.removeprefix('space.')}={text}")
        elif name:
            data[name] = grammar.one(key, text)
        else:
            raise InputError(f"{word}: name the sweep first, as in `mlrl sweep {text}`")
    return rest


def _default_space(rules: Rules) -> dict[str, Any]:
    """Where the behavior that counts has settings of its own, those are the ones to search."""
    own = rules.base.behavior(rules.behavior)
    prefix = f"behaviors.{rules.behavior}." if as_data(rules.base)["behaviors"].get(rules.behavior) else ""
    config, space = as_data(own), shipped_space(own.trainer.name)
    return {prefix + key: entry for key, entry in space.items() if _find(config, key) is not _ABSENT}


def _settled(sweep: SweepSettings, base: JobSettings) -> SweepSettings:
    """With what it takes from the run's own settings."""
    known = base.env.behavior_names
    if sweep.behavior and known is not None and sweep.behavior not in known:
        hint = suggest(sweep.behavior, known)
        raise InputError(f"sweep.behavior: this environment has no behavior '{sweep.behavior}'. {hint}")
    if not sweep.behavior and len(names := known or base.behaviors) > 1:
        sweep = replace(sweep, behavior=min(names))
        log.info(f"The results of {sweep.behavior} count. sweep.behavior picks another.")
    if sweep.target is None and any(goal.needs_target for goal in sweep.objectives):
        if base.stop.score is None:
            raise InputError("sweep.target: this objective needs the score to reach, as in sweep.target=95")
        return replace(sweep, target=base.stop.score)
    return sweep


def _own_values(space: Space, base: JobSettings, overrides: Sequence[str]) -> Parameters:
    config = as_data(base) | {"curriculum": Rules.game_defaults(base) | as_data(base.curriculum)}
    config["behaviors"] = {
        name: as_data(base.behavior(name)) for name in base.env.behavior_names or base.behaviors
    }
    typed = dict(map(grammar.split, overrides))
    own: Parameters = {}
    for dimension in space.dimensions:
        key = dimension.key
        value = _find(config, key)
        if isinstance(value, Mapping) and "." not in key:  # A whole group.
            listed = list(value) if key == "reward_signal" else value.get("name", "none")
            value = grammar.one(key, typed[key]) if key in typed else listed
        if dimension.applies(own) and value is not _ABSENT:
            own[dimension.key] = value
    return own


def _find(data: Any, key: str) -> Any:
    for part in key.split("."):
        if isinstance(data, list):
            data = {str(index): item for index, item in enumerate(data)}
        if not isinstance(data, Mapping) or part not in data:
            return _ABSENT
        data = data[part]
    return data


def _require_whole(plan: Plan, dimension: Dimension) -> None:
    """The bounds of `interval(1, 9)` would pass for a count, and every value between them fail."""
    span = dimension.values
    if isinstance(span, Span) and span.step is None and span.low.is_integer() and span.high.is_integer():
        config = plan.full_config(dict(dimension.when) | {dimension.key: span.high})
        if isinstance(_find(config, dimension.key), int):
            fixed = f"int(interval({span.low:.0f}, {span.high:.0f}))"
            raise InputError(f"sweep.space: {dimension.key} takes whole numbers. Write {fixed}.")


def _require_effect(plan: Plan, parameters: Parameters, config: Mapping[str, Any]) -> None:
    """A behavior's own value hides the shared one. The config lists it only where the two differ."""
    key, name = list(parameters)[-1], plan.rules.behavior
    if "." in key and _find(config["behaviors"].get(name), key) is not _ABSENT:
        raise InputError(f"{name} has its own value, so this changes nothing. Search behaviors.{name}.{key}.")


def _require_scoring_game(env: EnvSettings) -> None:
    if is_editor(env):
        raise InputError(
            "a sweep starts the game for every trial, which the Unity Editor cannot do. "
            "Make a build, and name it with env.path."
        )
    if env.for_evaluation(1) is None:
        cause = "env.eval_player=false" if isinstance(env, UnitySettings) else f"env={env.name}"
        raise InputError(
            f"{cause} leaves no game to score trials in, which a sweep needs. `mlrl -m` can do without."
        )


def _check(plan: Plan) -> None:
    _require_scoring_game(plan.base.env)
    plan.base.check()
    for dimension in plan.space.dimensions:
        Rules.require_searchable(dimension.key)
        _require_whole(plan, dimension)
        if plan.sweep.trial_steps and dimension.key.endswith("trainer.max_steps"):
            raise InputError(
                f"sweep.space: {dimension.key} cannot be searched, since sweep.trial_steps sets it"
            )
    for extreme in plan.space.extremes():
        try:
            _require_effect(plan, extreme, plan.full_config(extreme))
        except InputError as error:
            raise InputError(f"sweep.space, at {' '.join(grammar.overrides(extreme))}: {error}") from None
    if plan.sweep.sampler == "grid":
        plan.space.grid(limits.RUNS)
