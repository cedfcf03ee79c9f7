"""Decodes Unity's messages into specs and arrays."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from operator import attrgetter

import numpy as np

from mlrl.core import limits
from mlrl.core.errors import MlrlError
from mlrl.core.specs import ActionSpec, PixelOrder, Sensor
from mlrl.core.steps import Actions, Steps
from mlrl.envs.unity.protocol.images import merge_planes, read_planes
from mlrl.envs.unity.protocol.messages import ActionColumns, InfoColumns, Proto

_SCALARS = {
    "id": np.int64,
    "group_id": np.int64,
    "reward": np.float32,
    "group_reward": np.float32,
    "done": np.bool_,
    "max_step_reached": np.bool_,
}
_SCALAR_ROW = np.dtype(list(_SCALARS.items()), align=True)
_scalars_of = attrgetter(*_SCALARS)
_CAMERA_NAME = re.compile(r"camera|render ?texture", re.IGNORECASE)
_GRID_SUFFIX = "-OneHot"
"""What Unity's GridSensorComponent appends to its sensor's name."""


class WireError(MlrlError):
    """A message is malformed or inconsistent with an earlier one."""


@dataclass
class WireSensor:
    """A sensor, with the details of how its observations are encoded."""

    sensor: Sensor
    mapping: tuple[int, ...] = ()
    """For PNG images, the output channel of each stored channel."""
    channels_first: bool = False
    """For uncompressed images, whether the values come one channel after another."""
    red_only: bool = False
    """Whether this may be a GridSensor with one tag, which fills only the red channel of each PNG file.

    A grayscale camera has the same description, but its value is the mean of all three channels. It is
    recognized by its name, or by the first green or blue pixel that it sends.
    """


def split_key(key: str) -> tuple[str, int]:
    """`Striker?team=1` as its behavior and team."""
    name, marker, team = key.rpartition("?team=")
    return (name, int(team)) if marker and re.fullmatch(r"-?[0-9]{1,10}", team) else (key, 0)


def read_action_spec(brain: Proto) -> ActionSpec:
    """From `BrainParameters`. Packages before 1.7 fill only the deprecated fields."""
    spec = brain.action_spec
    if spec.num_continuous_actions or spec.num_discrete_actions:
        return ActionSpec(spec.num_continuous_actions, tuple(spec.discrete_branch_sizes))
    sizes = tuple(brain.vector_action_size_deprecated)
    return ActionSpec(sum(sizes[:1])) if brain.vector_action_space_type_deprecated else ActionSpec(0, sizes)


def package_order(package_version: str, chosen: PixelOrder = "auto") -> PixelOrder:
    """`chosen`, unless that is `auto`. Otherwise the package's pixel order, or `auto` if it is unknown."""
    release = _release(package_version)
    if chosen != "auto" or not release:
        return chosen
    return "channels_first" if release > (4, 0, 0) else "channels_last"


def _release(package_version: str) -> tuple[int, ...]:
    """`4.1.0-exp.1` as (4, 1, 0), since a preview behaves like the release that it leads to."""
    numbers = re.match(r"[0-9]{1,4}(\.[0-9]{1,4}){0,2}", package_version)
    return tuple(map(int, numbers[0].split("."))) if numbers else ()


def read_sensors(
    info: Proto, package_version: str = "", pixel_order: PixelOrder = "auto"
) -> tuple[WireSensor, ...]:
    """From one `AgentInfo`. Image shapes come out channel-first, whichever way the package states them."""
    recent = _release(package_version) >= (3,)
    values_first = package_order(package_version, pixel_order) == "channels_first"
    sensors = []
    for observation in info.observations:
        shape = tuple(observation.shape)
        shape_first = {(1, 2, 2): True, (2, 2, 1): False}.get(tuple(observation.dimension_properties), recent)
        if len(shape) == 3 and not shape_first:
            shape = (shape[2], shape[0], shape[1])
        sensor = Sensor(
            shape,
            observation.name,
            "uint8" if observation.compression_type else "float32",
            goal=observation.observation_type == 1,
        )
        mapping = tuple(observation.compressed_channel_mapping)
        sensors.append(
            WireSensor(sensor, mapping, shape_first and values_first, _may_be_grid(sensor, mapping))
        )
    return tuple(sensors)


