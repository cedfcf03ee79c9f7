"""Upgrades the flat format of releases up to 0.16, which has a `default` section and one per brain."""

import logging
from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any

from mlrl.core.errors import InputError, suggest
from mlrl.core.settings import Positive, parse, settings
from mlrl.mlagents.config import schema
from mlrl.mlagents.config.sections import Data, keys, known, only, section
from mlrl.mlagents.config.trainers import hyperparameter_keys

log = logging.getLogger("mlrl")

REFUSED_TRAINERS = ("online_bc", "imitation")

_BEHAVIOR = ("max_steps", "time_horizon", "summary_freq", "init_path", "threaded", "behavioral_cloning")
_NETWORK = ("normalize", "hidden_units", "num_layers", "vis_encode_type")
_UP_TO_0_8 = ("gamma", "use_curiosity", "curiosity_strength", "curiosity_enc_size")
_UP_TO_0_12 = ("pretraining", "demo_path", "batches_per_epoch", "brain_to_imitate")
_KEYS = {
    *("trainer", "use_recurrent", "reward_signals", "self_play", "num_update", "train_interval"),
    *("reward_signal_num_update", "keep_checkpoints", *_BEHAVIOR, *_NETWORK, *_UP_TO_0_8, *_UP_TO_0_12),
    *(key for kind in (schema.Memory, *schema.TRAINERS.values()) for key in keys(kind)),
}


def is_flat(document: Data) -> bool:
    """A misspelled heading such as `behaviours` does not count as a brain, and is reported later."""
    headings = keys(schema.File)
    return not any(
        name in headings or (get_close_matches(name.lower(), headings, cutoff=0.75) and not _is_brain(body))
        for name, body in document.items()
    )


def _is_brain(body: Any) -> bool:
    return isinstance(body, str) or (isinstance(body, Mapping) and not _KEYS.isdisjoint(body))


def brains(document: Data) -> dict[str, Data]:
    """Each brain's keys over `default`. A nested section replaces the default's instead of merging."""
    _refuse_other_files(document)
    written = {name: known(body, _KEYS, name) for name, body in document.items() if not isinstance(body, str)}
    default = written.get("default", {})
    return {name: default | written[_aliased(name, document)] for name in document}


def _refuse_other_files(document: Data) -> None:
    below = {key for body in document.values() if isinstance(body, Mapping) for key in body}
    for marker, advice in {
        "thresholds": "this is a curriculum. Give it with --curriculum, beside a trainer config.",
        "sampler-type": "this is a sampler file. Give it with --sampler, beside a trainer config.",
        "trainer_type": "these behaviors should be indented below a `behaviors:` line.",
        "hyperparameters": "these behaviors should be indented below a `behaviors:` line.",
    }.items():
        if marker in below or marker in document:
            raise InputError(advice)
    if not below & _KEYS:
        name = next(iter(document))
        raise InputError(f"unknown key. {suggest(name, keys(schema.File))}", key=name)


def _aliased(name: str, document: Data) -> str:
    """Follow aliases: a section whose value is a string refers to the section of that name."""
    target = name
    for _ in document:
        if not isinstance(document[target], str):
            return target
        target = document[target]
        if target not in document:
            raise InputError(f"there is no section '{target}'. {suggest(target, document)}", key=name)
    raise InputError("these sections refer to each other in a cycle", key=name)


def counts_environment_steps(sections: Mapping[str, Data]) -> bool:
    """Whether the file seems to be from before 0.14, which began to count every agent's steps.

    No key marks that release. It did add self-play, and raised the shipped `summary_freq` from 1000.
    """
    written = {key for body in sections.values() for key in body}
    if written & set(_UP_TO_0_12) or (written & set(_UP_TO_0_8) and "reward_signals" not in written):
        return True
    return "self_play" not in written and sections.get("default", {}).get("summary_freq") == 1000


