"""Images reach the trainer as a model sees them in Unity."""

import numpy as np
import pytest

from mlrl.envs.unity.protocol.decode import read_sensors, read_steps
from mlrl.envs.unity.protocol.messages import AgentInfoList
from tests.support.wire import brain, floats, info, pngs

IMAGE = np.arange(3 * 2 * 5, dtype=np.float32).reshape(3, 2, 5)
CELLS = np.uint8([[255, 0, 255], [0, 90, 0]])


@pytest.mark.parametrize(
    ("package", "key", "sent"),
    [
        ("3.0.0-exp.1", "auto", "last"),
        ("3.1.0", "auto", "last"),
        ("4.0.0-pre.2", "auto", "last"),
        ("4.0.0", "auto", "last"),
        ("", "auto", "last"),
        ("4.0.1", "auto", "first"),
        ("4.0.1-preview", "auto", "first"),
        ("4.1.0-exp.1", "auto", "first"),
        ("10.0.0", "auto", "first"),
        ("4.0.0", "channels_first", "first"),
        ("4.0.1", "channels_last", "last"),
    ],
)
def test_the_package_or_the_key_gives_the_pixel_order(start, dial, port, package, key, sent):
    game = dial(start(port=port, pixel_order=key))
    game.connect(package=package)
    values = IMAGE if sent == "first" else IMAGE.transpose(1, 2, 0)
    frame = game.step([info(0, floats(values, IMAGE.shape, dimension_properties=[1, 2, 2]))], [brain()])
    np.testing.assert_array_equal(frame.steps["Ball"].obs[0], [IMAGE])


def decoded(*observations):
    """What one sensor's successive messages give."""
    lists = [AgentInfoList(value=[info(0, each)]) for each in observations]
    sensors = read_sensors(lists[0].value[0], "3.0.0")
    return [read_steps(each, sensors, 0).obs[0][0].tolist() for each in lists]


def red(cells):
    return np.dstack([cells, 0 * cells, 0 * cells])


@pytest.mark.parametrize("name", ["GridSensor-OneHot", "CameraGrid-OneHot", "Radar", ""])
@pytest.mark.parametrize("mapping", [[], [0, 0, 0]])
def test_a_grid_with_one_tag_keeps_its_whole_value(name, mapping):
    sent = pngs(red(CELLS), shape=[1, 2, 3], name=name, compressed_channel_mapping=mapping)
    assert decoded(sent) == [[CELLS.tolist()]]


def test_a_stacked_grid_with_one_tag_keeps_its_whole_value():
    frames = np.stack([0 * CELLS, CELLS, CELLS[::-1]])
    fields = {
        "name": "StackingSensor_size3_Grid-OneHot",
        "compressed_channel_mapping": np.repeat(range(3), 3),
    }
    assert decoded(pngs(*map(red, frames), shape=[3, 2, 3], **fields)) == [frames.tolist()]


def test_a_grid_with_three_tags_of_which_one_is_in_sight():
    sent = pngs(red(CELLS), shape=[3, 2, 3], name="GridSensor-OneHot")
    assert decoded(sent) == [red(CELLS).transpose(2, 0, 1).tolist()]


@pytest.mark.parametrize("name", ["CameraSensor", "RenderTextureSensor", "StackingSensor_size1_camera"])
def test_a_grey_camera_that_sees_only_red_is_still_the_mean(name):
    assert decoded(pngs(red(CELLS), shape=[1, 2, 3], name=name)) == [[[[85, 0, 85], [0, 30, 0]]]]


def test_a_renamed_grey_camera_is_known_by_its_first_green_or_blue():
    scenes = np.full((2, 3, 3), (30, 60, 120), np.uint8), red(CELLS)
    seen = decoded(*(pngs(scene, shape=[1, 2, 3], name="Eyes") for scene in scenes))
    assert seen == [[[[70] * 3] * 2], [[[85, 0, 85], [0, 30, 0]]]]
