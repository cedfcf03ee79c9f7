import json
import random
import tracemalloc

import numpy as np
import pytest

from mlrl.core.errors import InputError
from mlrl.core.specs import ActionSpec, BehaviorSpec, Sensor
from mlrl.demos import load_experience, read_demo
from tests.support.demos import by_hand, demo_bytes, random_rows, write_demo
from tests.support.fuzz import SCALE
from tests.support.models import agent

SPEC = agent(3, continuous=1, branches=[4])
VECTOR = {"shape": [1], "float_data": {"data": [0]}}


@pytest.fixture
def demos(unity_files):
    return unity_files / "demos"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.demo"


def test_every_real_file_gives_the_expected_facts(demos, caplog):
    expected = json.loads((demos / "expected.json").read_text())
    assert set(expected) == {path.relative_to(demos).as_posix() for path in demos.rglob("*.demo")}
    for name, facts in expected.items():
        demo, observations = read_demo(demos / name), facts.get("observations", [])
        assert demo.behavior == facts["behavior_name"].removesuffix("?team=0")
        assert [list(shape) for shape in demo.stored_shapes] == [each["shape"] for each in observations]
        assert demo.spec.actions.continuous == facts["action_spec"]["continuous"]
        assert list(demo.spec.actions.branches) == facts["action_spec"]["discrete_branches"]
        assert len(demo) == facts["records"]
        assert len(demo.returns()) == facts.get("done_records", 0)
        assert demo.steps.truncated.sum() == facts.get("max_step_records", 0)
        assert demo.steps.reward.sum() == pytest.approx(facts.get("reward_sum", 0), rel=1e-4)
        if facts.get("done_records"):
            assert demo.returns().mean() == pytest.approx(facts["mean_reward_of_finished_episodes"], rel=1e-4)
        for values, observation in zip(demo.steps.obs, observations, strict=False):
            first = values[0].transpose(1, 2, 0) if values.ndim == 4 else values[0]
            head = observation.get("first_record_head", [])
            assert first.ravel()[: len(head)] == pytest.approx(head, rel=1e-4)
    assert not caplog.records


@pytest.mark.parametrize(
    ("name", "sensors"),
    [
        ("ExpertGridWorld.demo", [((3, 64, 84), "float32")]),
        ("ExpertGrid_0.10.demo", [((3, 84, 84), "uint8")]),
        ("ExpertGrid_0.14.demo", []),
        ("testdcvis.demo", [((3, 84, 84), "uint8")]),
        ("testhybridvis.demo", [((3, 84, 84), "uint8"), ((1,), "float32")]),
    ],
)
def test_images_are_channel_first_and_empty_sensors_are_dropped(demos, name, sensors):
    demo = read_demo(str(demos / name))
    assert [(sensor.shape, sensor.dtype) for sensor in demo.spec.sensors] == sensors
    assert [(values.shape[1:], values.dtype) for values in demo.steps.obs] == sensors


def tilt_follows_action(demo):
    rows, tilt = np.flatnonzero(demo.acted), demo.steps.obs[0][:, 0]
    return np.corrcoef(tilt[rows + 1] - tilt[rows], demo.actions.continuous[rows, 0])[0, 1]


@pytest.mark.parametrize(
    ("name", "wrong"),
    [("test.demo", "same"), ("Expert3DBall.demo", "next"), ("Expert3DBall_0.10.demo", "same")],
)
def test_an_observation_is_paired_with_the_action_taken_from_it(demos, name, wrong):
    assert tilt_follows_action(read_demo(demos / name)) > 0.99
    assert tilt_follows_action(read_demo(demos / name, pairing=wrong)) < 0.5


@pytest.mark.parametrize(
    "names", [("Expert3DBall_0.10", "Expert3DBall"), ("ExpertGrid_0.10", "ExpertGrid_0.14")]
)
def test_a_legacy_file_reads_like_the_one_that_unity_converted_it_to(demos, names):
    old, new = (read_demo(demos / f"{name}.demo") for name in names)
    assert np.array_equal(old.acted, new.acted)
    assert np.array_equal(old.actions.continuous, new.actions.continuous)
    assert np.array_equal(old.actions.discrete, new.actions.discrete)
    assert np.array_equal(old.steps.action_mask, new.steps.action_mask)


