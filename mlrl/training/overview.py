"""Describes a behavior when it starts to train: what the game has, and what mlrl chose for it."""

from mlrl.core.specs import ActionSpec, Sensor
from mlrl.networks.encoders.vision import encoder_for
from mlrl.training.behavior import BehaviorTrainer
from mlrl.training.hardware import describe_device
from mlrl.training.settings import TrainingSettings

_SENSORS_SHOWN = 8


def overview(trainer: BehaviorTrainer, settings: TrainingSettings, agents: int | None) -> str:
    """`agents` is None for a behavior that learns from a dataset."""
    spec, found = trainer.spec, {}
    if not settings.sequence:
        sensors = [_sensor(sensor) for sensor in spec.sensors]
        if (rest := len(sensors) - _SENSORS_SHOWN) > 1:
            sensors[_SENSORS_SHOWN:] = [f"and {rest} more sensors"]
        found = {"Sensors:": ", ".join(sensors), "Actions:": _actions(spec.actions)}
    device = describe_device(settings, trainer.name, spec)
    rows = [*found.items(), ("Trainer:", f"{trainer.settings.trainer.name} on {device}")]
    for number, (setting, choice) in enumerate(_choices(trainer).items()):
        rows.append(("" if number else "Chosen:", f"{setting} {choice}"))
    heading = f"Behavior {trainer.name}" + ("" if agents is None else f", with {_count(agents, 'agent')}")
    return "\n".join([heading, *(f"  {label:<9}{text}" for label, text in rows)])


def _choices(trainer: BehaviorTrainer) -> dict[str, str]:
    network, choices = trainer.settings.network, {}
    if network.hidden_units == "auto":
        choices["hidden_units"] = str(network.fitted(trainer.spec).hidden_units)
    encoders = [encoder_for(sensor) for sensor in trainer.spec.sensors if len(sensor.shape) == 3]
    if encoders and network.vis_encode_type == "auto":
        choices["vis_encode_type"] = ", ".join(dict.fromkeys(encoders))
    return choices | trainer.algorithm.choices()


def _sensor(sensor: Sensor) -> str:
    match sensor.shape:
        case channels, height, width:
            size = f"{width}x{height} image with {_count(channels, 'channel')}"
        case entities, features:
            size = f"list of up to {entities:,} with {_count(features, 'value')} each"
        case _:
            size = _count(sensor.shape[0], "value")
    size += " as a goal" * sensor.goal
    return f"{sensor.name} ({size})" if sensor.name else size


def _actions(actions: ActionSpec) -> str:
    parts = [f"{actions.continuous} continuous"] if actions.continuous else []
    if branches := actions.branches:
        parts.append(f"{len(branches)} discrete, with {', '.join(map(str, branches))} choices")
    return " and ".join(parts) or "none"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
