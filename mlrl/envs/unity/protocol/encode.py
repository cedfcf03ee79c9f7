"""Encodes specs and arrays as Unity's messages.

A list of agents is written as a byte matrix with one row per agent, which protobuf then parses. Integers are
padded to a common width, as the format allows, so that all rows have the same length.
"""

from collections.abc import Sequence
from functools import lru_cache
from math import prod

import numpy as np

from mlrl.core.specs import ActionSpec, Sensor
from mlrl.core.steps import Actions, Steps
from mlrl.envs.unity.protocol.images import channel_mapping, write_pngs
from mlrl.envs.unity.protocol.messages import (
    AgentActionList,
    AgentInfoList,
    BrainParameters,
    Observation,
    Proto,
)

_VARINT, _DELIMITED, _FIXED32 = 0, 2, 5
_DIMENSION_PROPERTIES = {1: (1,), 2: (4, 1), 3: (1, 2, 2)}

_Part = bytes | np.ndarray
"""Bytes that every row shares, or uint8 [N, width]."""


def write_brain(key: str, spec: ActionSpec) -> Proto:
    """The `BrainParameters` of a key such as `Striker?team=1`."""
    return BrainParameters(
        brain_name=key,
        action_spec={
            "num_continuous_actions": spec.continuous,
            "num_discrete_actions": len(spec.branches),
            "discrete_branch_sizes": spec.branches,
        },
    )


def write_actions(actions: Actions) -> Proto:
    """An `AgentActionList`. It also fills the deprecated field, which packages before 1.7 read."""
    continuous = _floats(actions.continuous)
    fields = [
        *_delimited(1, continuous, _floats(actions.discrete)),
        *_delimited(6, continuous),
        *_delimited(7, _varints(actions.discrete)),
    ]
    return AgentActionList.FromString(_rows(len(actions), _delimited(1, *fields)))


def write_steps(steps: Steps, sensors: Sequence[Sensor]) -> Proto:
    """An `AgentInfoList` as package 3.0 writes it, with uint8 images as PNG. Ids must fit in 31 bits."""
    fields = [
        *(_tag(7, _FIXED32), _floats(steps.reward[:, None])),
        *(_tag(8, _VARINT), _flags(steps.ending[:, None])),
        *(_tag(9, _VARINT), _flags(steps.truncated[:, None])),
        *(_tag(10, _VARINT), _varints(steps.agent[:, None])),
        *_delimited(11, _flags(~steps.action_mask)),
        *(_tag(14, _VARINT), _varints(steps.group[:, None])),
        *(_tag(15, _FIXED32), _floats(steps.group_reward[:, None])),
    ]
    for sensor, values in zip(sensors, steps.obs, strict=True):
        fields += _delimited(13, *_observation(sensor, values))
    infos = AgentInfoList.FromString(_rows(len(steps), _delimited(1, *fields)))
    for index, sensor in enumerate(sensors):
        if sensor.dtype == "uint8":
            for info, image in zip(infos.value, steps.obs[index], strict=True):
                info.observations[index].compressed_data = write_pngs(image)
    return infos


def _observation(sensor: Sensor, values: np.ndarray) -> list[_Part]:
    """An `Observation` without its PNG data, whose length varies."""
    if sensor.dtype == "uint8":
        return [_description(sensor)]
    if len(sensor.shape) == 3:
        values = values.transpose(0, 2, 3, 1)
    flat = values.reshape(len(values), prod(sensor.shape))
    return [_description(sensor), *_delimited(4, *_delimited(1, _floats(flat)))]


@lru_cache
def _description(sensor: Sensor) -> bytes:
    png = sensor.dtype == "uint8"
    return Observation(
        shape=sensor.shape,
        compression_type=int(png),
        compressed_channel_mapping=channel_mapping(sensor.shape[0]) if png else (),
        dimension_properties=_DIMENSION_PROPERTIES[len(sensor.shape)],
        observation_type=int(sensor.goal),
        name=sensor.name,
    ).SerializeToString()


def _tag(number: int, wire_type: int) -> bytes:
    return bytes([number << 3 | wire_type])


def _delimited(number: int, *parts: _Part) -> list[_Part]:
    size = sum(len(part) if isinstance(part, bytes) else part.shape[1] for part in parts)
    head = bytearray(_tag(number, _DELIMITED))
    while size > 0x7F:
        head.append(size & 0x7F | 0x80)
        size >>= 7
    return [bytes([*head, size]), *parts]


def _floats(values: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(values, "<f4").view(np.uint8)


def _flags(values: np.ndarray) -> np.ndarray:
    return values.astype(np.uint8)


def _varints(values: np.ndarray) -> np.ndarray:
    """Non-negative integers [N, K] as varints, padded to the width of the largest."""
    bits = int(values.max(initial=0)).bit_length()
    if bits <= 7:
        return values.astype(np.uint8)
    shifts = np.arange(0, bits, 7)
    groups = (values[..., None] >> shifts & 0x7F).astype(np.uint8)
    groups[..., :-1] |= 0x80
    return groups.reshape(len(values), values.shape[1] * len(shifts))


def _rows(count: int, parts: Sequence[_Part]) -> bytes:
    template = b"".join(part if isinstance(part, bytes) else bytes(part.shape[1]) for part in parts)
    rows = np.frombuffer(bytearray(template) * count, np.uint8).reshape(count, len(template))
    start = 0
    for part in parts:
        if isinstance(part, bytes):
            start += len(part)
        else:
            rows[:, start : start + part.shape[1]] = part
            start += part.shape[1]
    return rows.tobytes()
