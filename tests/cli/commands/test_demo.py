import json

import numpy as np
import pytest

from mlrl.cli.main import main
from mlrl.demos import read_demo


def info(capsys, path):
    assert main(["demo", "info", str(path), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_info_gives_shapes_as_stored(unity_files, capsys):
    assert info(capsys, unity_files / "demos" / "testdcvis.demo") == {
        "behavior": "VisualFoodCollectorLearning",
        "observations": [[84, 84, 3], [0]],
        "continuous": 0,
        "branches": [3, 3, 3, 2],
        "records": 38,
        "transitions": 37,
        "finished_episodes": 0,
        "mean_return": None,
    }


def test_no_records_is_a_valid_answer(unity_files, capsys):
    facts = info(capsys, unity_files / "demos" / "user_airplane_empty.demo")
    assert (facts["records"], facts["observations"], facts["continuous"]) == (0, [], 7)


def test_info_for_people(unity_files, capsys):
    assert main(["demo", "info", str(unity_files / "demos" / "user_dungeon.demo")]) == 0
    out = capsys.readouterr().out
    assert "1x21x21 (DungeonSensor), 10 (VectorSensor_size10)" in out
    assert "1, with a mean return of 0.9825" in out


@pytest.mark.parametrize(
    ("arguments", "words"),
    [("", "required"), ("show a.demo", "invalid choice"), ("info a.demo", "a.demo does not exist")],
)
def test_bad_input_gets_one_line(capsys, arguments, words):
    assert main(["demo", *arguments.split()]) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert words in line


@pytest.fixture
def record(unity_files):
    def record(*arguments):
        return main(["demo", "record", str(unity_files / "models" / "Basic.onnx"), "env=basic", *arguments])

    return record


def test_a_recording_holds_whole_episodes_with_the_action_taken_from_each_step(record, tmp_path):
    assert record("--out", "new folder/Walk.demo", "--episodes", "5") == 0
    demo = read_demo(tmp_path / "new folder" / "Walk.demo")
    assert (demo.behavior, demo.steps.terminated.sum(), demo.steps.terminated[-1]) == ("Basic", 5, True)
    assert demo.returns() == pytest.approx(0.93, abs=0.03)
    moves = np.diff(demo.steps.obs[0].argmax(axis=1))[demo.acted[:-1]]
    assert moves.tolist() == [[0, -1, 1][choice] for choice in demo.actions.discrete[demo.acted, 0]]


def test_an_episode_cut_by_the_limit_ends_as_truncated(record, tmp_path):
    assert record("eval.max_steps=3", "--out", "a.demo", "--episodes", "2") == 0
    assert read_demo(tmp_path / "a.demo").steps.truncated.tolist() == [False, False, False, True] * 2


def test_a_file_is_replaced_only_by_force(record, tmp_path, capsys):
    (path := tmp_path / "a.demo").write_text("precious")
    assert record("--out", "a.demo") == 2
    assert record("--out", "a.txt") == 2
    assert record("--out", "a.demo", "--force", "--behavior", "Basik") == 2
    assert "Did you mean 'Basic'" in capsys.readouterr().err
    assert path.read_text() == "precious"
    assert record("--out", "a.demo", "--force") == 0
    assert len(read_demo(path).returns()) == 20
