"""Turns a sweep's files and overrides into a plan, which is validated before any trial starts."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mlrl.config.compose import Request, for_several_runs
from mlrl.config.overrides import Override
from mlrl.config.settings import JobSettings
from mlrl.config.tuned import TunedFiles
from mlrl.core import limits
from mlrl.core.errors import InputError, suggest
from mlrl.core.settings import as_data, parse
from mlrl.envs.base import EnvSettings
from mlrl.envs.unity.settings import is_editor
from mlrl.mlagents import config as mlagents
from mlrl.report.comparison.labels import number_duplicates
from mlrl.runs.folder import RunFolder
from mlrl.search import grammar
from mlrl.search.base_config import BaseConfig
from mlrl.search.grammar import NumericRange
from mlrl.search.group import (
    RunGroup,
    group_settings,
    latest_match,
    split_group_keys,
    trial_name,
    tuned_snapshot,
)
from mlrl.search.space import Dimension, Parameters, Space, with_renamed_keys
from mlrl.search.sweep import starts
from mlrl.search.sweep.constraints import TrialConstraints
from mlrl.search.sweep.files import SweepFiles, read_files
from mlrl.search.sweep.games import ABSENT, Game, PlannedRun, agreed, lookup
from mlrl.search.sweep.hydra_sweeper import OptunaSweeper
from mlrl.search.sweep.proposals import Proposal, Proposer
from mlrl.search.sweep.saved import Command, SavedSweep, only_resumes, overrides_to_save, resume_key
from mlrl.search.sweep.settings import SweepSettings
from mlrl.training.settings import RunSettings
from mlrl.utils.files import user_path

log = logging.getLogger("mlrl")

_CONFIRMATION_SEED = 1_000_000
"""Added to the user's seed. Trials count up from that seed, so the two phases never share one."""
_TEXT_KEYS = ("start_from", "storage")
_BUDGET_KEYS = ("trials", "minutes")


@dataclass(frozen=True)
class SweepPlan:
    sweep: SweepSettings
    space: Space
    games: Sequence[Game]
    starts: Sequence[Proposal]
    """The settings to try first, beginning with the user's own."""
    run: RunSettings
    command: Command
    earlier: Sequence[Parameters] = ()
    """The entries of `sweep.enqueue` that came from `sweep.start_from`."""

    @property
    def base(self) -> JobSettings:
        """The user's own settings, on the first game."""
        return self.games[0].base

    @property
    def base_config(self) -> BaseConfig:
        return self.games[0].base_config

    @property
    def baseline(self) -> Parameters:
        """The user's values for the searched keys, where all games agree."""
        return self.starts[0].parameters

    @property
    def config(self) -> dict[str, Any]:
        """The sweep's config.yaml."""
        return as_data(self.base) | {"sweep": as_data(self.sweep) | {"space": self.space.as_data()}}

    @property
    def game_names(self) -> list[str]:
        return number_duplicates([game.base.env.label for game in self.games])

    def proposer(self) -> Proposer:
        grid, local = self.sweep.sampler == "grid", self.command.default_space
        return Proposer(self.space, self.starts, self.base.seed, grid=grid, local=local)

    def trial_runs(self, number: int) -> list[PlannedRun]:
        """One for each seed of each game. The first has the trial's name."""
        name, first = trial_name(number), self.base.seed + number * self.sweep.runs_per_trial
        return [
            PlannedRun(f"{name}-{index + 1}" if index else name, game, first + index)
            for index, game in enumerate([*self.games] * self.sweep.trial_seeds)
        ]

    def is_untrained(self, number: int, group: RunGroup) -> bool:
        """Whether any run of this trial ended without an update."""
        return any(run.game.took_no_update(group.child(run.name)) for run in self.trial_runs(number))

    def confirmation_runs(self, label: str, index: int) -> list[PlannedRun]:
        """The runs behind a candidate's nth value, one for each game."""
        first = self.base.seed + _CONFIRMATION_SEED + index * len(self.games)
        return [
            PlannedRun(f"confirm-{label}-{seed}", game, seed) for seed, game in enumerate(self.games, first)
        ]

    def record_objectives(self, folder: RunFolder, values: Sequence[float]) -> None:
        """Add them to the run's summary.json, from which they reach MLflow."""
        objectives = dict(zip(self.sweep.objective, values, strict=False))
        if (summary := folder.summary()) and summary.objectives != objectives:
            folder.write_summary(summary.replace(objectives=objectives))


