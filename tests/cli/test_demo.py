import json

import pytest

from mlrl.cli.main import main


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
