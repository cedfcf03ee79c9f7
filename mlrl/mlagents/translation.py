"""Translates an ML-Agents config to mlrl's settings, and back."""

import copy
import logging
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from mlrl.core.samplers import to_sampler
from mlrl.core.settings import as_data, flatten, parse
from mlrl.mlagents.config import Config, schema
from mlrl.mlagents.config.resolve import behavior as resolved_behavior
from mlrl.mlagents.config.sections import Data, keys, only
from mlrl.mlagents.config.trainers import BEHAVIOR_KEYS, hyperparameter_keys
from mlrl.mlagents.keys import ENV_KEYS, SAVING_KEYS, SECTIONS
from mlrl.utils.merging import difference

log = logging.getLogger("mlrl")

_ELO = "Self-play/ELO"
_DEFAULTS = resolved_behavior({}, "")
_RUN_DEFAULTS = schema.Checkpoint()


def to_mlrl(config: Config, *, clip_value: bool = False) -> Data:
    """Translate to mlrl's settings as plain data, and warn about settings that have no effect.

    The top-level `trainer`, `network` and so on are those of `default_settings`, or else of the first
    behavior, and `behaviors` holds only what differs from them. A seed, run id or results folder that the
    config leaves at ML-Agents' default is left out. ML-Agents' clipping of values has no effect, so
    `clip_value` is only for resuming what began with it.
    """
    data, defaults = config.data, config.data["default_settings"]
    _warn_of_unused_settings(config)
    behaviors = {name: _behavior(config, own, name, clip_value) for name, own in data["behaviors"].items()}
    if behaviors and not defaults:
        shared = next(iter(behaviors.values()))
    else:
        shared = _behavior(config, defaults or _DEFAULTS, None, clip_value)
    seed, parameters = data["env_settings"]["seed"], data["environment_parameters"] or {}
    return {
        **shared,
        "behaviors": {name: difference(shared, own) for name, own in behaviors.items()},
        "curriculum": {
            name: _curriculum(own["curriculum"], config.lesson) for name, own in parameters.items()
        },
        "env": _environment(config),
        "run": _run(config),
        **({} if seed == -1 else {"seed": seed}),
        "device": data["torch_settings"]["device"] or "auto",
        "tuned": "none",
    }


def with_settings(config: Config, settings: Data) -> tuple[Config, list[str]]:
    """Write the behaviors of `settings`, a complete mlrl config as plain data, into a copy of `config`.

    Also return the changed keys that ML-Agents' format cannot express.
    """
    from mlrl.training.settings import training_settings

    parsed, data = training_settings(settings), copy.deepcopy(config.data)
    sections = {
        name: data["behaviors"].setdefault(name, copy.deepcopy(config.behavior(name)))
        for name in parsed.behaviors
    }
    if data["default_settings"]:
        sections[""] = data["default_settings"]
    changed = difference(only(_run(config), SAVING_KEYS), only(as_data(parsed.run), SAVING_KEYS))
    if "checkpoint_interval" in changed:
        changed["even_checkpoints"] = False
    unsupported: set[str] = set()
    for name, section in sections.items():
        own = as_data(parsed.behavior(name))
        section.update(resolved_behavior(section | changed | to_mlagents(own), name))
        round_trip = flatten(as_data(parse(type(parsed.behavior(name)), _plain_behavior(section))))
        unsupported |= {
            key for key, value in flatten(own).items() if value not in (None, round_trip.get(key))
        }
    return replace(config, data=data), sorted(unsupported - {"network.name"})


def to_mlagents(behavior: Data) -> Data:
    """Translate one behavior's settings back, leaving out those that ML-Agents' format cannot hold."""
    behavior = _without_auto(behavior)
    trainer = behavior["trainer"]
    hyperparameters = only(trainer, hyperparameter_keys(trainer["name"]))
    signals = {}
    for name, signal in only(behavior["reward_signal"], schema.SIGNALS).items():
        network = only(signal.get("network", {}), keys(schema.Network))
        signals[name] = only(signal, keys(schema.SIGNALS[name])) | {"network_settings": network}
    kinds = {"behavioral_cloning": schema.BehavioralCloning, "self_play": schema.SelfPlay}
    return {
        "trainer_type": trainer["name"],
        "hyperparameters": {key: value for key, value in hyperparameters.items() if value is not None},
        "network_settings": only(behavior["network"], keys(schema.Network)),
        "reward_signals": signals,
        **only(trainer, BEHAVIOR_KEYS),
        **{
            theirs: behavior.get(ours) and only(behavior[ours], keys(kinds[theirs]))
            for theirs, ours in SECTIONS.items()
        },
    }


def to_mlagents_parameter(curriculum: Any) -> Any:
    """Translate one environment parameter back. A number or a sampler is the same in both formats."""
    if not isinstance(curriculum, dict) or "lessons" not in curriculum:
        return curriculum
    lessons = copy.deepcopy(curriculum["lessons"])
    for lesson in lessons[:-1]:
        criteria = lesson["completion_criteria"] = only(lesson["completion_criteria"], keys(schema.Criteria))
        if criteria["measure"] == _ELO:
            criteria["measure"] = "Elo"
    return {"curriculum": lessons}


