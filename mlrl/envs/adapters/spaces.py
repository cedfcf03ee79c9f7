"""Converts Gymnasium spaces, which PettingZoo also uses, to sensors and actions."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Literal

import numpy as np
from gymnasium import spaces

from mlrl.core.errors import InputError
from mlrl.core.specs import ActionSpec, BehaviorSpec, Sensor
from mlrl.core.steps import Actions
from mlrl.envs.adapters.validation import as_numbers, from_old_gym, old_api, short_repr

MASK = "action_mask"
"""The key, in an observation or an info, that says which actions are allowed."""
_MASK_KEYS = MASK, "action_masks"
_MIN_IMAGE_SIDE = 20
"""The default convolutional encoder needs this side. Smaller grids, such as boards, become vectors."""
_UNBOUNDED_RANGE = 6.0
"""The range of an unbounded action: three standard deviations on each side of a new policy's mean."""

Keys = tuple[str | int, ...]
Encode = Callable[[list[Any]], np.ndarray]
Decode = Callable[[Actions], list[Any]]


class SpaceConverter:
    """Converts a game's observations to batched arrays, and `Actions` to the game's own format."""

    def __init__(self, observation_space: spaces.Space, action_space: spaces.Space) -> None:
        if from_old_gym(observation_space) or from_old_gym(action_space):
            raise old_api("its spaces come from the gym package")
        self.spaces = observation_space, action_space
        leaves = {keys: space for keys, space in _leaves(observation_space) if keys != (MASK,)}
        kept = {keys: space for keys, space in leaves.items() if not _is_text(space)} or leaves
        self.ignored = [_name(keys) for keys in leaves if keys not in kept]
        """The names of text observations, which are not given to the network."""
        self._sensors = [(keys, *_sensor(space, _name(keys))) for keys, space in kept.items()]
        self._decode, actions = _decoder(action_space, ActionSpec())
        self.spec = BehaviorSpec(tuple(sensor for _, sensor, _ in self._sensors), actions)
        self._branch_starts = np.cumsum([0, *actions.branches])[:-1]

    def observations(self, observations: list[Any]) -> tuple[np.ndarray, ...]:
        arrays = []
        for keys, sensor, encode in self._sensors:
            values = observations
            try:
                for key in keys:
                    values = [value[key] for value in values]
            except (LookupError, TypeError):
                raise InputError(f"the observation lacks '{sensor.name}', which its space has.") from None
            arrays.append(encode(values))
        return tuple(arrays)

    def masks(self, observations: Sequence[Any], infos: Sequence[Mapping[str, Any]]) -> np.ndarray:
        """bool [N, choices]. A branch that allows nothing, as at the end of a board game, is not masked."""
        masks = np.ones((len(observations), self.spec.actions.choices), bool)
        for row, (observation, info) in enumerate(zip(observations, infos, strict=True)):
            if (info or isinstance(observation, dict)) and (
                given := find_mask(observation, info)
            ) is not None:
                masks[row] = self._allowed(given)
        return masks

    def _allowed(self, given: Any) -> np.ndarray:
        actions, mask = self.spec.actions, _flat_mask(given, self.spaces[1])
        if len(mask) != actions.choices:
            raise InputError(
                f"the game's {MASK} has {len(mask)} entries, but its actions "
                f"({actions}) have {actions.choices} choices"
            )
        if not (mask >= 0).all():
            raise InputError(
                f"the game's {MASK} is {short_repr(given)}. Use 1 for allowed and 0 for forbidden."
            )
        allowed = mask > 0
        playable = np.logical_or.reduceat(allowed, self._branch_starts)
        return allowed if playable.all() else allowed | np.repeat(~playable, actions.branches)

    def actions(self, actions: Actions) -> list[Any]:
        return self._decode(actions)


def find_mask(observation: Any, info: Any) -> Any:
    """The action mask in an observation or else in an info, or None."""
    for source in (observation, info):
        for key in _MASK_KEYS if isinstance(source, dict | Mapping) else ():
            if source.get(key) is not None:
                return source[key]
    return None


def _name(keys: Keys) -> str:
    return ".".join(map(str, keys)) or "observation"


def _is_text(space: spaces.Space) -> bool:
    """Checking the dtype covers MiniGrid's `MissionSpace` as well as `Text`."""
    return getattr(getattr(space, "dtype", None), "kind", None) == "U"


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
    """Flatten a mask, which can be nested like the action space or by branch."""
    if mask is None:
        return np.ones(_decoder(space, ActionSpec())[1].choices, bool)
    if (numbers := as_numbers(mask)) is not None:
        return numbers.ravel()
    parts = _parts(space)
    if isinstance(space, spaces.MultiDiscrete):
        rows = (spaces.MultiDiscrete(row) if row.ndim else spaces.Discrete(row) for row in space.nvec)
        parts = dict(enumerate(rows))
    if parts and isinstance(mask, list | tuple | np.ndarray) and len(mask) == len(parts):
        mask = dict(zip(parts, mask, strict=True))
    if parts and isinstance(mask, Mapping) and parts.keys() <= mask.keys():
        pieces = [_flat_mask(mask[key], part) for key, part in parts.items()]
        if all(map(_fills, pieces, parts.values())):
            return np.concatenate(pieces)
    raise InputError(f"the game's {MASK} is {short_repr(mask)}, which does not fit its actions, {space}.")


