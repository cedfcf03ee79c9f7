"""The settings that a sweep tries before it samples any: the user's, the general recipe and the portfolio."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import optuna
from optuna.trial import TrialState

from mlrl.config.settings import JobSettings
from mlrl.config.tuned import TunedFiles
from mlrl.core.errors import InputError
from mlrl.core.settings import as_data, flatten, parse
from mlrl.mlagents.learn.auto import AutoConfig
from mlrl.report.formatting import format_list
from mlrl.runs.folder import RunFolder
from mlrl.runs.lookup import find_run
from mlrl.search.group import trial_name
from mlrl.search.space import Parameters, Space
from mlrl.search.sweep.files import shipped_space
from mlrl.search.sweep.games import ABSENT, Game, agreed, lookup
from mlrl.search.sweep.proposals import Proposal, identity
from mlrl.search.sweep.saved import SavedSweep
from mlrl.search.sweep.storage import read_storage
from mlrl.search.sweep.study import trained_parameters
from mlrl.utils.files import user_path
from mlrl.utils.yaml_loading import read

log = logging.getLogger("mlrl")

PORTFOLIO = Path(__file__).with_name("portfolio.yaml")
RECIPE, ENQUEUED = "general recipe", "enqueued"
"""The origins of their trials."""
_EARLIER_TRIALS = 3


def default_space(games: Sequence[Game]) -> dict[str, Any]:
    """The trainer's few settings that matter. If the behavior has its own, those are the ones searched."""
    space = _portfolio(games[0]).get("space") or shipped_space(_own_settings(games[0])["trainer"]["name"])
    return _for_games(space, games)


def known_settings(games: Sequence[Game], baseline: Parameters, files: TunedFiles) -> Iterator[Proposal]:
    """The general recipe, and then each entry of the portfolio on top of it."""
    recipe = baseline
    with suppress(InputError):  # A custom network may not accept it.
        recipe = baseline | _recipe(games, files)
    if recipe != baseline:
        yield Proposal(recipe, RECIPE)
    for entry in _portfolio(games[0]).get("settings", ()):
        yield Proposal(recipe | _for_games(entry, games), "portfolio")


def enqueued(values: Parameters, baseline: Parameters, space: Space | None) -> Proposal:
    """Other keys keep the user's values. With the user's own `space`, those outside it are sampled."""
    if space is None:
        return Proposal(baseline | values, ENQUEUED)
    inside = space.inside(baseline | values)
    if outside := [key for key in values if key not in inside]:
        problem = f"{outside[0]}={values[outside[0]]} is not in the search space. Widen the space."
        raise InputError(problem, key="sweep.enqueue")
    return Proposal(inside, ENQUEUED, [key for key in space.keys if key not in inside])


def earlier_best(location: str, root: str, space: Space | None) -> list[Parameters]:
    """The values of another sweep's winner and best trials, as far as the user's own `space` has them."""
    try:
        beside = RunFolder(user_path(root, location))
        best = _best_trials(beside if beside.exists() else find_run(user_path(location)))
    except InputError as error:
        raise InputError(str(error), key="sweep.start_from") from None
    if space is None:
        return best
    kept = [space.inside(each) for each in best]
    lost = {key: None for whole, part in zip(best, kept, strict=True) for key in whole if key not in part}
    if lost:
        log.warning(f"sweep.start_from: the space leaves out earlier values of {format_list(list(lost))}.")
    return [each for each in kept if each]


def _best_trials(folder: RunFolder) -> list[Parameters]:
    if folder.kind() != "sweep":
        raise InputError(f"{folder.path} is not a sweep")
    saved, summary = SavedSweep.read(folder), folder.summary()
    storage, name = read_storage(folder, saved.sweep.get("storage"))
    study, space = optuna.load_study(study_name=name, storage=storage), Space(saved.space)
    trials = study.get_trials(states=[TrialState.COMPLETE])
    if not trials:
        raise InputError(f"{folder.path} has no complete trial")
    sign = -1 if study.directions[0].name == "MAXIMIZE" else 1
    counted = len(study.directions) if saved.sweep.get("envs") else 1

    def rank(trial: optuna.trial.FrozenTrial) -> tuple[bool, int]:
        """The winner comes first. The others go by how often a trial beats them in a game."""
        pairs = (pair for other in trials for pair in zip(other.values, trial.values[:counted], strict=False))
        is_winner = summary is not None and summary.winning_trial == trial_name(trial.number)
        return not is_winner, sum(sign * theirs < sign * own for theirs, own in pairs)

    found = (
        trained_parameters(trial, space)
        for trial in sorted(trials, key=rank)
        if trial.number or "parameters" in trial.user_attrs  # mlrl 0.1.0 recorded other values for trial 0.
    )
    return list({identity(each): each for each in found if each}.values())[:_EARLIER_TRIALS]


def _recipe(games: Sequence[Game], files: TunedFiles) -> Parameters:
    """What `mlrl-learn --auto` would change, so what describes the game, such as memory, stays."""
    recipes, changed = [], set()
    for game in games:
        settings = parse(JobSettings, AutoConfig(game.base, files).data()).behavior(game.constraints.behavior)
        recipe, own = flatten(as_data(settings)), flatten(_own_settings(game))
        changed |= {key for key in recipe if recipe[key] != own.get(key) and key != "trainer.summary_freq"}
        recipes.append(recipe)
    return {games[0].prefix + key: value for key, value in agreed(recipes).items() if key in changed}


def _portfolio(game: Game) -> dict[str, Any]:
    portfolio = read(PORTFOLIO)
    return portfolio if _own_settings(game)["trainer"]["name"] in portfolio["trainers"] else {}


def _own_settings(game: Game) -> dict[str, Any]:
    return as_data(game.base.behavior(game.constraints.behavior))


def _for_games(entries: Mapping[str, Any], games: Sequence[Game]) -> dict[str, Any]:
    """The entries whose keys exist in every game, as keys of the scored behavior."""
    configs = [_own_settings(game) for game in games]
    return {
        games[0].prefix + key: entry
        for key, entry in entries.items()
        if all(lookup(config, key) is not ABSENT for config in configs)
    }
