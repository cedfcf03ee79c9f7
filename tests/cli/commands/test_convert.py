import json
from pathlib import Path

import pytest
import yaml

from mlrl.cli.main import main
from mlrl.config.compose import Request, compose
from mlrl.mlagents.config import load
from mlrl.mlagents.translation import to_mlrl
from tests.support.mlagents import SMALL, learn, written


def test_a_converted_config_trains_the_same_run():
    config = SMALL + "    reward_signals: {curiosity: {strength: 0.1}}\n"
    assert learn("--seed 4", config=config) == 0
    assert main(["convert", "config.yaml", "--seed", "4", "--out", "conf/basic.yaml"]) == 0
    assert main(["-cd", "conf", "-cn", "basic", "env=basic", "tracking=none", "run.id=again"]) == 0
    assert Path("outputs/again/Basic.onnx").read_bytes() == Path("results/ppo/Basic.onnx").read_bytes()


@pytest.mark.parametrize(
    "name",
    [
        "official/ppo/WallJump_curriculum.yaml",
        "official/imitation/Pyramids.yaml",
        "official/poca/StrikersVsGoalie.yaml",
        "legacy/0.10.1/trainer_config.yaml",
        "users/dungeon_dumped.yaml",
    ],
)
def test_hydra_reads_back_the_same_settings(unity_files, capsys, name):
    path = unity_files / "configs" / name
    assert main(["convert", str(path)]) == 0
    written(capsys.readouterr().out, "conf/game.yaml")
    assert compose(Request((), Path("conf"), "game")) == compose(Request(), to_mlrl(load(path)))


def test_text_stays_text_and_no_path_is_checked(capsys):
    path = "C:\\Spiele ü\\${oc.env:HOME}\\Game"
    written(f"env_settings: {{env_path: {json.dumps(path)}}}")
    assert main(["convert", "config.yaml", "-o", "conf/game.yaml"]) == 0
    assert compose(Request((), Path("conf"), "game")).env.path == path


def test_a_windows_path_reaches_the_same_file_as_it_does_in_training(capsys):
    demo = written("", "My Demos/é.demo")
    written("behaviors: {A: {behavioral_cloning: {demo_path: My Demos\\é.demo}}}")
    assert main(["convert", "config.yaml"]) == 0
    assert Path(yaml.safe_load(capsys.readouterr().out)["cloning"]["demo_path"]) == demo


def test_set_reaches_mlrls_own_keys(capsys):
    assert main(["convert", str(written(SMALL)), "--set", "stop.score=0.9"]) == 0
    assert yaml.safe_load(capsys.readouterr().out)["stop"]["score"] == 0.9


@pytest.mark.parametrize("flags", ["--out config.yaml", "--out game.yml", "--inference", "--num-runs 2"])
def test_what_is_refused_changes_no_file(flags):
    assert main(["convert", str(written(SMALL)), *flags.split()]) == 2
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"config.yaml": SMALL}
