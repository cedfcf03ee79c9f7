"""Whatever a file holds, reading it runs nothing and fills nothing in."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest
import torch

from mlrl.cli.main import main
from mlrl.config.compose import Request, compose
from mlrl.runs.folder import RunFolder
from tests.formats.make import CURRENT
from tests.support.demos import demo_bytes, random_rows
from tests.support.mlagents import QUICK, written
from tests.support.models import agent

TEXT = "${oc.env:SECRET}"
PYTHON = "seed: !!python/object/apply:os.mkdir [ran]\n"


class Trap:
    def __reduce__(self):
        return os.mkdir, ("ran",)


@pytest.fixture(autouse=True)
def nothing_runs_or_leaks(monkeypatch, capsys):
    monkeypatch.setenv("SECRET", "hunter2")
    monkeypatch.syspath_prepend(Path.cwd())
    written("import os; os.mkdir('ran')", "trap/__init__.py")
    yield
    assert not Path("ran").exists() and "trap" not in sys.modules
    assert "hunter2" not in "".join(capsys.readouterr())
    for path in Path().rglob("*"):
        assert "hunter2" not in path.name and (path.is_dir() or b"hunter2" not in path.read_bytes())


@pytest.mark.parametrize(
    "command",
    ["eval a.pt", "export a.pt", "sample a.pt", "run.init_from=a.pt", "check a.onnx --observations 8"],
)
def test_a_pickle_is_refused(command):
    for name in ("a.pt", "a.onnx"):
        torch.save({"mlrl_checkpoint": 1, "Policy": Trap()}, name)
    assert main(command.split()) == 2


@pytest.mark.parametrize("command", ["learn config.yaml", "sweep config.yaml", "-cd .", "compare ."])
def test_a_python_tag_is_refused(command, capsys):
    shutil.copytree(CURRENT / "ppo", ".", dirs_exist_ok=True)
    written(PYTHON)
    assert main(command.split()) == 2
    assert "config.yaml, line 1: the tag !!python" in capsys.readouterr().err


@pytest.mark.parametrize(
    "config",
    [
        "env: {name: gym, id: 'trap:Game-v0'}",
        "env: {name: unity, side_channels: ['trap:Channel']}",
        "trainer: {_target_: os.mkdir, _args_: [ran]}",
        "hydra: {searchpath: ['pkg://trap']}\ndefaults: [elsewhere]",
    ],
)
def test_a_hydra_config_imports_nothing(config):
    written(config)
    assert main(["-cd", ".", "tracking=none"]) == 2


def test_a_checkpoint_s_config_imports_nothing():
    (path,) = (CURRENT / "ppo/checkpoints").iterdir()
    state = torch.load(path, weights_only=True)
    state["config"] |= {"env": {"name": "gym", "id": "trap:Game-v0"}, "curriculum": {}}
    torch.save(state, "a.pt")
    assert main(["eval", "a.pt"]) == 2


def test_an_interpolation_in_a_run_s_config_stays_text():
    folder = RunFolder(Path(shutil.copytree(CURRENT / "ppo", "outputs/ppo")))
    folder.config_path.write_text(folder.config_path.read_text().replace("Moon", TEXT))
    resumed = compose(Request(["run.id=ppo", "run.resume=true"]))
    assert resumed.curriculum["gravity"].lessons[0].name == TEXT


@pytest.mark.parametrize("text", [TEXT, rf"\{TEXT}", rf"\\{TEXT} \ ${{", "???", "${oc.decode:'???'}"])
def test_any_text_survives_a_run_s_config_and_a_conversion(text):
    folder = RunFolder(Path("run"))
    folder.write_info()
    folder.write_config({"run": {"id": text}})
    assert folder.config() == {"run": {"id": text}}
    written({"env_settings": {"env_path": "Game", "env_args": [text]}})
    assert main(["convert", "config.yaml", "--out", "my/game.yaml"]) == 0
    assert compose(Request((), Path("my"), "game")).env.args == (text,)


def test_three_question_marks_stay_text_through_training_and_a_resume():
    criteria = {"behavior": "3DBall", "measure": "progress", "threshold": 0.5}
    lessons = [{"name": "???", "value": 9, "completion_criteria": criteria}, {"name": "Moon", "value": 2}]
    parameters = {"gravity": {"curriculum": lessons}}
    written({"behaviors": {"3DBall": {"max_steps": 24}}, "environment_parameters": parameters})
    assert main(["learn", "config.yaml", *QUICK, "--set", "env=3dball"]) == 0
    resumed = compose(Request(["run.root=results", "run.id=ppo", "run.resume=true"]))
    assert resumed.curriculum["gravity"].lessons[0].name == "???"


def test_a_behavior_s_name_stays_text_through_training_and_a_resume():
    spec = agent(3, continuous=1)
    Path(f"{TEXT[:4]}.demo").write_bytes(demo_bytes(spec, *random_rows(spec, 20), behavior=TEXT))
    behavior = {
        "trainer_type": "bc",
        "max_steps": 64,
        "behavioral_cloning": {"demo_path": f"{TEXT[:4]}.demo"},
    }
    written({"behaviors": {TEXT: behavior | {"network_settings": {"hidden_units": 4}}}})
    assert main(["learn", "config.yaml", *QUICK, "--set", "env=none"]) == 0
    assert main(["run.root=results", "run.id=ppo", "run.resume=true", "trainer.max_steps=128"]) == 0
    assert json.loads(Path("results/ppo/summary.json").read_bytes())["behaviors"][TEXT]["steps"] >= 128
