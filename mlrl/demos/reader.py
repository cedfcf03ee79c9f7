"""Reads `.demo` files of all ML-Agents versions into arrays."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import prod
from pathlib import Path
from typing import get_args

import numpy as np
from google.protobuf.message import DecodeError

from mlrl.core import limits
from mlrl.core.errors import InputError, suggest
from mlrl.core.specs import ActionSpec, BehaviorSpec, PixelOrder
from mlrl.core.steps import Actions, Steps
from mlrl.demos import legacy
from mlrl.demos.demonstration import Demonstration, join
from mlrl.demos.file_format import HEADER_START, DemoFile, DemoFormatError
from mlrl.demos.settings import Pairing
from mlrl.envs.unity.protocol.decode import (
    WireError,
    WireSensor,
    check_sizes,
    read_action_spec,
    read_sensors,
    read_steps,
    split_key,
)
from mlrl.envs.unity.protocol.messages import AgentInfoActionPair, AgentInfoList, Proto
from mlrl.utils.reading import opened

log = logging.getLogger("mlrl")
_DECODED_BATCH_BYTES = 64 * limits.MB
_CLEARLY_SMOOTHER = 0.75


@dataclass(frozen=True)
class _Options:
    pairing: Pairing
    pixel_order: PixelOrder
    actions: ActionSpec | None
    game_order: PixelOrder


def read_demo(
    path: Path | str,
    *,
    pairing: Pairing = "auto",
    actions: ActionSpec | None = None,
    pixel_order: PixelOrder = "auto",
    game_order: PixelOrder = "auto",
) -> Demonstration:
    """Read a file, or all `.demo` files in a folder.

    `actions` are the agent's, if known. They fill in for a header that leaves out actuator components.
    `game_order` is the pixel order of the agent's game, if known. It helps to resolve `pixel_order="auto"`.
    """
    for name, value, kind in (("pairing", pairing, Pairing), ("pixel_order", pixel_order, PixelOrder)):
        if value not in get_args(kind):
            raise InputError(f"there is no {name} '{value}'. {suggest(value, get_args(kind))}")
    path, options = Path(path), _Options(pairing, pixel_order, actions, game_order)
    if not path.is_dir():
        return _read_file(path, options)
    # macOS leaves a `._name` beside each file that it copies to another file system.
    paths = [
        each for each in sorted(path.iterdir()) if each.suffix.lower() == ".demo" and each.name[0] != "."
    ]
    if not paths:
        raise InputError(f"{path} holds no .demo files. Folders inside it are not searched.")
    demos = {each: _read_file(each, options) for each in paths}
    filled = [each for each in paths if len(demos[each])] or paths[:1]
    return join([demos[each].fitted(demos[filled[0]].spec, each, filled[0]) for each in filled])


def _read_file(path: Path, options: _Options) -> Demonstration:
    try:
        with opened(path) as file, np.errstate(invalid="ignore"):
            source = DemoFile(file)
            demo = _decode(source, options, path)
    except DecodeError:
        raise InputError(f"{path} is damaged: a record cannot be decoded.") from None
    except WireError as error:
        raise InputError(f"{path} is damaged: {str(error)[:200]}.") from None
    except DemoFormatError as error:
        raise InputError(f"{path}: {error}.") from None
    if not source.closed:
        log.warning("%s was never closed, as after a crash. Using its %d whole records.", path, len(demo))
    elif source.leftover > HEADER_START:
        log.warning("%s has %d bytes after its last record, which were left out.", path, source.leftover)
    return demo


def _decode(source: DemoFile, options: _Options, path: Path) -> Demonstration:
    behavior, team = split_key(source.brain.brain_name)
    first = AgentInfoActionPair.FromString(next(_batches(source), [b""])[0])
    stored_shapes = tuple(tuple(each.shape) for each in first.agent_info.observations)
    sensors = read_sensors(first.agent_info, pixel_order="channels_first")
    spec = _action_spec(source, first.action_info, options.actions, path)
    check_sizes(sensors, spec)
    row_bytes = sum(prod(wire.sensor.shape) * np.dtype(wire.sensor.dtype).itemsize for wire in sensors)
    row_bytes += spec.choices + 8 * spec.size + 1
    if sum(map(len, source.batches())) * row_bytes > limits.DEMO_BYTES:
        raise DemoFormatError(
            f"its records decode to over {limits.DEMO_BYTES // limits.MB:,} MB, which is too large"
        )

    batch_size = _DECODED_BATCH_BYTES // row_bytes + 1
    order = _pixel_order(source, sensors, batch_size, options, path)
    sensors = read_sensors(first.agent_info, pixel_order=order)
    parts = [read_steps(AgentInfoList(), sensors, spec.choices)]
    stored = [np.zeros((0, spec.size), np.float32)]
    present = [np.zeros(0, bool)]
    for batch in _batches(source, batch_size):
        # A pair's first field is a list's repeated one, so pairs laid end to end are a list of their infos.
        infos = AgentInfoList.FromString(b"".join(batch))
        if len(infos.value) != len(batch):
            raise WireError("a record has no observations")
        parts.append(read_steps(infos, sensors, spec.choices, team))
        values, filled = _stored_actions(batch, spec)
        stored.append(values)
        present.append(filled)
    steps, values, acted = Steps.concatenate(parts), np.concatenate(stored), np.concatenate(present)

    # Unity's first examples were converted from the legacy layout, which moved each action up one record.
    converted = source.closed and not source.leftover and not acted[-1:].any()
    if options.pairing == "next" or (options.pairing == "auto" and not converted):
        values, acted = np.roll(values, -1, axis=0), np.roll(acted, -1)
    acted &= ~steps.ending
    acted[-1:] = False
    values[~acted] = 0

    kept = [index for index, wire in enumerate(sensors) if prod(wire.sensor.shape)]
    return Demonstration(
        behavior,
        BehaviorSpec(tuple(sensors[index].sensor for index in kept), spec),
        stored_shapes,
        replace(steps, agent=np.zeros_like(steps.agent), obs=tuple(steps.obs[index] for index in kept)),
        Actions(values[:, : spec.continuous].copy(), values[:, spec.continuous :].astype(np.int64)),
        acted,
    )


def _pixel_order(
    source: DemoFile, sensors: Sequence[WireSensor], batch_size: int, options: _Options, path: Path
) -> PixelOrder:
    """`sensors` decode in file order. The order matters only for images with several channels and pixels."""
    ambiguous = [
        index
        for index, wire in enumerate(sensors)
        if wire.channels_first
        and wire.sensor.dtype == "float32"
        and len(shape := wire.sensor.shape) == 3
        and 1 < shape[0] < prod(shape)
    ]
    if source.channels_last or not ambiguous:
        return "channels_last"
    if options.pixel_order != "auto":
        return options.pixel_order
    sample = read_steps(AgentInfoList.FromString(b"".join(next(_batches(source, batch_size)))), sensors, 0)
    order = _infer_order([sample.obs[index] for index in ambiguous], options.game_order)
    if order != "auto":
        return order
    log.warning(
        "%s does not show the order of its uncompressed pixels, so it is read as Unity's package 4.0.0 and "
        "earlier write it. If a later one recorded it, set pixel_order=channels_first beside demo_path.",
        path,
    )
    return "channels_last"


def _infer_order(images: Sequence[np.ndarray], game: PixelOrder) -> PixelOrder:
    """The order that `images` and the game agree on, or `auto` if neither indicates one.

    A file does not state its version of Unity's package, whose order changed after 4.0.0.
    `images` has an array [N, C, H, W] for each sensor, with the values in the file's order.
    """
    seen: set[PixelOrder] = set(map(_apparent_order, images)) - {"auto"}
    apparent: PixelOrder = seen.pop() if len(seen) == 1 else "auto"
    if "auto" not in (apparent, game) and apparent != game:
        raise DemoFormatError(
            f"its uncompressed images look {apparent}, but the game sends {game}. Unity's package changed "
            f"the order after 4.0.0. Beside demo_path, set pixel_order={apparent} if the file was recorded "
            f"on the other side of that change, or else pixel_order={game}"
        )
    return game if apparent == "auto" else apparent


def _apparent_order(images: np.ndarray) -> PixelOrder:
    """Pick the order in which neighboring pixels are clearly more similar along both axes.

    Noise and sparse grids look the same in either order, and give `auto`.
    """
    count, channels, height, width = images.shape
    first, last = images, images.reshape(count, height, width, channels).transpose(0, 3, 1, 2)
    as_first, as_last = (
        np.array([np.abs(np.diff(each, axis=axis)).sum() for axis in (2, 3)]) for each in (first, last)
    )
    if (as_first < _CLEARLY_SMOOTHER * as_last).all():
        return "channels_first"
    return "channels_last" if (as_last < _CLEARLY_SMOOTHER * as_first).all() else "auto"


def _batches(source: DemoFile, most: int | None = None) -> Iterator[list[bytes]]:
    """The records in the current layout. The format's version number does not identify the legacy layout."""
    cameras, old = legacy.camera_shapes(source.brain), None
    for batch in source.batches(most):
        old = legacy.is_legacy(batch[0]) if old is None else old
        yield [legacy.convert(record, cameras) for record in batch] if old else batch