def make_plan(names: Sequence[str | Path], request: Request) -> SweepPlan:
    """`request.overrides` take priority over the named files, and those over a resumed sweep's settings."""
    files = read_files(names)
    with files.locating_errors(request.overrides):
        request = replace(request, overrides=[*files.overrides, *request.overrides])
        saved = _named_sweep(request.overrides)
        plan = _assemble(files, request, saved)
        if plan.run.resume and not saved and (saved := SavedSweep.find(_resumed_folder(plan))):
            name = [] if plan.run.id else [f"run.id={grammar.format_value(saved.folder.path.name)}"]
            plan = _assemble(files, replace(request, overrides=[*request.overrides, *name]), saved)
        _validate(plan)
    return plan


def _named_sweep(overrides: Sequence[str]) -> SavedSweep | None:
    """The sweep to resume, if the overrides alone say which it is."""
    words = [word for word in overrides if grammar.split(word)[0] in ("run.id", "run.root", "run.resume")]
    run = {each.key: each.value for each in map(Override.parse, words)}
    if run.get("run.resume") is not True or not run.get("run.id"):
        return None
    return SavedSweep.find(user_path(str(run.get("run.root") or RunSettings().root), str(run["run.id"])))


def _resumed_folder(plan: SweepPlan) -> Path:
    """Without `run.id`, the latest sweep with these settings. A default space differs between releases."""

    def key(config: Any) -> dict[str, Any]:
        space: dict[str, Any] = {"space": {}} if plan.command.default_space else {}
        return resume_key({**config, "sweep": config["sweep"] | space})

    return replace(plan.run, id=plan.run.id or latest_match("sweep", plan.run, plan.config, key)).path


def _assemble(files: SweepFiles, request: Request, saved: SavedSweep | None) -> SweepPlan:
    is_repeated = files.path or files.mlagents_config or request.config_name
    from_saved = saved if saved and not is_repeated and only_resumes(request.overrides) else None
    complete = from_saved.complete_settings() if from_saved and from_saved.command.overrides is None else None
    if saved:
        request = saved.beneath(request)
        if saved.mlagents_config and not files.mlagents_config:
            files = replace(files, mlagents_config=mlagents.load(saved.mlagents_config))
    typed = request
    overrides, sweep = _read_sweep_keys(files, request, saved, with_sweeper=from_saved is None)
    request = for_several_runs(replace(request, overrides=overrides))
    overrides, group_keys = split_group_keys(request.overrides)
    fixed, varied = grammar.split_fixed_and_varied(overrides, request.folders)
    configs = [
        BaseConfig(
            replace(request, overrides=[*fixed, *grammar.to_overrides(env)]), files.mlagents_config, complete
        )
        for env in sweep.envs or [{}]
    ]
    run = group_settings("sweep", configs[0].compose({}), group_keys)
    snapshot = tuned_snapshot("sweep", run)
    configs = [config.with_tuned(snapshot) for config in configs]
    is_provisional = run.resume and not saved
    bases = [config.compose({}, quiet=is_provisional) for config in configs]
    sweep = _with_defaults_from(bases, sweep)
    games = [
        Game(config, TrialConstraints(base, sweep), env)
        for config, base, env in zip(configs, bases, sweep.envs or [{}], strict=True)
    ]

    entries = (sweep.space or (saved.space if saved else {})) | varied
    is_default = saved.command.default_space if saved else not entries
    space = Space(entries or starts.default_space(games), request.folders)
    own_space, baseline = None if is_default else space, _baseline(space, games)
    earlier = starts.earlier_best(sweep.start_from, run.root, own_space) if sweep.start_from else []
    earlier = [each for each in earlier if each not in sweep.enqueue]
    sweep = replace(sweep, enqueue=(*sweep.enqueue, *earlier))
    first = [Proposal(baseline, "your settings")]
    first += [starts.enqueued(values, baseline, own_space) for values in sweep.enqueue]
    if is_default:
        first += starts.known_settings(games, baseline, TunedFiles(snapshot=snapshot))
        if sweep.pruner == "auto":  # Its trials are all good, so their early scores differ mostly by luck.
            sweep = replace(sweep, pruner="none")
    command = Command(
        overrides=None if complete else list(overrides_to_save(typed.overrides)),
        config_dirs=[str(folder.absolute()) for folder in typed.folders],
        config_name=typed.config_name,
        discovered=typed.discovered,
        default_space=is_default,
        single_round=saved.command.single_round if saved else None,
    )
    return SweepPlan(sweep, space, games, first, run, command, earlier)


