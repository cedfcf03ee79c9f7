"""Recordings made for a test."""

import io

import numpy as np
from google.protobuf.proto import serialize_length_prefixed

from mlrl.core.steps import Actions, Steps
from mlrl.demos import DemoWriter
from mlrl.envs.unity.protocol.encode import write_brain
from mlrl.envs.unity.protocol.messages import AgentInfoActionPair, DemonstrationMeta


def random_rows(spec, count, *, episode=5, seed=0):
    """One agent's rows and the action taken from each. Every other episode ends at a time limit."""
    rng, index = np.random.default_rng(seed), np.arange(count)
    obs = [
        rng.integers(0, 256, (count, *sensor.shape), np.uint8)
        if sensor.dtype == "uint8"
        else rng.random((count, *sensor.shape), np.float32)
        for sensor in spec.sensors
    ]
    ending, late = index % episode == episode - 1, index // episode % 2 == 1
    steps = Steps.of(
        np.zeros(count),
        obs,
        action_mask=(rng.random((count, spec.actions.choices)) < 0.8) | ending[:, None],
        reward=rng.random(count),
        group_reward=rng.random(count),
        terminated=ending & ~late,
        truncated=ending & late,
    )
    continuous = rng.uniform(-1, 1, (count, spec.actions.continuous)).astype(np.float32)
    discrete = (rng.random((count, len(spec.actions.branches))) * spec.actions.branches).astype(np.int64)
    return steps, Actions(continuous, discrete)


def demo_bytes(spec, steps, actions, *, close=True, behavior="Test"):
    stream = io.BytesIO()
    writer = DemoWriter(stream, behavior, spec)
    writer.record(steps, actions)
    if close:
        writer.close()
    return stream.getvalue()


def write_demo(path, spec, count=12, **options):
    """A recording of random rows, which are returned."""
    steps, actions = random_rows(spec, count, **options)
    path.write_bytes(demo_bytes(spec, steps, actions))
    return steps, actions


def by_hand(path, actions, records, **metadata):
    """A file with no trailer, as a Python script writes it. A record is its action and its observation."""
    stream = io.BytesIO()
    metadata = {"api_version": 1, "number_steps": len(records), "number_episodes": 1, **metadata}
    serialize_length_prefixed(DemonstrationMeta(**metadata), stream)
    stream.seek(33)
    serialize_length_prefixed(write_brain("Test", actions), stream)
    for action, observation in records:
        pair = AgentInfoActionPair(agent_info={"observations": [observation]}, action_info=action)
        serialize_length_prefixed(pair, stream)
    path.write_bytes(stream.getvalue())
    return path
