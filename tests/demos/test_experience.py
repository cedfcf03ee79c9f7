import numpy as np
import pytest

from mlrl.core.errors import InputError
from mlrl.core.specs import ActionSpec, BehaviorSpec, Sensor
from mlrl.core.steps import Choice
from mlrl.demos import load_experience
from mlrl.experience.store import Experience
from tests.support.demos import demo_bytes, random_rows, write_demo
from tests.support.models import agent

SPEC = agent(3, (2, 2), continuous=2, branches=[3, 2])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.demo"


def test_the_rows_are_those_that_playing_would_have_stored(path):
    steps, actions = random_rows(SPEC, 13)
    steps.action_mask[:] = True
    path.write_bytes(demo_bytes(SPEC, steps, actions))
    actions.continuous[-1] = actions.discrete[-1] = 0
    played = Experience(SPEC, memory_size=4)
    for row in range(13):
        one = slice(row, row + 1)
        if steps.ending[row]:
            played.add_endings(steps[one])
        else:
            played.add_decisions(steps[one], Choice(actions[one], np.zeros((1, 4)), {}))
    played.cut()

    loaded = load_experience(path, SPEC, memory_size=4)
    assert loaded.transition_count == played.transition_count == 10
    for name, column in played.state_dict()["columns"].items():
        assert np.array_equal(loaded[name], column), name
        assert loaded[name].dtype == column.dtype, name


def test_a_record_that_no_action_touches_is_left_out(path):
    write_demo(path, SPEC, 6)
    assert load_experience(path)["next"].tolist() == [1, 2, 3, 4, -1]


def test_each_file_of_a_folder_ends_in_a_row_that_bootstraps(unity_files):
    experience = load_experience(unity_files / "demos" / "test_demo_dir", agent(8, continuous=2))
    assert np.flatnonzero(experience["ending"]).tolist() == [24, 49, 74]
    assert not experience["terminated"].any()


def test_the_recorded_action_is_never_forbidden(path):
    steps, actions = random_rows(SPEC, 3)
    steps.action_mask[:] = False
    actions.discrete[0] = [2, 0]
    path.write_bytes(demo_bytes(SPEC, steps, actions))
    assert load_experience(path)["action_mask"][0].tolist() == [False, False, True, True, False]


@pytest.mark.parametrize(
    ("recorded", "needed", "scale"), [("uint8", "float32", 1 / 255), ("float32", "uint8", 255)]
)
def test_images_take_the_agents_type(path, recorded, needed, scale):
    specs = [BehaviorSpec((Sensor((3, 2, 4), dtype=kind),), ActionSpec(1)) for kind in (recorded, needed)]
    steps, _ = write_demo(path, specs[0], 5)
    images = load_experience(path, specs[1])["obs_0"]
    assert images.dtype == needed
    assert images == pytest.approx(steps.obs[0] * scale, abs=0.501 if needed == "uint8" else 1e-6)


def test_a_misfit_is_explained_sensor_by_sensor(unity_files):
    with pytest.raises(InputError) as caught:
        load_experience(unity_files / "demos" / "user_dungeon.demo", agent((1, 21, 21), 12, 4, branches=[3]))
    assert str(caught.value).splitlines()[1:] == [
        "  sensor 0: 1x21x21 (DungeonSensor) in both",
        "  sensor 1: recorded 10 (VectorSensor_size10), but needs 12",
        "  sensor 2: recorded nothing, but needs 4",
        "  actions: recorded 2 continuous, but needs branches [3]",
    ]


@pytest.mark.parametrize("name", ["user_airplane_empty.demo", "ExpertGrid_0.14.demo"])
def test_a_recording_with_nothing_in_it_is_refused(unity_files, name):
    with pytest.raises(InputError, match="nothing to learn from"):
        load_experience(unity_files / "demos" / name)


def test_invalid_values_are_rejected(path):
    steps, actions = random_rows(SPEC, 5)
    actions.discrete[1] = [3, 0]
    path.write_bytes(demo_bytes(SPEC, steps, actions))
    with pytest.raises(InputError, match=r"action \[3, 0\] at record 1 is outside"):
        load_experience(path)
    steps.obs[1][2, 0, 1] = np.nan
    path.write_bytes(demo_bytes(SPEC, steps, actions))
    with pytest.raises(InputError, match="sensor 1 holds NaN or infinity at record 2"):
        load_experience(path)
