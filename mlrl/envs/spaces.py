"""Gymnasium's spaces, which PettingZoo uses too, as sensors and actions."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Literal

import numpy as np
from gymnasium import spaces

from mlrl.core.errors import InputError
from mlrl.core.specs import ActionSpec, BehaviorSpec, Sensor
from mlrl.core.steps import Actions

MASK = "action_mask"
"""The key, in an observation or an info, that says which actions are allowed."""
_SMALLEST_IMAGE = 20
"""The default convolutional encoder needs this side. Smaller grids, such as boards, become vectors."""
_OPEN_SPAN = 6.0
"""The range given to an action that lacks a bound: three deviations either side of a new policy's mean."""

Keys = tuple[str | int, ...]
Encode = Callable[[list[Any]], np.ndarray]
Decode = Callable[[Actions], list[Any]]


class Translator:
    """Turns lists of one kind of agent's observations into arrays, and `Actions` into lists of its own."""

    def __init__(self, observation_space: spaces.Space, action_space: spaces.Space) -> None:
        self.spaces = observation_space, action_space
        self._sensors = [
            (keys, *_sensor(space, ".".join(map(str, keys)) or "observation"))
            for keys, space in _leaves(observation_space)
            if keys != (MASK,)
        ]
        self._decode, actions = _decoder(action_space, ActionSpec())
        self.spec = BehaviorSpec(tuple(sensor for _, sensor, _ in self._sensors), actions)

    def observations(self, observations: list[Any]) -> tuple[np.ndarray, ...]:
        arrays = []
        for keys, _, encode in self._sensors:
            values = observations
            for key in keys:
                values = [value[key] for value in values]
            arrays.append(encode(values))
        return tuple(arrays)

    def masks(self, observations: Sequence[Any], infos: Sequence[Mapping[str, Any]]) -> np.ndarray:
        """bool [N, choices]. A mask that allows nothing, as at the end of a board game, is dropped."""
        masks = np.ones((len(observations), self.spec.actions.choices), bool)
        for row, (observation, info) in enumerate(zip(observations, infos, strict=True)):
            source = observation if isinstance(observation, dict) and MASK in observation else info
            if source.get(MASK) is not None:
                mask = _flat_mask(source[MASK], self.spaces[1])
                if len(mask) != masks.shape[1]:
                    raise InputError(
                        f"the game's {MASK} has {len(mask)} entries, but its actions "
                        f"({self.spec.actions}) have {masks.shape[1]} choices"
                    )
                if mask.any():
                    masks[row] = mask
        return masks

    def actions(self, actions: Actions) -> list[Any]:
        return self._decode(actions)


def _parts(space: spaces.Space) -> dict[Any, spaces.Space] | None:
    if isinstance(space, spaces.Dict):
        return dict(space.spaces)
    return dict(enumerate(space.spaces)) if isinstance(space, spaces.Tuple) else None


def _leaves(space: spaces.Space, keys: Keys = ()) -> Iterator[tuple[Keys, spaces.Space]]:
    parts = _parts(space)
    if parts is None:
        yield keys, space
    else:
        for key, part in parts.items():
            yield from _leaves(part, (*keys, key))


def _flat_mask(mask: Any, space: spaces.Space) -> np.ndarray:
    """A mask that is flat already, or nested as `Space.sample` takes it, as one row."""
    parts = _parts(space)
    if parts and isinstance(mask, dict | tuple):
        return np.concatenate([_flat_mask(mask[key], part) for key, part in parts.items()])
    if mask is None:
        return np.ones(_decoder(space, ActionSpec())[1].choices, bool)
    return np.hstack(mask) if isinstance(mask, tuple) else np.ravel(mask)


def _choices(space: spaces.Discrete | spaces.MultiDiscrete) -> tuple[np.ndarray, np.ndarray]:
    """The size and the first value of each branch."""
    return np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec), np.ravel(space.start)


