import numpy as np
import pytest
from google.protobuf import descriptor_pool

from mlrl.core.specs import ActionSpec, Sensor
from mlrl.core.steps import Actions, Steps
from mlrl.envs.unity.protocol.decode import (
    WireError,
    read_action_spec,
    read_actions,
    read_sensors,
    read_steps,
    split_key,
)
from mlrl.envs.unity.protocol.encode import write_actions, write_brain, write_steps
from mlrl.envs.unity.protocol.messages import AgentActionList, AgentInfoList, BrainParameters, UnityMessage
from tests.support.playing import assert_same
from tests.support.wire import floats, info, pngs

PICTURE = np.arange(2 * 5 * 3, dtype=np.uint8).reshape(2, 5, 3) * 8
"""Two rows of five pixels, no two values alike."""
PLANES = PICTURE.transpose(2, 0, 1)


def decode(*infos, choices=0, package="3.0.0"):
    listed = AgentInfoList(value=infos)
    sensors = read_sensors(listed.value[0], package)
    return [wire.sensor for wire in sensors], read_steps(listed, sensors, choices)


def test_reads_bytes_laid_out_by_hand():
    agent = bytes.fromhex(
        "3d0000c03f 4001 4801 50ac02 5a020100"  # reward 1.5, done, max step, id 300, mask
        "6a15 0a0102 220a0a080000803f000000c0 3801 42026f6b"  # a goal named ok, of shape [2]
        "7005 7d000000bf"  # group 5, its reward -0.5
    )

    def field(number, content):
        return bytes([number << 3 | 2, len(content)]) + content

    entry = field(1, b"A?team=1") + field(2, field(1, agent))
    message = UnityMessage.FromString(field(1, b"\x08\xc8\x01") + field(2, field(1, field(2, entry))))
    assert message.header.status == 200
    sensors, steps = decode(*message.unity_output.rl_output.agentInfos["A?team=1"].value, choices=2)
    assert sensors == [Sensor((2,), "ok", goal=True)]
    assert steps.obs[0].tolist() == [[1, -2]]
    assert (steps.agent, steps.group, steps.reward, steps.group_reward) == (300, 5, 1.5, -0.5)
    assert (steps.terminated, steps.truncated) == (False, True)


def test_actions_fill_todays_fields_and_the_deprecated_one():
    written = write_actions(Actions(np.float32([[1.0]]), np.array([[2, 300]])))
    assert written.SerializeToString() == bytes.fromhex(
        "0a19 0a0c0000803f0000004000009643 32040000803f 3a0302ac02"
    )


def test_the_messages_leave_protobufs_default_pool_to_mlagents():
    for name in ("communicator_objects.UnityMessageProto", UnityMessage.DESCRIPTOR.full_name):
        with pytest.raises(KeyError):
            descriptor_pool.Default().FindMessageTypeByName(name)


@pytest.mark.parametrize(
    ("key", "parts"),
    [
        ("Striker?team=1", ("Striker", 1)),
        ("Striker", ("Striker", 0)),
        ("Who? Me?team=-2", ("Who? Me", -2)),
        ("A?team=x", ("A?team=x", 0)),
        ("A?team=" + "9" * 30, ("A?team=" + "9" * 30, 0)),
    ],
)
def test_keys_name_a_behavior_and_a_team(key, parts):
    assert split_key(key) == parts


def test_old_packages_state_actions_in_the_deprecated_fields():
    old = {"vector_action_size_deprecated": [3, 2]}
    assert read_action_spec(BrainParameters(**old)) == ActionSpec(0, (3, 2))
    assert read_action_spec(BrainParameters(**old, vector_action_space_type_deprecated=1)) == ActionSpec(3)
    assert read_action_spec(BrainParameters(**old, action_spec={"num_continuous_actions": 5})) == ActionSpec(
        5
    )
    assert read_action_spec(write_brain("A", ActionSpec(2, (4,)))) == ActionSpec(2, (4,))


def test_max_step_counts_only_on_an_ending():
    _, steps = decode(
        info(0, done=True), info(1, done=True, max_step_reached=True), info(2, max_step_reached=True)
    )
    assert steps.terminated.tolist() == [True, False, False]
    assert steps.truncated.tolist() == [False, True, False]


def test_true_in_a_mask_forbids():
    _, steps = decode(info(0, action_mask=[1, 0, 0]), info(1, action_mask=[0, 0, 1]), choices=3)
    assert steps.action_mask.tolist() == [[False, True, True], [True, True, False]]


def test_a_missing_misfit_or_stale_mask_allows_everything():
    _, steps = decode(
        info(0),
        info(1, action_mask=[1]),
        info(2, action_mask=[1, 1, 0], done=True),
        info(3, action_mask=[0, 1, 0]),
        choices=3,
    )
    assert steps.action_mask.tolist() == [[True] * 3] * 3 + [[True, False, True]]


