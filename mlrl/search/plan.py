"""A sweep as it was asked for: its files and overrides, read and checked before any trial."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mlrl.config.compose import Request
from mlrl.config.mlagents.documents import read
from mlrl.config.settings import JobSettings
from mlrl.core.errors import InputError, suggest
from mlrl.core.files import shipped
from mlrl.core.settings import as_data, parse
from mlrl.search import grammar
from mlrl.search.fairness import Rules
from mlrl.search.objectives import Result
from mlrl.search.parent import take_run_keys, whole_run
from mlrl.search.settings import MOST_RUNS, SweepSettings
from mlrl.search.space import Parameters, Space
from mlrl.search.start import Start, composing
from mlrl.training.folder import RunFolder
from mlrl.training.settings import RunSettings

_FALLBACK = "learning_rate"
"""The space of a trainer that has none of its own."""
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
        return [goal.measure(result) for goal in self.sweep.goals]


def shipped_sweeps() -> dict[str, Path]:
    return {path.stem: path for path in sorted(shipped("sweeps").glob("*.yaml"))}


def find_file(name: str) -> Path:
    """A file, or the name of one in ./sweeps or among those that ship."""
    known = shipped_sweeps() | {path.stem: path for path in Path("sweeps").glob("*.yaml")}
    if Path(name).is_file():
        return Path(name)
    if name not in known:
        raise InputError(f"'{name}' is neither a file nor the name of a sweep. {suggest(name, known)}")
    return known[name]


def make_plan(file: Path | None, request: Request) -> Plan:
    """`request.overrides` win over the file's. Those that list several values join its space."""
    data = read(file) if file else {}
    listed = data.pop("overrides", None) or []
    if not isinstance(listed, list) or not all(isinstance(word, str) for word in listed):
        raise InputError(f"{file}: overrides should be a list, such as [trainer=ppo, env=3dball]")
    words = _take_sweep_keys(grammar.latest([*listed, *request.overrides]), data)
    words, taken = take_run_keys(words)
    fixed, varied = grammar.separate(words, request.config_dir)
    sweep = parse(SweepSettings, {key: value for key, value in data.items() if value is not None}, "sweep")
    start = composing(replace(request, overrides=fixed))
    base = start({})
    replaced = varied
    entries = {key: entry for key, entry in sweep.space.items() if key not in replaced} | varied
    space = Space(entries or _default_space(base), request.config_dir)
    sweep = _settled(sweep, base)
    rules = Rules(base, sweep)
    plan = Plan(sweep, space, start, base, _own_values(space, base, fixed), whole_run(base, taken), rules)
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


def _default_space(base: JobSettings) -> dict[str, Any]:
    files = shipped_sweeps()
    space = read(files.get(base.trainer.name, files[_FALLBACK]))["space"]
    config = as_data(base)
    return {key: entry for key, entry in space.items() if _find(config, key) is not _ABSENT}


def _settled(sweep: SweepSettings, base: JobSettings) -> SweepSettings:
    """With what it takes from the run's own settings."""
    known = base.env.behavior_names
    if sweep.behavior and known is not None and sweep.behavior not in known:
        hint = suggest(sweep.behavior, known)
        raise InputError(f"sweep.behavior: this environment has no behavior '{sweep.behavior}'. {hint}")
    if sweep.target is None and any(goal.needs_target for goal in sweep.goals):
        if base.stop.score is None:
            raise InputError("sweep.target: this objective needs the score to reach, as in sweep.target=95")
        return replace(sweep, target=base.stop.score)
    return sweep


def _own_values(space: Space, base: JobSettings, overrides: Sequence[str]) -> Parameters:
    config = as_data(base) | {"curriculum": Rules.game_defaults(base) | as_data(base.curriculum)}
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


def _check(plan: Plan) -> None:
    if plan.base.env.for_evaluation(1) is None:
        raise InputError(
            "a sweep starts the game for every trial, which the Unity Editor cannot do. "
            "Make a build, and name it with env.path."
        )
    plan.base.check()
    for dimension in plan.space.dimensions:
        Rules.require_searchable(dimension.key)
    for extreme in plan.space.extremes():
        try:
            plan.full_config(extreme)
        except InputError as error:
            raise InputError(f"sweep.space, at {' '.join(grammar.overrides(extreme))}: {error}") from None
    if plan.sweep.sampler == "grid":
        plan.space.grid(MOST_RUNS)