def _sensor(space: spaces.Space, name: str) -> tuple[Sensor, Encode]:
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        sizes, starts = _choices(space)
        width, offsets = int(sizes.sum()), np.cumsum(sizes) - sizes - starts

        def one_hot(values: list[Any]) -> np.ndarray:
            rows = np.zeros((len(values), width), np.float32)
            rows[np.arange(len(values))[:, None], np.array(values).reshape(len(values), -1) + offsets] = 1
            return rows

        return Sensor((width,), name), one_hot
    if isinstance(space, spaces.Box) and (image := _image(space, name)):
        return image
    if isinstance(space, spaces.Box | spaces.MultiBinary):
        sensor = Sensor((int(np.prod(space.shape)),), name)
        return sensor, lambda values: np.array(values, np.float32).reshape(len(values), -1)
    raise InputError(
        f"cannot observe '{name}', a {type(space).__name__} space. "
        "Box, Discrete, MultiDiscrete and MultiBinary work, alone or inside Dict and Tuple."
    )


def _image(space: spaces.Box, name: str) -> tuple[Sensor, Encode] | None:
    """Channels, and stacked frames, become the first axis. None when the box is no image."""
    pixels = space.dtype == np.uint8 and space.high.max() == 255
    shape = space.shape
    if len(shape) < (2 if pixels else 3):
        return None
    channels_last = len(shape) > 2 and shape[-1] <= shape[-3]
    height, width = shape[-3:-1] if channels_last else shape[-2:]
    if min(height, width) < _SMALLEST_IMAGE:
        return None
    dtype: Literal["float32", "uint8"] = "uint8" if pixels else "float32"
    sensor = Sensor((space.high.size // (height * width), height, width), name, dtype)

    def encode(values: list[Any]) -> np.ndarray:
        images = np.array(values, dtype)
        if channels_last:
            images = np.ascontiguousarray(np.moveaxis(images, -1, -3))
        return images.reshape(len(values), *sensor.shape)

    return sensor, encode


def _decoder(space: spaces.Space, before: ActionSpec) -> tuple[Decode, ActionSpec]:
    """Read a space's actions from the columns that follow `before`, and return the spec with them added."""
    if parts := _parts(space):
        decoders = []
        for part in parts.values():
            decode, before = _decoder(part, before)
            decoders.append(decode)

        def nest(actions: Actions) -> list[Any]:
            rows = list(zip(*(decode(actions) for decode in decoders), strict=True))
            if isinstance(space, spaces.Tuple):
                return rows
            return [dict(zip(parts, row, strict=True)) for row in rows]

        return nest, before
    if isinstance(space, spaces.Box):
        after = ActionSpec(before.continuous + space.low.size, before.branches)
        return _box_decoder(space, slice(before.continuous, after.continuous)), after
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        sizes, starts = _choices(space)
    elif isinstance(space, spaces.MultiBinary):
        sizes, starts = np.full(np.prod(space.shape), 2), np.array(0)
    else:
        raise InputError(
            f"cannot act in a {type(space).__name__} space. "
            "Box, Discrete, MultiDiscrete and MultiBinary work, alone or inside Dict and Tuple."
        )
    after = ActionSpec(before.continuous, (*before.branches, *sizes.tolist()))
    columns, shape = slice(len(before.branches), len(after.branches)), space.shape or ()

    def choose(actions: Actions) -> list[Any]:
        values = actions.discrete[:, columns] + starts
        return list(values.astype(space.dtype).reshape(-1, *shape)) if shape else values.ravel().tolist()

    return choose, after


def _box_decoder(space: spaces.Box, columns: slice) -> Decode:
    low, high = space.low.astype(float).ravel(), space.high.astype(float).ravel()
    # Many games write "no bound" as the largest float.
    has_low, has_high = low > -1e30, high < 1e30
    low = np.where(has_low, low, np.where(has_high, high - _OPEN_SPAN, -_OPEN_SPAN / 2))
    high = np.where(has_high, high, low + _OPEN_SPAN)
    centre, reach = (high + low) / 2, (high - low) / 2
    whole = not np.issubdtype(space.dtype, np.floating)

    def scale(actions: Actions) -> list[Any]:
        values = np.minimum(np.maximum(centre + reach * actions.continuous[:, columns], low), high)
        return list((values.round() if whole else values).astype(space.dtype).reshape(-1, *space.shape))

    return scale
