import io

import numpy as np
import pytest
from google.protobuf.proto import parse_length_prefixed

from mlrl.core.specs import ActionSpec, BehaviorSpec, Sensor
from mlrl.demos import DemoWriter, read_demo
from mlrl.envs.unity.protocol.messages import AgentInfoActionPair, BrainParameters, DemonstrationMeta
from tests.support.demos import demo_bytes, random_rows, write_demo

SPEC = BehaviorSpec(
    (
        Sensor((4, 5, 6), "Camera", "uint8"),
        Sensor((2, 3, 4), "Grid"),
        Sensor((3, 2), "Enemies"),
        Sensor((2,), "Goal", goal=True),
    ),
    ActionSpec(2, (3, 200)),
)


def metadata_of(content):
    return DemonstrationMeta.FromString(content[1 : 1 + content[0]])


def test_what_is_written_is_read_back(tmp_path):
    steps, actions = write_demo(tmp_path / "a.demo", SPEC, 12)
    demo = read_demo(tmp_path / "a.demo")
    assert (demo.behavior, demo.spec) == ("Test", SPEC)
    for column in ("action_mask", "reward", "group_reward", "terminated", "truncated"):
        assert np.array_equal(getattr(demo.steps, column), getattr(steps, column))
    assert all(map(np.array_equal, demo.steps.obs, steps.obs))
    assert np.flatnonzero(~demo.acted).tolist() == [4, 9, 11]
    assert np.array_equal(demo.actions.continuous[demo.acted], actions.continuous[demo.acted])
    assert np.array_equal(demo.actions.discrete[demo.acted], actions.discrete[demo.acted])


def test_the_layout_is_that_of_unitys_recorder():
    steps, actions = random_rows(SPEC, 7)
    content = demo_bytes(SPEC, steps, actions, behavior="My_Very long Behavior")
    metadata = metadata_of(content)
    assert (metadata.api_version, metadata.demonstration_name) == (1, "MyVery long Beha")
    assert (metadata.number_steps, metadata.number_episodes) == (7, 2)
    assert metadata.mean_reward == pytest.approx(steps.reward.sum() / 2)

    stream = io.BytesIO(content[33:])
    assert parse_length_prefixed(BrainParameters, stream).brain_name == "My_Very long Behavior?team=0"
    stored = [parse_length_prefixed(AgentInfoActionPair, stream).action_info for _ in range(7)]
    taken = actions.discrete.tolist()
    assert [list(action.discrete_actions) for action in stored] == [[0, 0], *taken[:4], [0, 0], taken[5]]
    assert stream.read() == content[1 : 1 + content[0]]


def test_rows_may_come_one_at_a_time_on_a_stream_that_is_in_use(tmp_path):
    steps, actions = random_rows(SPEC, 7)
    stream = io.BytesIO()
    stream.write(b"before")
    with DemoWriter(stream, "Test", SPEC) as writer:
        for row in range(7):
            writer.record(steps[row : row + 1], actions[row : row + 1])
    assert stream.getvalue() == b"before" + demo_bytes(SPEC, steps, actions)


def test_nothing_happens_after_closing():
    stream, rows = io.BytesIO(), random_rows(SPEC, 3)
    with DemoWriter(stream, "Test", SPEC) as writer:
        writer.record(*rows)
    writer.close()
    writer.record(*rows)
    assert stream.getvalue() == demo_bytes(SPEC, *rows)


def test_large_counts_shorten_the_name_and_spare_the_header():
    stream = io.BytesIO()
    with DemoWriter(stream, "A" * 40, SPEC) as writer:
        header = stream.getvalue()[33:]
        writer._records = writer._endings = writer._reward = 2**30
    content = stream.getvalue()
    assert content[0] == 32
    assert content[33:].startswith(header)
    assert (metadata_of(content).number_steps, metadata_of(content).demonstration_name) == (2**30, "A" * 11)


def test_a_recording_with_no_records_is_valid(tmp_path, caplog):
    write_demo(tmp_path / "a.demo", SPEC, 0)
    demo = read_demo(tmp_path / "a.demo")
    assert (len(demo), demo.spec.actions, caplog.records) == (0, SPEC.actions, [])
