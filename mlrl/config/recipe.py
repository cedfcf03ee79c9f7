"""Fills in the settings that the user left open from a trainer's general recipe.

A recipe lies beneath every other layer. Each behavior gets the recipe of its own trainer.
"""

import dataclasses
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

from mlrl.algorithms import TRAINERS
from mlrl.config.tuned import Data, TunedFiles, with_optional_parts
from mlrl.core.errors import InputError
from mlrl.core.settings import as_data, parse
from mlrl.networks import NETWORKS
from mlrl.networks.settings import NetworkSettings
from mlrl.training.settings import BehaviorSettings
from mlrl.utils.files import user_path
from mlrl.utils.merging import difference, merge

_PER_BEHAVIOR = [each.name for each in dataclasses.fields(BehaviorSettings)]


def with_recipes(config: Data, files: TunedFiles, deleted: Collection[str], skipped: str | None) -> Data:
    """Fill in a resolved config, except for the `deleted` keys and the behaviors of the `skipped` trainer."""

    def recipe_of(section: Data, behavior: str | None) -> Data:
        trainer = option_name(section, "trainer")
        recipe = {} if trainer == skipped else files.recipe(trainer, option_name(config, "env"))
        return _without(fitted(recipe, section, behavior, config.get("run")), deleted)

    config = _spelled_out(config)
    shared_recipe = recipe_of(config, None)
    filled: Data = merge(shared_recipe, config)
    behaviors = config.get("behaviors")
    for name, own in behaviors.items() if isinstance(behaviors, Mapping) else ():
        if isinstance(own, Mapping):
            section = merge(_behavior_part(config), _spelled_out(own))
            recipe = _behavior_part(recipe_of(section, name))
            same_trainer = option_name(section, "trainer") == option_name(config, "trainer")
            if recipe != _behavior_part(shared_recipe) or (recipe and not same_trainer):
                # Every key is spelled out, so that the behavior inherits nothing from the other recipe.
                whole = as_data(parse(BehaviorSettings, merge(recipe, section), f"behaviors.{name}"))
                filled["behaviors"] = filled["behaviors"] | {name: difference(_behavior_part(filled), whole)}
    return filled


def fitted(recipe: Data, section: Data, behavior: str | None, run: Any) -> Data:
    """The part of a recipe that applies to a behavior's settings, or to the shared ones.

    It adds no reward signal, and keeps the defaults of a custom network and the shape of initial weights.
    """
    if not recipe:
        return {}
    recipe = with_optional_parts(recipe, section)
    used = _section(section, "reward_signal")
    signals = {name: own for name, own in _section(recipe, "reward_signal").items() if name in used}
    own_defaults = _own_defaults(option_name(section, "network"))
    network = {key: value for key, value in _section(recipe, "network").items() if key not in own_defaults}
    recipe = recipe | {"reward_signal": signals, "network": network}
    return with_initial_network(recipe, section, behavior, run)


def with_initial_network(tuned: Data, section: Data, behavior: str | None, run: Any) -> Data:
    """Tuned network values give way to those of the weights that the run starts from. Memory is kept."""
    run = run if isinstance(run, Mapping) else {}
    location = _section(section, "trainer").get("init_path") or run.get("init_from")
    if not (location and (network := _section(tuned, "network"))):
        return tuned
    saved = _saved_network(str(location), str(run.get("root", "outputs")), behavior)
    kept = {key: network[key] for key in ("name", "memory") if key in network}
    return tuned | {"network": {key: saved[key] for key in network if key in saved} | kept}


def option_name(config: Data, group: str) -> str:
    name = _section(_spelled_out(config), group).get("name")
    return TRAINERS.proper_name(str(name or TRAINERS.default)) if group == "trainer" else str(name)


def _own_defaults(network: str) -> set[str]:
    """The keys for which a custom network's class has a default of its own."""
    if network not in NETWORKS.names:
        return set()
    standard = {each.name: each.default for each in dataclasses.fields(NetworkSettings)}
    with suppress(InputError):  # Validation reports a plugin that fails to load.
        fields = dataclasses.fields(NETWORKS.find(network))
        return {each.name for each in fields if each.default != standard.get(each.name)}
    return set()


def _saved_network(location: str, root: str, behavior: str | None) -> Data:
    """Empty for a bad location, which the run reports when it starts."""
    from mlrl.training.checkpoints.warm_start import network_of, open_weights  # Imports torch.

    try:
        return network_of(open_weights(location, user_path(root)), behavior or "")
    except (InputError, OSError):
        return {}


def _spelled_out(config: Mapping[str, Any]) -> Data:
    """Expand the short forms `trainer: ppo` and `reward_signal: [extrinsic]`, which cannot be merged."""
    config = dict(config)
    for group in ("env", "trainer", "network"):
        if isinstance(config.get(group), str):
            config[group] = {"name": config[group]}
    if isinstance(signals := config.get("reward_signal"), str | list):
        config["reward_signal"] = {
            str(each): {} for each in ([signals] if isinstance(signals, str) else signals)
        }
    return config


def _section(config: Data, key: str) -> Data:
    return config[key] if isinstance(config.get(key), dict) else {}


def _behavior_part(config: Data) -> Data:
    return {key: config[key] for key in _PER_BEHAVIOR if key in config}


def _without(recipe: Data, deleted: Collection[str], prefix: str = "") -> Data:
    """Also drops empty top-level sections, which would otherwise stand in for missing ones."""
    return {
        key: _without(value, deleted, f"{prefix}{key}.") if isinstance(value, dict) else value
        for key, value in recipe.items()
        if f"{prefix}{key}" not in deleted and (prefix or value != {})
    }