def _action_spec(source: DemoFile, first: Proto, known: ActionSpec | None, path: Path) -> ActionSpec:
    """The header covers only the Behavior Parameters. Actuator components add to that in each record."""
    header = read_action_spec(source.brain)
    continuous, branches = len(first.continuous_actions), len(first.discrete_actions)
    stated = len(header.branches)
    if not (continuous or branches) or continuous < header.continuous or branches < stated:
        return header
    if branches == stated:
        return ActionSpec(continuous, header.branches)
    if known is not None and len(known.branches) == branches:
        return ActionSpec(continuous, header.branches + known.branches[stated:])
    unsized = ActionSpec(continuous, (1,) * branches)
    largest = np.max([_stored_actions(batch, unsized)[0].max(axis=0) for batch in _batches(source)], axis=0)
    guessed = tuple(int(choice) + 1 for choice in largest[continuous + stated :])
    log.warning("%s does not state its actuators' branch sizes. They are at least %s.", path, list(guessed))
    return ActionSpec(continuous, header.branches + guessed)


def _stored_actions(records: list[bytes], spec: ActionSpec) -> tuple[np.ndarray, np.ndarray]:
    """float32 [N, continuous + branches] as each record holds them, and which records hold any."""
    # Parsing many pairs as one joins their lists, which is far quicker than a parse for each.
    action, count = AgentInfoActionPair.FromString(b"".join(records)).action_info, len(records)
    fields = [(action.continuous_actions, spec.continuous), (action.discrete_actions, len(spec.branches))]
    if not any(values for values, _ in fields):
        fields = [(action.vector_actions_deprecated, spec.size)]
    if not any(values for values, _ in fields):
        return np.zeros((count, spec.size), np.float32), np.zeros(count, bool)
    if all(len(values) == count * width for values, width in fields):
        columns = [np.array(values[:], np.float32).reshape(count, width) for values, width in fields]
        return np.hstack(columns), np.ones(count, bool)
    if count == 1:
        raise WireError(f"a record's action does not match the header's, which is {spec}")
    first, second = _stored_actions(records[: count // 2], spec), _stored_actions(records[count // 2 :], spec)
    return np.concatenate([first[0], second[0]]), np.concatenate([first[1], second[1]])