def test_masks_say_what_is_allowed_and_may_be_missing_from_some_records(demos):
    demo = read_demo(demos / "ExpertGridWorld.demo")
    rows = np.flatnonzero(demo.acted)
    assert demo.steps.action_mask[rows, demo.actions.discrete[rows, 0]].all()
    assert 0 < (~demo.steps.action_mask).any(axis=1).sum() <= 35


def test_a_folder_joins_no_two_files(demos):
    demo = read_demo(demos / "test_demo_dir")
    assert np.flatnonzero(~demo.acted).tolist() == [24, 49, 74]
    assert np.bincount(demo.steps.agent).tolist() == [25, 25, 25]


def test_a_folder_takes_unclosed_and_empty_files_and_leaves_the_rest(tmp_path):
    (tmp_path / "0 empty.demo").write_bytes(demo_bytes(SPEC, *random_rows(SPEC, 0)))
    (tmp_path / "1 crash é.demo").write_bytes(demo_bytes(SPEC, *random_rows(SPEC, 4), close=False)[:-3])
    steps, _ = write_demo(tmp_path / "2.DEMO", SPEC, 6)
    (tmp_path / "2.demo.meta").write_text("guid: 0")
    (tmp_path / "._2.demo").write_bytes(b"\0\5\26\7")
    demo = read_demo(tmp_path)
    assert len(demo) == 3 + 6
    assert demo.returns() == pytest.approx([steps.reward[:5].sum()])


def test_a_folder_of_different_agents_names_both_files(tmp_path):
    write_demo(tmp_path / "a.demo", SPEC)
    write_demo(tmp_path / "b.demo", agent(4, continuous=1, branches=[4]))
    with pytest.raises(
        InputError, match=r"b\.demo does not fit .*a\.demo:\n  sensor 0: recorded 4, but needs 3"
    ):
        read_demo(tmp_path)


def test_an_unclosed_recording_cut_anywhere_gives_its_whole_records(path, caplog):
    steps, actions = random_rows(SPEC, 3)
    ends = [len(demo_bytes(SPEC, steps[:count], actions[:count], close=False)) for count in range(4)]
    content = demo_bytes(SPEC, steps, actions, close=False)
    for length in range(ends[0], len(content) + 1):
        path.write_bytes(content[:length])
        assert len(read_demo(path)) == sum(end <= length for end in ends[1:])
    assert "never closed" in caplog.records[-1].getMessage()


@pytest.mark.parametrize("tail", ["trailer", "zeros"])
def test_what_follows_an_unclosed_recording_is_no_record(path, tail):
    rows = random_rows(SPEC, 7)
    unclosed = demo_bytes(SPEC, *rows, close=False)
    path.write_bytes(unclosed + (bytes(99) if tail == "zeros" else demo_bytes(SPEC, *rows)[len(unclosed) :]))
    assert len(read_demo(path)) == 7


def test_records_beyond_the_count_are_reported(path, caplog):
    by_hand(path, ActionSpec(1), [({"continuous_actions": [1]}, VECTOR)] * 9, number_steps=2)
    assert len(read_demo(path)) == 2
    assert "after its last record" in caplog.text


def test_a_record_without_an_action_starts_no_transition(path):
    records = [({"discrete_actions": choice}, VECTOR) for choice in ([1], [], [2], [1], [1])]
    demo = read_demo(by_hand(path, ActionSpec(0, (3,)), records, api_version=0), pairing="same")
    assert demo.acted.tolist() == [True, False, True, True, False]
    assert demo.actions.discrete.ravel().tolist() == [1, 0, 2, 1, 0]


