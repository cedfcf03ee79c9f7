"""Validates a config in ML-Agents' current format, and fills in its defaults."""

import logging
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from mlrl.core.errors import InputError, suggest
from mlrl.core.samplers import Sampled
from mlrl.core.settings import as_data, parse, settings
from mlrl.mlagents.config import schema
from mlrl.mlagents.config.sections import Data, filled, keys, known, only, section
from mlrl.mlagents.config.trainers import hyperparameter_keys, hyperparameters, trainer_name
from mlrl.utils.merging import merge

log = logging.getLogger("mlrl")


def resolve(document: Data, *, inherit: bool = True) -> Data:
    """With `inherit=False`, behaviors take nothing from `default_settings`."""
    config = filled(schema.File, document, "")
    written = config["default_settings"]
    defaults = None if written is None else behavior(written, "default_settings")
    for name, data in config["behaviors"].items():
        key = f"behaviors.{name}"
        if defaults and inherit:
            data = inherited(section(data, key), defaults, written)
        config["behaviors"][name] = behavior(data, key)
    config["default_settings"] = defaults
    for name, kind in schema.RUN_SECTIONS.items():
        config[name] = filled(kind, config[name], name, lenient=kind is schema.Torch)
    parameters = config["environment_parameters"] or {}
    config["environment_parameters"] = {
        name: {"curriculum": _lessons(data, name)} for name, data in parameters.items()
    } or None
    return config


def inherited(data: Data, defaults: Data, written: Data) -> Data:
    """Merge a behavior over the resolved `default_settings`.

    If the defaults are for another trainer, which ML-Agents rejects, the behavior inherits only the
    hyperparameters that are written there and that its own trainer has.
    """
    trainer = str(data.get("trainer_type") or defaults["trainer_type"])
    names = hyperparameter_keys(trainer)
    both = {trainer, defaults["trainer_type"]}
    related = len(both) == 1 or both <= set(schema.TRAINERS)
    if not (related and set(defaults["hyperparameters"]) <= set(names)):
        defaults = defaults | {"hyperparameters": only(written.get("hyperparameters") or {}, names)}
    return merge(defaults, data)


def behavior(data: Any, key: str) -> Data:
    data = section(data, key)
    if "framework" in data:
        log.warning(f"{key}.framework has no effect: training always uses PyTorch")
        del data["framework"]
    result = filled(schema.Behavior, data, key)
    trainer = result["trainer_type"] = trainer_name(result["trainer_type"], f"{key}.trainer_type")
    result["hyperparameters"] = hyperparameters(trainer, result["hyperparameters"], f"{key}.hyperparameters")
    result["network_settings"] = _network(result["network_settings"], f"{key}.network_settings")
    result["reward_signals"] = _signals(result["reward_signals"], f"{key}.reward_signals")
    if result["self_play"] is not None:
        play = filled(schema.SelfPlay, result["self_play"], f"{key}.self_play", lenient=True)
        result["self_play"] = play | {"team_change": play["team_change"] or 5 * play["save_steps"]}
    if (cloning := result["behavioral_cloning"]) is not None:
        cloning = filled(schema.BehavioralCloning, cloning, f"{key}.behavioral_cloning", lenient=True)
        result["behavioral_cloning"] = cloning
    if result["even_checkpoints"] and result["keep_checkpoints"] > 0:
        result["checkpoint_interval"] = max(1, result["max_steps"] // result["keep_checkpoints"])
    for name in ("summary_freq", "checkpoint_interval"):
        if result[name] < 1:  # ML-Agents would write after every trajectory.
            result[name] = getattr(schema.Behavior(), name)
            log.warning(f"{key}.{name} is below 1, so {result[name]:,} is used")
    memory, batch_size = result["network_settings"]["memory"], result["hyperparameters"].get("batch_size")
    if memory and batch_size and memory["sequence_length"] > batch_size:
        raise InputError(
            f"should be at most batch_size, {batch_size}",
            key=f"{key}.network_settings.memory.sequence_length",
            value=memory["sequence_length"],
        )
    return result


def _network(value: Any, key: str) -> Data:
    network = filled(schema.Network, value, key, lenient=True)
    if network["memory"] is not None:
        network["memory"] = filled(schema.Memory, network["memory"], f"{key}.memory", lenient=True)
    return network


def _signals(value: Any, key: str) -> Data:
    signals = {}
    for name, data in section({"extrinsic": {}} if value is None else value, key).items():
        if name not in schema.SIGNALS:
            raise InputError(
                f"there is no such reward signal. {suggest(name, schema.SIGNALS)}", key=f"{key}.{name}"
            )
        signal = filled(schema.SIGNALS[name], data, f"{key}.{name}")
        network = signal["network_settings"]
        if network is None:
            network = {"hidden_units": signal.get("encoding_size")}
        signals[name] = signal | {"network_settings": _network(network, f"{key}.{name}.network_settings")}
    return signals


def _lessons(data: Any, parameter: str) -> list[Data]:
    key = f"environment_parameters.{parameter}"
    if not isinstance(data, Mapping) or "curriculum" not in data:
        return [{"name": parameter, "value": _sampler(data, key), "completion_criteria": None}]
    written = known(data, ["curriculum"], key)["curriculum"]
    if not isinstance(written, list) or not written:
        raise InputError("should be a list of one or more lessons", key=f"{key}.curriculum")
    lessons = [_lesson(lesson, f"{key}.curriculum.{index}") for index, lesson in enumerate(written)]
    for index, lesson in enumerate(lessons[:-1]):
        if lesson["completion_criteria"] is None:
            raise InputError(
                "every lesson but the last needs completion_criteria", key=f"{key}.curriculum.{index}"
            )
    if lessons[-1]["completion_criteria"] is not None:
        log.warning(f"{key}: the last lesson never ends, so its completion_criteria have no effect")
        lessons[-1]["completion_criteria"] = None
    return lessons


def _lesson(data: Any, key: str) -> Data:
    if isinstance(data, Mapping) and len(data) == 1 and isinstance(next(iter(data.values())), Mapping):
        # ML-Agents' own `upgrade_config` writes each lesson as `Lesson0: {...}`.
        ((name, body),) = data.items()
        data = {"name": name, **body} if name not in keys(schema.CurriculumLesson) else data
    lesson = filled(schema.CurriculumLesson, data, key, lenient=True)
    if (criteria := lesson["completion_criteria"]) is not None:
        criteria = filled(schema.Criteria, criteria, f"{key}.completion_criteria", lenient=True)
    return lesson | {"value": _sampler(lesson["value"], key), "completion_criteria": criteria}


@settings
class _SampledValue:
    value: Sampled


def _sampler(data: Any, key: str) -> Data:
    if isinstance(data, Mapping):
        data = known(data, ["sampler_type", "sampler_parameters"], key)
        if data.get("sampler_type") == "multirange_uniform":
            data["sampler_type"] = "multirangeuniform"
    sampler = parse(_SampledValue, {"value": float(data) if isinstance(data, bool) else data}, key).value
    return {"sampler_type": sampler.sampler_type, "sampler_parameters": as_data(asdict(sampler))}