def _may_be_grid(sensor: Sensor, mapping: tuple[int, ...]) -> bool:
    """Whether each channel has a PNG file to itself, and the name is not a camera's."""
    targets = mapping or (0, 0, 0)
    grey = sensor.shape[:1] == (len(targets) / 3,) and all(to == at // 3 for at, to in enumerate(targets))
    return grey and (sensor.name.endswith(_GRID_SUFFIX) or not _CAMERA_NAME.search(sensor.name))


def check_sizes(sensors: Sequence[WireSensor], actions: ActionSpec) -> None:
    """Reject implausible sizes before any array is allocated."""
    for sensor in (wire.sensor for wire in sensors):
        shape = sensor.shape
        valid = (
            1 <= len(shape) <= 3
            and min(shape) >= 0
            and prod(size or 1 for size in shape) <= limits.SENSOR_VALUES
        )
        if not valid or (
            sensor.dtype == "uint8" and (len(shape) != 3 or not 0 < shape[0] <= limits.SENSOR_CHANNELS)
        ):
            raise WireError(f"a sensor has the shape {list(shape)}")
    if (
        min((actions.continuous + 1, *actions.branches)) < 1
        or actions.size + actions.choices > limits.ACTIONS
    ):
        raise WireError(f"its actions are given as {actions}")


def read_steps(infos: Proto, sensors: Sequence[WireSensor], choices: int, team: int = 0) -> Steps:
    """An `AgentInfoList`, one row for each info, with Unity's own agent and group ids."""
    count = len(infos.value)
    rows = np.fromiter(map(_scalars_of, infos.value), _SCALAR_ROW, count)
    columns = InfoColumns.FromString(infos.SerializeToString()).all
    done, interrupted = rows["done"], rows["max_step_reached"]
    return Steps(
        agent=rows["id"].copy(),
        team=np.full(count, team, np.int64),
        group=rows["group_id"].copy(),
        obs=_observations(columns.observations, sensors, count),
        action_mask=_allowed(infos.value, columns.masks, choices, done),
        reward=rows["reward"].copy(),
        group_reward=rows["group_reward"].copy(),
        terminated=done & ~interrupted,
        truncated=done & interrupted,
    )


def _observations(merged: Proto, sensors: Sequence[WireSensor], count: int) -> tuple[np.ndarray, ...]:
    chunks, pngs = merged.floats.chunks[:], merged.pngs[:]
    sizes = [4 * prod(wire.sensor.shape) for wire in sensors if wire.sensor.dtype == "float32"]
    pictures = len(sensors) - len(sizes)
    sizes = [size for size in sizes if size]  # An empty array is left out of the bytes.
    if list(map(len, chunks)) != sizes * count or len(pngs) != pictures * count:
        shapes = ", ".join(str(wire.sensor) for wire in sensors)
        raise WireError(f"not every agent's observations have the shapes [{shapes}]")
    float_columns = (chunks[index :: len(sizes)] for index in range(len(sizes)))
    png_columns = (pngs[index::pictures] for index in range(pictures))
    return tuple(
        _images(next(png_columns), wire)
        if wire.sensor.dtype == "uint8"
        else _uncompressed(next(float_columns) if prod(wire.sensor.shape) else [], wire, count)
        for wire in sensors
    )


def _floats(chunks: Sequence[bytes], shape: tuple[int, ...], count: int) -> np.ndarray:
    return np.frombuffer(bytearray().join(chunks), np.float32).reshape(count, *shape)


def _uncompressed(chunks: Sequence[bytes], wire: WireSensor, count: int) -> np.ndarray:
    shape = wire.sensor.shape
    if len(shape) != 3 or wire.channels_first:
        return _floats(chunks, shape, count)
    channels, height, width = shape
    return np.ascontiguousarray(_floats(chunks, (height, width, channels), count).transpose(0, 3, 1, 2))


def _images(pngs: Sequence[bytes], wire: WireSensor) -> np.ndarray:
    shape = wire.sensor.shape
    if len(pngs) * prod(shape) > limits.MESSAGE_BYTES:
        raise WireError(f"{len(pngs):,} images of the {wire.sensor} sensor are too large for one message")
    try:
        images = []
        for png in pngs:
            planes = read_planes(png, shape)
            wire.red_only = wire.red_only and not (planes[1::3].any() or planes[2::3].any())
            images.append(merge_planes(planes, shape[0], wire.mapping, wire.red_only))
    except (OSError, SyntaxError, ValueError) as error:
        raise WireError(f"an image of the {wire.sensor} sensor cannot be read: {error}") from None
    return np.array(images, np.uint8).reshape(len(pngs), *shape)


def _allowed(infos: Sequence[Proto], masks: Sequence[bytes], choices: int, done: np.ndarray) -> np.ndarray:
    """In Unity's masks, true means forbidden. Masks of the wrong length or on a final step are ignored."""
    if not masks:
        return np.ones((len(infos), choices), bool)
    if len(masks) != len(infos) or set(map(len, masks)) != {choices}:
        masks = [bytes(info.action_mask if len(info.action_mask) == choices else choices) for info in infos]
    return ~np.frombuffer(b"".join(masks), bool).reshape(len(infos), choices) | done[:, None]


def read_actions(actions: Proto, spec: ActionSpec) -> Actions:
    """An `AgentActionList` in which every entry is filled. Packages before 1.7 use the deprecated field."""
    count = len(actions.value)
    columns = ActionColumns.FromString(actions.SerializeToString()).all
    try:
        if columns.continuous or columns.discrete:
            continuous = _floats(columns.continuous, (spec.continuous,), count)
            discrete = np.array(columns.discrete[:]).reshape(count, len(spec.branches))
        else:
            continuous, discrete = np.hsplit(
                _floats(columns.deprecated, (spec.size,), count), [spec.continuous]
            )
    except ValueError:
        raise WireError(f"the actions do not fit the behavior's, which are {spec}") from None
    if not ((discrete >= 0) & (discrete < spec.branches)).all():
        raise WireError(f"a choice is outside the behavior's branches, which are {list(spec.branches)}")
    return Actions(continuous, discrete.astype(np.int64))