def test_actuators_add_to_the_actions_in_the_header(path, caplog):
    records = [({"continuous_actions": [0, 1], "discrete_actions": [1, each]}, VECTOR) for each in (0, 4, 2)]
    by_hand(path, ActionSpec(1, (2,)), records)
    assert read_demo(path, actions=ActionSpec(2, (2, 9))).spec.actions == ActionSpec(2, (2, 9))
    assert not caplog.records
    assert read_demo(path).spec.actions == ActionSpec(2, (2, 5))
    assert "at least [5]" in caplog.text


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda content: b"", "is empty"),
        (lambda content: b"behaviors:\n" * 9, "not a demonstration"),
        (lambda content: b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (lambda content: content[:35], "not a demonstration"),
        (lambda content: content[:-40], "only 11 of its 12 records"),
        (lambda content: content[:2] + b"\2" + content[3:], "format version is 2"),
        (lambda content: b"\x21" + content[1:], "overwrote its header"),
    ],
)
def test_a_bad_file_is_explained(path, damage, words):
    path.write_bytes(damage(demo_bytes(SPEC, *random_rows(SPEC, 12))))
    with pytest.raises(InputError, match=rf"a\.demo.*{words}"):
        read_demo(path)


def test_bad_arguments_are_explained(path, tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        read_demo(path)
    with pytest.raises(InputError, match=r"no \.demo files"):
        read_demo(tmp_path)
    with pytest.raises(InputError, match="Did you mean 'next'"):
        read_demo(tmp_path, pairing="nxt")


@pytest.fixture
def peak_bytes():
    tracemalloc.start()
    yield lambda: tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()


@pytest.mark.parametrize(
    ("actions", "observation"),
    [
        (ActionSpec(0, (2**31 - 1,)), VECTOR),
        (ActionSpec(2**31 - 1), VECTOR),
        (ActionSpec(-1), VECTOR),
        (ActionSpec(1), {**VECTOR, "shape": [2**27]}),
        (ActionSpec(1), {**VECTOR, "shape": [-1, -1]}),
        (ActionSpec(1), {"shape": [0, 2**31 - 1, 2**31 - 1]}),
        (ActionSpec(1), {"shape": [1, 1, 2**27], "compression_type": 1, "compressed_data": b"x"}),
    ],
)
def test_a_huge_size_allocates_nothing(path, peak_bytes, actions, observation):
    with pytest.raises(InputError, match="damaged"):
        read_demo(by_hand(path, actions, [({}, observation)] * 3))
    assert peak_bytes() < 5e6


def damaged(content, rng):
    # Half of the damage falls on the header and first record, which say how large everything is.
    place = rng.randrange(rng.choice([200, len(content)]))
    match rng.randrange(4):
        case 0:
            return content[:place]
        case 1:
            return content[:place] + b"\xff\xff\xff\xff\x07" + content[place + rng.choice([1, 5]) :]
        case 2:
            return content[:place] + bytes([content[place] ^ 1 << rng.randrange(8)]) + content[place + 1 :]
    return content[:place] + rng.randbytes(3) + content[place + 3 :]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("source", ["ours", "test_demo_dir/test4.demo", "ExpertGrid_0.10.demo"])
@pytest.mark.slow
def test_fuzzing_gives_a_short_error_in_bounded_memory(demos, path, peak_bytes, source):
    spec = BehaviorSpec((Sensor((3, 4, 5), dtype="uint8"), Sensor((2, 3))), SPEC.actions)
    content = demo_bytes(spec, *random_rows(spec, 6)) if source == "ours" else (demos / source).read_bytes()
    if len(content) > 9000:
        content = b"\2\x08\1".ljust(33, b"\0") + content[33:9000]
    rng, refused = random.Random(0), 0
    for _ in range(300 * SCALE):
        path.write_bytes(damaged(content, rng))
        try:
            load_experience(path)
        except InputError as error:
            refused += 1
            assert len(str(error).replace(str(path), "")) < 300
    assert 50 < refused / SCALE < 300
    assert peak_bytes() < 20e6


def test_memory_is_proportional_to_the_decoded_size(path):
    steps, _ = write_demo(path, agent(1000, continuous=1), 4000)
    tracemalloc.start()
    experience, peak = load_experience(path), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.array_equal(experience["obs_0"], steps.obs[0])
    assert peak < 3.5 * steps.obs[0].nbytes
