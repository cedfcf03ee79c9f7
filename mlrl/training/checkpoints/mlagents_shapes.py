"""Infers a policy's network, sensors and actions from ML-Agents' checkpoint, which holds only weights."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from mlrl.core.errors import InputError
from mlrl.core.specs import ActionSpec, BehaviorSpec, Sensor
from mlrl.export.check.interface import read_interface
from mlrl.export.loading import load_model
from mlrl.training.checkpoints.growth.sensors import is_main_vector
from mlrl.training.checkpoints.mlagents_weights import Weights, branch_sizes, renamed_body


def saved_network(policy: Weights) -> dict[str, Any]:
    """The `network` settings that the weights show."""
    body = renamed_body(policy)
    layers = [value for key, value in body.items() if re.fullmatch(r"layers\.\d+\.bias", key)]
    network: dict[str, Any] = {"activation": "swish", "layer_norm": False}
    network["normalize"] = any(".normalizer." in key for key in body)
    if layers and not any("hypernet" in key for key in body):
        network |= {"hidden_units": len(layers[0]), "num_layers": len(layers)}
    recurrent = body.get("lstm.weight_hh_l0")
    return network | {"memory": None if recurrent is None else {"memory_size": len(recurrent) // 2}}


def saved_spec(policy: Weights, checkpoint: Path, game: BehaviorSpec) -> BehaviorSpec:
    """What the policy was trained with. Whatever cannot be inferred is taken from `game`."""
    continuous = len(policy.get("action_model._continuous_distribution.mu.bias", ()))
    body = renamed_body(policy)
    sensors = _of_normalizers(body) or _of_model(checkpoint) or _of_width(body, game.sensors)
    return BehaviorSpec(tuple(sensors), ActionSpec(continuous, branch_sizes(policy)))


def _of_normalizers(body: Weights) -> list[Sensor]:
    """They show every sensor only if all are vectors."""
    means = [value for key, value in body.items() if key.endswith("normalizer.running_mean")]
    only_vectors = "layers.0.weight" in body and sum(map(len, means)) == body["layers.0.weight"].shape[1]
    return [Sensor((len(mean),)) for mean in means] if only_vectors else []


def _of_model(checkpoint: Path) -> list[Sensor]:
    """The inputs of a model that ML-Agents exported from the same run."""
    folder = checkpoint.absolute().parent
    for path in [*sorted(folder.glob("*.onnx")), folder.with_name(f"{folder.name}.onnx")]:
        if re.fullmatch(rf"{re.escape(folder.name)}(-\d+)?", path.stem):
            with suppress(InputError, OSError):
                inputs = read_interface(load_model(path)).inputs
                if "obs_0" in inputs and "vector_observation" not in inputs:
                    return [Sensor(info.shape) for name, info in inputs.items() if name.startswith("obs_")]
    return []


def _of_width(body: Weights, game: Sequence[Sensor]) -> list[Sensor]:
    """The first layer shows how many inputs were added. They are one new sensor, or else lengthen one."""
    sensors = list(game)
    vectors = [index for index, sensor in enumerate(sensors) if len(sensor.shape) == 1]
    if "layers.0.weight" not in body or not vectors:
        return sensors
    units, inputs = body["layers.0.weight"].shape
    widths = [units if len(sensor.shape) > 1 else math.prod(sensor.shape) for sensor in sensors]
    added = sum(widths) - inputs
    main = max(vectors, key=lambda index: (is_main_vector(sensors[index]), index))
    new = [index for index, width in enumerate(widths) if width == added and len(sensors) > 1]
    if new:
        del sensors[max(new, key=lambda index: (not is_main_vector(sensors[index]), index))]
    elif 0 < added < widths[main]:
        sensors[main] = Sensor((widths[main] - added,))
    return sensors