def upgrade(brain: Data, name: str) -> Data:
    """Convert a brain to a behavior. Keys that its trainer does not read are dropped."""
    trainer = str(brain.get("trainer", "ppo")).replace("offline_bc", "bc")
    old = parse(_RemovedKeys, only(brain, keys(_RemovedKeys)), name)
    update_rate = {"steps_per_update": old.train_interval / old.num_update}
    behavior: Data = only(brain, (*_BEHAVIOR, "keep_checkpoints")) | {
        "trainer_type": trainer,
        "hyperparameters": only(update_rate | brain, hyperparameter_keys(trainer)),
        "network_settings": only(brain, _NETWORK),
        "reward_signals": _signals(brain, name, old.use_curiosity),
    }
    if old.use_recurrent:
        behavior["network_settings"]["memory"] = only(brain, keys(schema.Memory))
    if trainer == "bc":
        behavior["behavioral_cloning"] = only(brain, ["demo_path"])
    elif "pretraining" in brain:
        behavior["behavioral_cloning"] = brain["pretraining"]
    if "self_play" in brain:
        play = section(brain["self_play"], f"{name}.self_play")
        if "play_against_current_self_ratio" in play:
            play["play_against_latest_model_ratio"] = play.pop("play_against_current_self_ratio")
        behavior["self_play"] = play
    return behavior


def flat_key(key: str) -> str:
    """The key in the flat file whose value `upgrade` moved to `key`."""
    name, *below = key.removeprefix("behaviors.").split(".")
    if below[:1] in (["hyperparameters"], ["network_settings"]):
        below = below[-1:]
    renamed = {"default_settings": "default", "trainer_type": "trainer"}
    return ".".join(renamed.get(part, part) for part in (name, *below))


def nested_key(parts: list[str]) -> list[str]:
    """Where `upgrade` moves a key of a brain."""
    match parts:
        case ["trainer"]:
            return ["trainer_type"]
        case ["gamma"]:
            return ["reward_signals", "extrinsic", "gamma"]
        case ["curiosity_strength" | "curiosity_enc_size" as key]:
            return ["reward_signals", "curiosity", "strength" if "strength" in key else "encoding_size"]
        case [key] if key in _NETWORK:
            return ["network_settings", key]
        case [key] if key in keys(schema.Memory):
            return ["network_settings", "memory", key]
        case [key] if key not in (*_BEHAVIOR, "keep_checkpoints", "reward_signals", "self_play"):
            return ["hyperparameters", key]
    return parts


def flat_changes(document: Data, changes: Mapping[tuple[str, ...], Any]) -> dict[tuple[str, ...], Any]:
    """Move changes to the upgraded config, each under its path of keys, to their places in `document`."""
    moved: dict[tuple[str, ...], Any] = {}
    for (heading, *below), value in changes.items():
        if heading not in ("default_settings", "behaviors"):
            continue  # Any other heading would put the file in the current format.
        name = "default" if heading == "default_settings" else below.pop(0)
        has_signals = any("reward_signals" in (document.get(each) or ()) for each in ("default", name))
        match below:
            case ["trainer_type"]:
                moved[name, "trainer"] = value
            case ["network_settings", "memory"]:
                moved[name, "use_recurrent"] = bool(value)
                moved |= {(name, key): size for key, size in (value or {}).items()}
            case ["hyperparameters" | "network_settings", *_, key]:
                moved[name, key] = value
            case ["reward_signals", "extrinsic", "gamma"] if not has_signals:
                moved[name, "gamma"] = value
            case ["reward_signals", "curiosity", "strength"] if not has_signals:
                moved[name, "curiosity_strength"] = value
            case _:
                moved[name, *below] = value
    return moved


@settings
class _RemovedKeys:
    """Validates the old keys that the current schema lacks."""

    use_recurrent: bool = False
    use_curiosity: bool = False
    num_update: Positive = 1.0
    train_interval: Positive = 1.0


def _signals(brain: Data, name: str, use_curiosity: bool) -> Any:
    if "reward_signals" in brain:
        for key in only(brain, _UP_TO_0_8):
            log.warning(f"{name}.{key} has no effect, because reward_signals replaces it")
        return brain["reward_signals"]
    signals = {"extrinsic": {"gamma": brain.get("gamma")}}
    if use_curiosity:
        signals["curiosity"] = {
            "gamma": brain.get("gamma"),
            "strength": brain.get("curiosity_strength", 0.01),
            "encoding_size": brain.get("curiosity_enc_size", 128),
        }
    return signals