def _fills(mask: np.ndarray, space: spaces.Space) -> bool:
    choices = space.n if isinstance(space, spaces.Discrete) else len(_flat_mask(None, space))
    return bool(len(mask) == choices)


def _choices(space: spaces.Discrete | spaces.MultiDiscrete) -> tuple[np.ndarray, np.ndarray]:
    """The size and the first value of each branch."""
    return np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec), np.ravel(space.start)


def _sensor(space: spaces.Space, name: str) -> tuple[Sensor, Encode]:
    if not isinstance(space, spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary):
        raise InputError(
            f"cannot observe '{name}', a {type(space).__name__} space. "
            "Box, Discrete, MultiDiscrete and MultiBinary work, alone or inside Dict and Tuple."
        )
    shape = space.shape or ()

    def stack(values: list[Any]) -> np.ndarray:
        rows = as_numbers(values)
        if rows is None or rows.shape[1:] != shape:
            rows = np.stack([_in_shape(value, shape, name) for value in values])
        return rows

    def require(valid: np.ndarray, rows: np.ndarray) -> None:
        if not valid.all():
            row = rows[valid.reshape(len(rows), -1).all(axis=1).argmin()]
            raise InputError(
                f"the observation '{name}' is {short_repr(row)}, which is outside its space, {space}."
            )

    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        sizes, starts = _choices(space)
        width, offsets = int(sizes.sum()), np.cumsum(sizes) - sizes

        def one_hot(values: list[Any]) -> np.ndarray:
            given = stack(values)
            chosen = given.reshape(len(values), -1) - starts.astype(np.int64)
            require((chosen >= 0) & (chosen < sizes) & (chosen == np.floor(chosen)), given)
            rows = np.zeros((len(values), width), np.float32)
            rows[np.arange(len(values))[:, None], (chosen + offsets).astype(np.int64)] = 1
            return rows

        return Sensor((width,), name), one_hot

    pixels = isinstance(space, spaces.Box) and space.dtype == np.uint8 and space.high.max() == 255
    axis = (
        _height_axis(shape) if isinstance(space, spaces.Box) and len(shape) >= (2 if pixels else 3) else None
    )
    if axis is None:
        binary = isinstance(space, spaces.MultiBinary)

        def vector(values: list[Any]) -> np.ndarray:
            rows = stack(values)
            if binary:
                require((rows == 0) | (rows == 1), rows)
            return rows.astype(np.float32, copy=False).reshape(len(values), -1)

        return Sensor((math.prod(shape),), name), vector

    height, width = shape[axis : axis + 2]
    dtype: Literal["float32", "uint8"] = "uint8" if pixels else "float32"
    sensor = Sensor((math.prod(shape) // (height * width), height, width), name, dtype)

    def image(values: list[Any]) -> np.ndarray:
        images = stack(values)
        if pixels and images.dtype != np.uint8:
            require((images >= 0) & (images <= 255), images)
        images = np.moveaxis(images, (axis + 1, axis + 2), (-2, -1))
        return np.ascontiguousarray(images, dtype).reshape(len(values), *sensor.shape)

    return sensor, image


def _in_shape(value: Any, shape: tuple[int, ...], name: str) -> np.ndarray:
    """Reshape a value that is flattened or differs only in axes of length 1. Both keep the element order."""
    array = as_numbers(value)
    if array is None:
        raise InputError(
            f"the observation '{name}' is {short_repr(value)}, which is not an array of numbers."
        )
    given, declared = ([size for size in sizes if size != 1] for sizes in (array.shape, shape))
    if array.size != math.prod(shape) or (given != declared and min(len(given), len(declared)) > 1):
        raise InputError(f"the observation '{name}' has the shape {array.shape}, but its space has {shape}.")
    return array.reshape(shape)


def _height_axis(shape: tuple[int, ...]) -> int | None:
    """The index of an image's height axis, or None if no two adjacent axes are large enough.

    The width follows it, and all other axes are channels or stacked frames. If several pairs of axes are
    large enough, a square pair is preferred. Otherwise the channels are taken to be at the shorter end.
    """
    usual = len(shape) - (3 if len(shape) > 2 and shape[-1] <= shape[-3] else 2)
    axes = [axis for axis in range(len(shape) - 1) if min(shape[axis : axis + 2]) >= _MIN_IMAGE_SIDE]
    return max(axes, key=lambda axis: (shape[axis] == shape[axis + 1], axis == usual), default=None)


def _decoder(space: spaces.Space, before: ActionSpec) -> tuple[Decode, ActionSpec]:
    """A decoder for the action columns that follow `before`, and `before` extended by those columns."""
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
    low = np.where(has_low, low, np.where(has_high, high - _UNBOUNDED_RANGE, -_UNBOUNDED_RANGE / 2))
    high = np.where(has_high, high, low + _UNBOUNDED_RANGE)
    centre, reach = (high + low) / 2, (high - low) / 2
    whole = not np.issubdtype(space.dtype, np.floating)

    def scale(actions: Actions) -> list[Any]:
        values = np.minimum(np.maximum(centre + reach * actions.continuous[:, columns], low), high)
        return list((values.round() if whole else values).astype(space.dtype).reshape(-1, *space.shape))

    return scale
