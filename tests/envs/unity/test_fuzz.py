"""Damaged messages give either valid steps or a `WireError`."""

from collections import Counter

import numpy as np
import pytest
from google.protobuf.message import DecodeError

from mlrl.core.samplers import Constant, Gaussian, MultiRange, Sampler, Uniform
from mlrl.core.specs import ActionSpec
from mlrl.core.steps import Actions
from mlrl.envs.base import Stat
from mlrl.envs.unity import side_channels
from mlrl.envs.unity.protocol.decode import WireError, read_actions
from mlrl.envs.unity.protocol.encode import write_actions
from mlrl.envs.unity.protocol.messages import AgentActionList, UnityMessage
from mlrl.envs.unity.settings import UnitySettings
from mlrl.envs.unity.transport.connection import BehaviorRegistry, PlayerConnection
from tests.support.fuzz import SCALE
from tests.support.wire import brain, floats, hello, info, infos, pngs

SEEDS = range(4)
PICTURE = np.arange(18, dtype=np.uint8).reshape(2, 3, 3)
STATS = side_channels.write_stat(Stat("a", 1.0)) + side_channels.write_stat(Stat("b/c", 2.0, "sum"))
EXTREMES = (0, 1, -1, 2, 3, 255, 2**16, 2**31 - 1, -(2**31))


def damaged(data, rng):
    data = bytearray(data)
    for _ in range(rng.integers(1, 4)):
        at, size = rng.integers(len(data) + 1), rng.choice([1, 1, 1, 1, 4])
        data[at : at + rng.choice([size, size, size, 0, 9])] = rng.bytes(size)
    return bytes(data)


def distort(message, rng):
    """Change values and keep the structure, which random bytes seldom do."""
    for field, value in message.ListFields():
        if field.message_type and field.message_type.GetOptions().map_entry:
            for key in sorted(value):
                distort(value[key], rng)
        elif field.message_type:
            for part in [value] if hasattr(value, "ListFields") else value:
                distort(part, rng)
        if rng.random() > 0.02:
            continue
        if isinstance(value, bytes):
            setattr(message, field.name, damaged(value, rng))
        elif type(value) is int:
            setattr(message, field.name, rng.choice(EXTREMES))
        elif field.type == field.TYPE_INT32:
            at = rng.integers(len(value))
            value[at : at + rng.integers(2)] = rng.choice(EXTREMES, rng.integers(1, 3)).tolist()
        else:
            message.ClearField(field.name)


def sample():
    sensors = (
        floats([1, 2]),
        floats([[1], [2]], dimension_properties=[4, 1]),
        floats(PICTURE, dimension_properties=[2, 2, 1]),
        pngs(PICTURE, PICTURE, shape=[2, 2, 3], compressed_channel_mapping=[0, 0, 0, 1, 1, 1]),
    )
    lists = {
        "A?team=0": [info(1, *sensors, action_mask=[1, 0, 0], group_id=1)],
        "B?team=1": [info(2, done=True), info(2, reward=1), info(3)],
    }
    return infos(lists, [brain("A?team=0", 1, [3]), brain("B?team=1")], STATS)


def converse(message):
    registry = BehaviorRegistry()
    connection = PlayerConnection(
        UnitySettings(), hello().unity_output.rl_initialization_output, 0, 0, registry
    )
    connection.reply({}, {})
    for _ in range(2):
        decisions = Counter()
        for behavior, steps in connection.read(message.unity_output)[0]:
            spec = registry.specs[behavior]
            assert [(obs.shape, obs.dtype) for obs in steps.obs] == [
                ((len(steps), *sensor.shape), sensor.dtype) for sensor in spec.sensors
            ]
            assert steps.action_mask.shape == (len(steps), spec.actions.choices)
            decisions[behavior] += int((~steps.ending).sum())
        sizes = {name: spec.actions for name, spec in registry.specs.items()}
        actions = {
            name: Actions(
                np.zeros((n, sizes[name].continuous)), np.zeros((n, len(sizes[name].branches)), int)
            )
            for name, n in decisions.items()
        }
        sent = connection.reply(actions, {}).unity_input.rl_input.agent_actions
        for key, listed in message.unity_output.rl_output.agentInfos.items():
            assert len(sent[key].value) == sum(not each.done for each in listed.value)


def outcomes(attempt, count):
    counts = Counter()
    for _ in range(count * SCALE):
        try:
            attempt()
            counts["read"] += 1
        except WireError:
            counts["refused"] += 1
        except DecodeError:
            counts["unparsed"] += 1
    assert counts["read"] and counts["refused"], (
        f"the damage is too light or too heavy to test much: {counts}"
    )


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.slow
def test_damaged_bytes(seed):
    rng, data = np.random.default_rng(seed), sample().SerializeToString(deterministic=True)
    outcomes(lambda: converse(UnityMessage.FromString(damaged(data, rng))), 500)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.slow
def test_distorted_values(seed):
    rng, data = np.random.default_rng(seed), sample().SerializeToString()

    def attempt():
        message = UnityMessage.FromString(data)
        distort(message, rng)
        converse(message)

    outcomes(attempt, 300)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.slow
def test_damaged_actions(seed):
    rng, spec = np.random.default_rng(seed), ActionSpec(2, (3,))
    data = write_actions(Actions(np.ones((3, 2)), np.ones((3, 1), int))).SerializeToString()

    def attempt():
        listed = AgentActionList.FromString(damaged(data, rng))
        actions = read_actions(listed, spec)
        assert (actions.continuous.shape, actions.discrete.shape) == (
            (len(listed.value), 2),
            (len(actions), 1),
        )
        assert ((actions.discrete >= 0) & (actions.discrete < 3)).all()

    outcomes(attempt, 500)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.slow
def test_damaged_side_channels(seed):
    rng = np.random.default_rng(seed)
    samplers = (Constant(), Uniform(), Gaussian(), MultiRange(intervals=[(0, 1), (2, 3)]))
    data = STATS + b"".join(side_channels.write_parameter("key", sampler, 1) for sampler in samplers)

    def attempt():
        for channel, payload in side_channels.read_frames(damaged(data, rng)):
            assert all(isinstance(stat.name, str) for stat in side_channels.StatsChannel().receive(payload))
            if channel == side_channels.PARAMETERS:
                assert isinstance(side_channels.read_parameter(payload)[1], Sampler)

    outcomes(attempt, 1000)