def _without_auto(section: Data) -> Data:
    return {
        key: _without_auto(value) if isinstance(value, dict) else value
        for key, value in section.items()
        if value != "auto"
    }


def _behavior(config: Config, behavior: Data, name: str | None, clip_value: bool) -> Data:
    own = _plain_behavior(behavior, clip_value)
    if "max_steps" in config.per_environment:
        own["trainer"]["steps_per_agent"] = True
    if name and config.init_path_is_in_run(behavior) and behavior["init_path"]:
        start = config.data["checkpoint_settings"]
        path = Path(start["results_dir"], start["initialize_from"], name, behavior["init_path"])
        own["trainer"]["init_path"] = path.as_posix()
    return own


def _plain_behavior(behavior: Data, clip_value: bool = False) -> Data:
    trainer = {"name": behavior["trainer_type"], **behavior["hyperparameters"]}
    if trainer["name"] in ("ppo", "poca"):
        trainer["clip_value"] = clip_value
    signals = {}
    for name, signal in behavior["reward_signals"].items():
        signals[name] = only(signal, signal.keys() - {"network_settings", "encoding_size"})
        if name != "extrinsic":
            signals[name]["network"] = signal["network_settings"]
    own = {
        "trainer": trainer | only(behavior, BEHAVIOR_KEYS),
        "network": behavior["network_settings"],
        "reward_signal": signals,
        **{ours: behavior[theirs] for theirs, ours in SECTIONS.items() if behavior[theirs]},
    }
    return copy.deepcopy(own)


def _curriculum(lessons: list[Data], start: int) -> object:
    lessons = [lesson | {"value": as_data(to_sampler(lesson["value"]))} for lesson in lessons]
    for lesson in lessons[:-1]:
        if lesson["completion_criteria"]["measure"] == "Elo":
            lesson["completion_criteria"] = lesson["completion_criteria"] | {"measure": _ELO}
    if len(lessons) == 1:
        return lessons[0]["value"]
    return {"lessons": lessons} | ({"start": min(start, len(lessons) - 1)} if start else {})


def _environment(config: Config) -> Data:
    env = config.data["env_settings"]
    named = env["env_path"] and env["base_port"] != schema.Env().base_port
    return {
        "name": "unity",
        "path": env["env_path"],
        "args": env["env_args"] or [],
        "port": (env["base_port"] or None) if named or config.port_flag else None,
        **({"host": config.bind} if config.bind else {}),
        **only(env, ENV_KEYS),
        **config.data["engine_settings"],
    }


def _run(config: Config) -> Data:
    start, behaviors = config.data["checkpoint_settings"], config.behaviors or [_DEFAULTS]
    kept = [own["keep_checkpoints"] for own in behaviors]
    optional = {
        "id": start["run_id"] != _RUN_DEFAULTS.run_id and start["run_id"],
        "root": start["results_dir"] != _RUN_DEFAULTS.results_dir and start["results_dir"],
        "resume": start["resume"],
        "force": start["force"] and not start["resume"],
        "init_from": start["initialize_from"]
        and Path(start["results_dir"], start["initialize_from"]).as_posix(),
        "checkpoint_per_agent": "checkpoint_interval" in config.per_environment,
        "refused_behaviors": config.refused,
    }
    return {
        **{key: value for key, value in optional.items() if value},
        "checkpoint_interval": min(own["checkpoint_interval"] for own in behaviors),
        "keep_checkpoints": max(kept) if min(kept) > 0 else 0,
        "ship": "last",
        "unlisted_behaviors": "train" if config.data["default_settings"] else "error",
    }


def _warn_of_unused_settings(config: Config) -> None:
    """Each warning is logged once, since an old file may list twenty brains."""
    notes = [note for behavior in config.behaviors for note in _unused_in_behavior(behavior)]
    for note in dict.fromkeys([*notes, *_unused_in_run(config)]):
        log.warning(note)


def _unused_in_behavior(behavior: Data) -> Iterator[str]:
    if behavior["threaded"]:
        yield "threaded has no effect: players and the trainer already run in separate processes"
    if behavior["trainer_type"] == "sac" and behavior["time_horizon"] != _DEFAULTS["time_horizon"]:
        yield "time_horizon has no effect on SAC, which learns from one step at a time"
    for name, signal in behavior["reward_signals"].items():
        network, key = signal["network_settings"], f"reward_signals.{name}"
        if name == "extrinsic" and network != _DEFAULTS["network_settings"]:
            yield f"{key}.network_settings has no effect, here or in ML-Agents"
        elif signal.get("encoding_size") not in (None, network["hidden_units"]):
            yield f"{key}.encoding_size has no effect beside network_settings"


def _unused_in_run(config: Config) -> Iterator[str]:
    env, start = config.data["env_settings"], config.data["checkpoint_settings"]
    if env["env_path"] is None:
        if env["base_port"] != schema.Env().base_port and not config.port_flag:
            yield "base_port has no effect on the Editor. If its port was changed, give --base-port."
        if env["env_args"]:
            yield "env_args has no effect on the Editor"
    if start["force"] and start["resume"]:
        yield "--force has no effect beside --resume"
    parameters = config.data["environment_parameters"] or {}
    if config.lesson and not any(len(own["curriculum"]) > 1 for own in parameters.values()):
        yield "--lesson has no effect without a curriculum"
