import json

import numpy as np
import pytest

from mlrl.cli.main import main
from mlrl.cli.playing import behavior_specs
from mlrl.core.steps import Steps
from mlrl.envs.base import Environment, Frame
from tests.support.models import REAL_AGENTS, agent


@pytest.fixture
def run(unity_files, capsys):
    def run(model, *arguments):
        status = main(["check", str(unity_files / "models" / model), *map(str, arguments)])
        return status, *capsys.readouterr()

    return run


@pytest.mark.parametrize(
    ("model", "arguments"),
    [
        ("3DBall.onnx", "--observations 8 --continuous 2 --deterministic"),
        ("Sorter.onnx", "--observations 20x23 10 8 --continuous 0 --branches 3 3 3 --unity-package 4.0.0"),
        ("GridFoodCollector.onnx", "--observations 5X40X40 --continuous 3 --branches 2"),
        ("3DBall.onnx", "env=3dball"),
        ("Basic.onnx", "env=basic --behavior Basic"),
    ],
)
def test_a_fitting_model_passes(run, model, arguments):
    status, out, _ = run(model, *arguments.split())
    assert (status, out.splitlines()[-1]) == (0, "No problems found.")


def test_a_warning_is_enough_to_fail(run):
    status, out, _ = run("3DBall.onnx", "env=3dball_hard")
    assert status == 1
    assert "warning S2: The model's `obs_0` takes 8" in out


def test_json_lists_errors_first(run):
    status, out, _ = run(
        "Basic.onnx", "--observations", 21, "--branches", 3, "--unity-package", "1.9.1", "--json"
    )
    report = json.loads(out)
    assert (status, report["ok"]) == (1, False)
    assert [(each["id"], each["severity"]) for each in report["problems"]] == [
        ("E6", "error"),
        ("S2", "warning"),
    ]


@pytest.mark.parametrize(
    ("model", "demo", "status"),
    [
        ("Pyramids.onnx", "ExpertPyramid.demo", 0),
        ("GridWorldColab.onnx", "ExpertGridWorld.demo", 0),
        ("3DBall.onnx", "test_demo_dir", 0),
        ("3DBall.onnx", "ExpertBasic.demo", 1),
        ("3DBall.onnx", "user_airplane_empty.demo", 2),
    ],
)
def test_a_recording_describes_the_agent(run, unity_files, model, demo, status):
    assert run(model, "--demo", unity_files / "demos" / demo)[0] == status


@pytest.mark.parametrize(
    ("model", "arguments", "words"),
    [
        ("3DBall.onnx", "", "describe the agent"),
        ("3DBall.onnx", "env=3dball --observations 8", "in one way"),
        ("3DBall.onnx", "--continuous 2", "sensors too"),
        ("3DBall.onnx", "--observations 8,4", "'8,4' is not a shape"),
        ("3DBall.onnx", "--observations 8 --unity-package new", "'new' is not a version"),
        ("3DBall.onnx", "--observations 8 --behavior Ball", "needs env=NAME"),
        ("3DBall.onnx", "Other.onnx --observations 8", "One model"),
        ("3DBall.onnx", "env=3dball --behavior 3DBal", "Did you mean '3DBall'"),
        ("Missing.onnx", "--observations 8", "does not exist"),
        ("expected.json", "--observations 8", "not an ONNX model"),
    ],
)
def test_bad_input_gets_one_line(run, model, arguments, words):
    status, out, err = run(model, *arguments.split())
    assert (status, out, len(err.splitlines())) == (2, "", 1)
    assert words in err


class Game(Environment):
    """Its own settings too. `Other` decides from the start, and `Basic` joins at a given frame."""

    behavior_names = None

    def __init__(self, joins):
        self.joins, self.specs, self.sent, self.closed = joins, {"Other": agent(1, branches=[2])}, [], False

    def check(self): ...
    def reset(self, seed=None): ...
    def set_parameters(self, parameters): ...

    def build(self, seed):
        return self

    def receive(self):
        if len(self.sent) == self.joins:
            self.specs["Basic"] = REAL_AGENTS["Basic.onnx"]
        return Frame({"Other": Steps.of([0], [np.zeros((1, 1))], action_mask=np.array([[False, True]]))})

    def send(self, actions):
        self.sent.append(actions["Other"].discrete.item())

    def facts(self):
        return {"unity_package": "1.9.1"}

    def close(self):
        self.closed = True


@pytest.fixture
def game(monkeypatch):
    game = Game(joins=0)
    monkeypatch.setattr("mlrl.config.compose.compose_env", lambda overrides: game)
    return game


def test_the_game_is_played_until_the_behavior_appears_and_tells_its_package(run, game):
    game.joins = 3
    report = json.loads(run("Basic.onnx", "env=unity", "--behavior", "Basic", "--json")[1])
    assert [problem["id"] for problem in report["problems"]] == ["E6"]
    assert (game.sent, game.closed) == ([1] * 4, True), "the frame that brings it is answered too"


def test_the_models_name_picks_among_behaviors(run, game):
    assert run("Basic.onnx", "env=unity", "--unity-package", "3.0.0")[0] == 0
    assert "Basic, Other. Pick one with --behavior" in run("3DBall.onnx", "env=unity")[2]


def test_waiting_for_a_behavior_has_a_limit(run, game, monkeypatch):
    monkeypatch.setattr(behavior_specs, "_LATE_BEHAVIOR_SECONDS", 0)
    status, _, err = run("Basic.onnx", "env=unity", "--behavior", "Othr")
    assert status == 2
    assert "Did you mean 'Other'" in err