def test_sensors_keep_their_order_and_entities_their_rows():
    entities = floats([[1, 2], [3, 4], [0, 0]], dimension_properties=[4, 1], name="z")
    sensors, steps = decode(
        *[
            info(n, entities, pngs(PICTURE, shape=[3, 2, 5]), floats([]), floats([n], name="a"))
            for n in (5, 6)
        ]
    )
    assert sensors == [Sensor((3, 2), "z"), Sensor((3, 2, 5), dtype="uint8"), Sensor((0,)), Sensor((1,), "a")]
    assert steps.obs[0].tolist() == [[[1, 2], [3, 4], [0, 0]]] * 2
    assert steps.obs[3].tolist() == [[5], [6]]


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize(
    ("package", "shape", "properties"),
    [
        ("3.0.0", [3, 2, 5], [1, 2, 2]),
        ("3.0.0-exp.1", [3, 2, 5], []),
        ("4.0.0", [2, 5, 3], [2, 2, 1]),
        ("2.3.0-exp.3", [2, 5, 3], [2, 2, 1]),
        ("2.0.1", [3, 2, 5], [1, 2, 2]),
        ("1.0.8", [2, 5, 3], []),
    ],
)
def test_an_asymmetric_colour_image_comes_out_channel_first(compressed, package, shape, properties):
    """The pixels are channel-last on the wire, whatever the shape says."""
    write = pngs if compressed else floats
    sensors, steps = decode(
        info(0, write(PICTURE, shape=shape, dimension_properties=properties)), package=package
    )
    assert sensors[0].shape == (3, 2, 5)
    np.testing.assert_array_equal(steps.obs[0], [PLANES])


@pytest.mark.parametrize(
    ("pictures", "mapping", "expected"),
    [
        (1, [], [PLANES[1]]),  # The plain mean, which is green here. Luma would be darker.
        (1, [], PLANES[:2]),
        (1, [2, 1, 0], PLANES[::-1]),
        (2, [], [*PLANES, 255 - PLANES[0]]),
        (2, [0, 0, 0, 1, 1, 1], [PLANES[1], 255 - PLANES[1]]),
        (2, [0, 1, -1, 2, 3, -1], [*PLANES[:2], *(255 - PLANES[:2])]),
    ],
)
def test_channels_of_several_pngs_follow_the_mapping(pictures, mapping, expected):
    files = [PICTURE, 255 - PICTURE][:pictures]
    _, steps = decode(info(0, pngs(*files, shape=[len(expected), 2, 5], compressed_channel_mapping=mapping)))
    np.testing.assert_array_equal(steps.obs[0], [expected])


@pytest.mark.parametrize(
    ("observation", "words"),
    [
        (floats([1, 2], shape=[3]), r"shapes \[3\]"),
        (pngs(PICTURE, shape=[3, 5, 2]), "2 high and 5 wide"),
        (pngs(PICTURE, shape=[4, 2, 5]), "3 channels into 4"),
        (pngs(PICTURE, shape=[3, 2, 5], compressed_channel_mapping=[0, 1]), "mapping"),
        (pngs(PICTURE, shape=[3, 2, 5]) | {"compressed_data": b"JFIF"}, "not a whole PNG"),
    ],
)
def test_an_observation_that_contradicts_its_shape_is_named(observation, words):
    with pytest.raises(WireError, match=words):
        decode(info(0, observation))


def test_agents_whose_sensors_differ_are_refused_even_when_the_total_fits():
    with pytest.raises(WireError, match="not every agent"):
        decode(info(0, floats([1, 2]), floats([3])), info(1, floats([1]), floats([2, 3])))


@pytest.mark.parametrize("seed", range(12))
def test_what_is_written_reads_back(seed):
    rng = np.random.default_rng(seed)
    count, spec = seed * 3, ActionSpec(int(rng.integers(3)), (3, 200)[: rng.integers(1, 3)])
    sensors = [
        Sensor((int(rng.integers(1, 90)),), "größe", goal=True),
        Sensor((4, 3)),
        Sensor((2, 3, 4)),
        Sensor((int(rng.integers(1, 8)), 3, 4), dtype="uint8"),
    ]
    ending = rng.integers(3, size=count)
    steps = Steps.of(
        rng.integers(2 ** rng.integers(1, 32), size=count),
        [(rng.random((count, *sensor.shape)) * 255).astype(sensor.dtype) for sensor in sensors],
        action_mask=(rng.random((count, spec.choices)) < 0.5) | (ending > 0)[:, None],
        reward=rng.normal(size=count),
        terminated=ending == 1,
        truncated=ending == 2,
        group=rng.integers(300, size=count),
        group_reward=rng.normal(size=count),
    )
    written = AgentInfoList.FromString(write_steps(steps, sensors).SerializeToString())
    assert [each.id for each in written.value] == steps.agent.tolist()
    if count:
        found = read_sensors(written.value[0])
        assert [wire.sensor for wire in found] == sensors
        assert_same([read_steps(written, found, spec.choices)], [steps])

    continuous = rng.uniform(-1, 1, (count, spec.continuous)).astype(np.float32)
    actions = Actions(continuous, rng.integers(spec.branches, size=(count, len(spec.branches))))
    written = write_actions(actions)
    old = [{"vector_actions_deprecated": each.vector_actions_deprecated} for each in written.value]
    assert_same([read_actions(written, spec), read_actions(AgentActionList(value=old), spec)], [actions] * 2)
