import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Text, Tuple

from mlrl.core.errors import InputError
from mlrl.core.specs import ActionSpec
from mlrl.core.steps import Actions
from mlrl.envs.adapters.spaces import SpaceConverter

ANY = Discrete(2)


def act(space, continuous=(), discrete=()):
    actions = Actions(np.array([continuous], np.float32), np.array([discrete], np.int64))
    (action,) = SpaceConverter(ANY, space).actions(actions)
    assert space.contains(action)
    return action


@pytest.mark.parametrize(
    ("space", "value", "expected"),
    [
        (Discrete(3, start=-1), -1, [1, 0, 0]),
        (MultiDiscrete([2, 3], start=[0, 5]), [1, 7], [0, 1, 0, 0, 1]),
        (MultiBinary([2, 2]), [[1, 0], [0, 1]], [1, 0, 0, 1]),
        (Box(0, 9, (2, 2)), [[1, 2], [3, 4]], [1, 2, 3, 4]),
        (Box(0, 9, ()), 4.0, [4]),
        (Box(0, 255, (1, 1, 2), np.uint8), [[[7, 200]]], [7, 200]),
    ],
)
def test_vectors(space, value, expected):
    converter = SpaceConverter(space, ANY)
    (rows,) = converter.observations([value, value])
    assert rows.tolist() == [expected] * 2
    assert (rows.dtype, rows.shape[1:]) == (np.float32, converter.spec.sensors[0].shape)


@pytest.mark.parametrize(
    ("space", "arrange"),
    [
        (Box(0, 255, (24, 32, 3), np.uint8), lambda image: image.transpose(2, 0, 1)),
        (Box(0, 1, (24, 32, 3)), lambda image: image.transpose(2, 0, 1)),
        (Box(0, 255, (4, 24, 32), np.uint8), lambda image: image),
        (Box(0, 255, (24, 32), np.uint8), lambda image: image[None]),
        (Box(0, 255, (2, 24, 32, 3), np.uint8), lambda stack: np.vstack(stack.transpose(0, 3, 1, 2))),
        (Box(0, 1, (24, 32, 3, 2)), lambda stack: np.vstack(stack.transpose(2, 3, 0, 1))),
        (Box(0, 1, (20, 20, 25)), lambda image: image.transpose(2, 0, 1)),
        (Box(0, 1, (25, 20, 20)), lambda image: image),
        (Box(0, 1, (30, 40, 21)), lambda image: image.transpose(2, 0, 1)),
    ],
)
def test_images_have_their_channels_first(space, arrange):
    converter, image = SpaceConverter(space, ANY), space.sample()
    (sensor,) = converter.spec.sensors
    assert (sensor.shape, sensor.dtype) == (arrange(image).shape, space.dtype)
    np.testing.assert_array_equal(converter.observations([image])[0][0], arrange(image))


def test_each_leaf_is_a_sensor_except_the_mask():
    space = Dict(arm=Tuple([Box(0, 1, (1,)), Discrete(2)]), action_mask=MultiBinary(2))
    converter, observation = SpaceConverter(space, ANY), {"arm": ([0.5], 1), "action_mask": np.array([0, 1])}
    assert [sensor.name for sensor in converter.spec.sensors] == ["arm.0", "arm.1"]
    assert [rows.tolist() for rows in converter.observations([observation])] == [[[0.5]], [[0, 1]]]
    assert converter.masks([observation], [{}]).tolist() == [[False, True]]


def test_continuous_actions_span_their_bounds():
    top = np.finfo(np.float32).max
    space = Box(np.float32([0, -np.inf, 1, -np.inf, -top]), np.float32([0.3, np.inf, np.inf, 0, top]))
    assert act(space, [-1] * 5) == pytest.approx([0, -3, 1, -6, -3])
    assert act(space, [1] * 5) == pytest.approx([0.3, 3, 7, 0, 3])
    assert act(Box(0, 10, (1, 1), np.int64), [0.15]).tolist() == [[6]]