def _read_sweep_keys(
    files: SweepFiles, request: Request, saved: SavedSweep | None, *, with_sweeper: bool
) -> tuple[list[str], SweepSettings]:
    """Apply the `sweep.*` overrides to the file's keys. Return the other overrides and the settings.

    Without `with_sweeper`, the saved budget stands, and not the one that Hydra's sweeper began with.
    """
    rest, data, sweeper = [], dict(files.sweep), OptunaSweeper.read(request)
    if "space" in data:
        data["space"] = with_renamed_keys(data["space"], files.in_mlrl_keys)
    for override in map(files.in_mlrl_keys, sweeper.added_to(request.overrides)):
        key, text = grammar.split(override)
        section, _, name = key.partition(".")
        if section != "sweep":
            rest.append(override)
        elif name.startswith("space."):
            rest.append(f"{name.removeprefix('space.')}={text}")
        elif not name:
            raise InputError(f"give the sweep's name first, as in `mlrl sweep {text}`", key=key, value=text)
        elif with_sweeper or override in request.overrides:
            is_text = name in _TEXT_KEYS and text != "null" and not text.startswith(("'", '"'))
            data[name] = text if is_text else grammar.parse_single(key, text)
    if saved:
        replaced = _BUDGET_KEYS if data.keys() & _BUDGET_KEYS else ()
        data = {key: value for key, value in saved.sweep.items() if key not in replaced} | data
    sweep = parse(SweepSettings, {key: value for key, value in data.items() if value is not None}, "sweep")
    sweeper.check(sweep.objectives)
    enqueue = tuple(with_renamed_keys(values, files.in_mlrl_keys) for values in sweep.enqueue)
    return rest, replace(sweep, enqueue=enqueue)


def _with_defaults_from(bases: Sequence[JobSettings], sweep: SweepSettings) -> SweepSettings:
    """Fill in `sweep.behavior` and `sweep.target` from the user's settings."""
    for known in (base.env.behavior_names for base in bases):
        if sweep.behavior and known is not None and sweep.behavior not in known:
            problem = f"this environment has no behavior '{sweep.behavior}'. {suggest(sweep.behavior, known)}"
            raise InputError(problem, key="sweep.behavior")
    base, *others = bases
    if not sweep.behavior and not others and len(names := base.env.behavior_names or base.behaviors) > 1:
        sweep = replace(sweep, behavior=min(names))
        log.info(f"Trials are scored by the behavior {sweep.behavior}. Set sweep.behavior to use another.")
    if sweep.target is None and any(objective.needs_target for objective in sweep.objectives):
        if base.stop.score is None:
            raise InputError(
                "this objective needs a score to reach, as in sweep.target=95", key="sweep.target"
            )
        return replace(sweep, target=base.stop.score)
    return sweep


def _baseline(space: Space, games: Sequence[Game]) -> Parameters:
    own = agreed([game.own_values(space.keys) for game in games])
    baseline: Parameters = {}
    for dimension in space.dimensions:
        if dimension.key in own and dimension.applies(baseline):
            baseline[dimension.key] = own[dimension.key]
    return baseline


def _validate(plan: SweepPlan) -> None:
    for game in plan.games:
        _require_evaluation_env(game.base.env)
        game.base.check()
        for key in [*plan.space.keys, *(key for values in plan.sweep.enqueue for key in values)]:
            game.constraints.require_searchable(key)
        for dimension in plan.space.dimensions:
            for value in dimension.extremes:
                _validate_value(game, dimension, value)
        for values in plan.sweep.enqueue:
            try:
                game.full_config(values)
            except InputError as error:
                key = "sweep.start_from" if values in plan.earlier else "sweep.enqueue"
                raise InputError(str(error), key=key) from None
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


def _validate_value(game: Game, dimension: Dimension, value: Any) -> None:
    """Check that one bound or choice gives valid settings, and that searching its key has an effect."""
    key, values, behavior = dimension.key, dimension.values, game.constraints.behavior
    try:
        config = game.full_config(dict(dimension.conditions) | {key: value})
    except InputError as error:
        conditions = "".join(f", with {each}" for each in grammar.to_overrides(dict(dimension.conditions)))
        problem = error.args[0] if error.key == key else error
        raise InputError(f"{problem} (in the search space{conditions})", key=key, value=value) from None
    # The bounds of interval(1, 9) are valid integers, but the values between them are not.
    if isinstance(values, NumericRange) and values.step is None and isinstance(lookup(config, key), int):
        bounds = f"{math.ceil(values.low)}, {math.floor(values.high)}"
        raise InputError(f"takes integers. Write int(interval({bounds})).", key=key)
    # A behavior's own value hides the shared one. The config lists it only where the two differ.
    if "." in key and lookup(config["behaviors"].get(behavior), key) is not ABSENT:
        problem = f"has no effect, because {behavior} has its own value. Search behaviors.{behavior}.{key}."
        raise InputError(problem, key=key)
