"""Translates dotted keys between ML-Agents' names and mlrl's."""

from mlrl.core.errors import InputError, suggest
from mlrl.mlagents.config import Config, flat, schema
from mlrl.mlagents.config.sections import keys
from mlrl.mlagents.config.trainers import BEHAVIOR_KEYS

SECTIONS = {"behavioral_cloning": "cloning", "self_play": "self_play"}
SAVING_KEYS = ("checkpoint_interval", "keep_checkpoints")
ENV_KEYS = (
    *("num_envs", "num_areas", "timeout_wait"),
    *("max_lifetime_restarts", "restarts_rate_limit_n", "restarts_rate_limit_period_s"),
)
RUN_KEYS = {
    **{f"env.{key}": f"env_settings.{key}" for key in ENV_KEYS},
    **{f"env.{key}": f"engine_settings.{key}" for key in keys(schema.Engine)},
    "env.path": "env_settings.env_path",
    "env.args": "env_settings.env_args",
    "env.port": "env_settings.base_port",
    "seed": "env_settings.seed",
    "run.id": "checkpoint_settings.run_id",
    "run.root": "checkpoint_settings.results_dir",
    "run.resume": "checkpoint_settings.resume",
    "run.force": "checkpoint_settings.force",
    "run.init_from": "checkpoint_settings.initialize_from",
    "device": "torch_settings.device",
}
"""ML-Agents' key for each of mlrl's run-wide keys."""
_RUN_KEYS_BACK = {theirs: ours for ours, theirs in RUN_KEYS.items()}


def mlagents_key(config: Config, key: str) -> str | None:
    """The key of `config` that `to_mlrl` took this one from. None for a key that only mlrl has."""
    if key in RUN_KEYS:
        return RUN_KEYS[key]
    if key == "behaviors":
        return key
    if key.partition(".")[0] == "curriculum":
        return "environment_parameters" + key.removeprefix("curriculum").replace(".lessons.", ".curriculum.")
    listed = [f"behaviors.{name}." for name in config.data["behaviors"]]
    shared = "default_settings." if config.data["default_settings"] or not listed else listed[0]
    owner = next((each for each in listed if key.startswith(each)), "")
    below = _behavior_key(key.removeprefix(owner).split("."))
    return (owner or shared) + ".".join(below) if below else None


def _behavior_key(parts: list[str]) -> list[str]:
    match parts:
        case ["trainer", "name"]:
            return ["trainer_type"]
        case ["trainer", name]:
            return [name] if name in BEHAVIOR_KEYS else ["hyperparameters", name]
        case ["network", *below]:
            return ["network_settings", *below]
        case ["reward_signal", *below]:
            return ["reward_signals", *("network_settings" if part == "network" else part for part in below)]
    return next(([theirs, *parts[1:]] for theirs, ours in SECTIONS.items() if ours == parts[0]), [])


def mlrl_key(config: Config, key: str) -> str:
    """mlrl's name for a key of `config`, written or not. Any other key is returned as it is."""
    if key in _RUN_KEYS_BACK:
        return _RUN_KEYS_BACK[key]
    behaviors, defaults = config.data["behaviors"], config.data["default_settings"]
    match key.split("."):
        case ["environment_parameters", name, *below]:
            return ".".join(["curriculum", name, *_in_parameter(config, name, below)])
        case ["behaviors", name, *below]:
            pass
        case [name, *below] if config.flat and below and name in [*behaviors, "default"]:
            name, below = "" if name == "default" else name, flat.nested_key(below)
        case ["default_settings", *below] | below:
            name = ""
    ours = _in_behavior(below)
    if ours == below and key.startswith(("behaviors.", ".".join(below))):
        return key
    if name and name not in behaviors and not defaults:
        raise InputError(f"the config has no behavior '{name}'. {suggest(name, behaviors)}", key=key)
    shared = not name or ours[:1] == ["run"] or (len(behaviors) == 1 and not defaults)
    return ".".join(ours if shared else ["behaviors", name, *ours])


def _in_behavior(parts: list[str]) -> list[str]:
    match parts:
        case ["trainer_type"]:
            return ["trainer"]
        case ["hyperparameters", *below]:
            return ["trainer", *below]
        case [name] if name in (*BEHAVIOR_KEYS, *SAVING_KEYS):
            return ["trainer" if name in BEHAVIOR_KEYS else "run", name]
        case ["network_settings", *below]:
            return ["network", *below]
        case ["reward_signals", name, "encoding_size"]:
            return ["reward_signal", name, "network", "hidden_units"]
        case ["reward_signals", *below]:
            return ["reward_signal", *("network" if part == "network_settings" else part for part in below)]
    return [SECTIONS.get(part, part) for part in parts]


def _in_parameter(config: Config, name: str, parts: list[str]) -> list[str]:
    """mlrl keeps a parameter with one lesson as that lesson's value, and a constant as its number."""
    if parts[-2:] == ["sampler_parameters", "value"]:
        parts = parts[:-2]
    if parts[:1] != ["curriculum"]:
        return parts
    lessons = (config.data["environment_parameters"] or {}).get(name, {}).get("curriculum", ())
    return parts[3:] if len(lessons) == 1 and parts[1:3] == ["0", "value"] else ["lessons", *parts[1:]]