def test_hybrid_actions():
    space = Dict(a=Discrete(3, start=4), b=Tuple([Box(0, 2, (2,)), MultiDiscrete([2, 5])]), c=MultiBinary(2))
    assert SpaceConverter(ANY, space).spec.actions == ActionSpec(2, (3, 2, 5, 2, 2))
    expected = {"a": 6, "b": ([0, 1], [1, 4]), "c": [0, 1]}
    np.testing.assert_equal(act(space, [-1, 0], [2, 1, 4, 0, 1]), expected)


@pytest.mark.parametrize(
    ("mask", "expected"),
    [
        ({"a": [0, 1], "b": None, "c": ([1], [1, 0])}, [0, 1, 1, 1, 0]),
        ({"a": None, "b": None, "c": ([1], [0, 1])}, [1, 1, 1, 0, 1]),
        ([[0, 1], None, [[1], [1, 0]]], [0, 1, 1, 1, 0]),
        ([0, 0, 1, 0, 1], [1, 1, 1, 0, 1]),
        ([1, 0, 1, 0, 1], [1, 0, 1, 0, 1]),
        ([0] * 5, [1] * 5),
        (None, [1] * 5),
    ],
)
def test_masks_are_flat_or_nested(mask, expected):
    converter = SpaceConverter(ANY, Dict(a=Discrete(2), b=Box(0, 1), c=MultiDiscrete([1, 2])))
    assert converter.masks([0], [{"action_mask": mask}]).tolist() == [expected]


def test_a_mask_of_the_wrong_size_is_named():
    with pytest.raises(InputError, match="action_mask has 3 entries"):
        SpaceConverter(ANY, ANY).masks([0], [{"action_mask": [1, 1, 1]}])


@pytest.mark.parametrize("mask", [[[1], [1, 0]], [[1, 1], [1], [1]], [0, -np.inf, 0], "101", {"a": 1}])
def test_a_mask_that_cannot_be_read_is_refused(mask):
    with pytest.raises(InputError, match="the game's action_mask is "):
        SpaceConverter(ANY, MultiDiscrete([2, 1])).masks([0], [{"action_mask": mask}])


@pytest.mark.parametrize(
    ("space", "value", "message"),
    [
        (Discrete(3), -1, "'observation' is -1, which is outside"),
        (Discrete(3, start=1), 4, "is 4, which is outside"),
        (Discrete(3), 1.5, "is 1.5, which is outside"),
        (Dict(a=Tuple([MultiDiscrete([2, 4])])), {"a": ([2, 0],)}, r"'a.0' is \[2, 0\], which is outside"),
        (MultiBinary(2), [0, 2], r"is \[0, 2\], which is outside"),
        (Box(0, 255, (20, 20), np.uint8), np.full((20, 20), 256), "256.+which is outside"),
        (Box(0, 1, (2,)), np.zeros(5), r"shape \(5,\), but its space has \(2,\)"),
        (Box(0, 1, (20, 30, 3)), np.zeros((3, 20, 30)), r"shape \(3, 20, 30\), but .+ \(20, 30, 3\)"),
        (Box(0, 1, (2,)), None, "is None, which is not an array of numbers"),
        (Dict(a=ANY), {"b": 0}, "lacks 'a'"),
    ],
)
def test_an_observation_that_does_not_fit_its_space_is_refused(space, value, message):
    with pytest.raises(InputError, match=message):
        SpaceConverter(space, ANY).observations([space.sample(), value])


def test_an_observation_may_differ_from_its_box_in_ways_that_keep_its_meaning():
    (rows,) = SpaceConverter(Box(0, 1, (2,)), ANY).observations(
        [[[0, 1]], np.array([2, 3], object), (4.0, 5)]
    )
    assert rows.tolist() == [[0, 1], [2, 3], [4, 5]]


def test_an_unsupported_space_is_named():
    with pytest.raises(InputError, match="cannot observe 'mission', a Text space"):
        SpaceConverter(Dict(mission=Text(5)), ANY)
    with pytest.raises(InputError, match="cannot act in a Text space"):
        SpaceConverter(ANY, Text(5))
