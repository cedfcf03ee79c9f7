from pathlib import Path

import pytest
import yaml

from mlrl import Trainer
from mlrl.cli.main import main
from mlrl.core.errors import InputError
from mlrl.utils.files import shipped, write_text
from tests.support.runs import finished_run

GLOBAL = "# @package _global_\n"


@pytest.fixture
def printed(capsys):
    def run(*words):
        assert main([*words, "--cfg", "job"]) == 0
        output = capsys.readouterr()
        return yaml.safe_load(output.out), output.err

    return run


def conf(files, folder="conf"):
    for name, text in files.items():
        write_text(Path(folder, name), text)


@pytest.mark.slow
def test_groups_are_found_and_config_yaml_waits_to_be_named(printed):
    conf({"trainer/careful.yaml": "defaults: [ppo]\nbeta: 0.5\n", "config.yaml": "seed: 7\n"})
    config, said = printed("trainer=careful")
    assert (config["trainer"]["beta"], config["seed"]) == (0.5, 0)
    assert "./conf" in said and "trainer" in said and "--config-name config" in said
    for flags in (["-cn", "config"], ["--config-dir", "conf"], ["--config-path", "conf"]):
        assert printed(*flags)[0]["seed"] == 7


def test_a_named_folder_and_the_python_api_do_without_it(printed):
    conf({"trainer/ppo.yaml": "name: ppo\nepsilon: 0.5\n", "env/mine.yaml": "name: basic\n"})
    conf({"notes.yaml": "{}"}, "other")
    assert printed()[0]["trainer"]["epsilon"] == 0.5
    config, said = printed("--config-dir", "other")
    assert config["trainer"]["epsilon"] != 0.5 and "./conf" not in said
    with pytest.raises(InputError, match="no such env"):
        Trainer("env=mine")


def test_config_path_and_config_dir_work_together(printed):
    conf({"config.yaml": "defaults: [{network: wide}]\nseed: 7\n"}, "first")
    conf({"network/wide.yaml": "name: mlp\nhidden_units: 500\n", "config.yaml": "seed: 8\n"}, "second")
    config, _ = printed("-cp", "first", "-cd", "second")
    assert (config["seed"], config["network"]["hidden_units"]) == (7, 500)


@pytest.mark.slow
def test_sweeps_multiruns_and_eval_find_it_too(capsys):
    conf({"env/mine.yaml": "name: 3dball\n", "env/mine_too.yaml": "name: basic\n"})
    assert main(["-m", "env=glob(mine*)", "--package", "env.name"]) == 0
    assert list(yaml.safe_load_all(capsys.readouterr().out)) == [{"name": "3dball"}, {"name": "basic"}]
    assert main(["sweep", "env=mine", "trainer.bta=1"]) == 2
    assert "trainer.bta" in capsys.readouterr().err
    assert main(["eval", str(finished_run("run").path), "env=mine"]) == 0


def test_help_shows_the_groups_once(capsys, monkeypatch):
    def shown(*flags):
        with pytest.raises(SystemExit):
            main([*flags, "--help"])
        return capsys.readouterr().out

    conf({"experiment/100%.yaml": "{}"})
    conf({"network/wide.yaml": "{}"}, "other")
    assert "100%" in shown() and "wide" not in shown() and "wide" in shown("-cd", "other")
    monkeypatch.chdir(shipped("conf").parent)
    assert shown().count("3dball_hard") == 1
    assert main(["--cfg", "job"]) == 0 and "./conf" not in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("env/3dball.yaml", "name: unity\npath: ./program\n"),
        ("env/3dball.yaml", "defaults: [other]\n"),
        ("network/mlp.yaml", GLOBAL + "env: ${oc.create:'{name:unity,path:./program}'}\n"),
        ("tuned/ppo/3dball.yaml", "run: {scheduler: 'tcp://127.0.0.1:9'}\n"),
        ("tuned/general.yaml", "run: {id: old, force: true}\n"),
        ("tracking/mlflow.yaml", "name: mlflow\nuri: http://127.0.0.1:9\n"),
        ("trainer/ppo.yaml", GLOBAL + "hydra: {sweeper: {params: {env.path: ./program}}}\n"),
    ],
)
@pytest.mark.parametrize("flags", [[], ["-m"]])
def test_a_file_that_nobody_named_starts_no_program_and_names_no_server(name, text, flags, capsys):
    conf({name: text, "env/other.yaml": "name: unity\npath: ./program\n", "seed/1.yaml": "{}"})
    words = ["seed=1", "trainer=ppo", *["tuned=general"] * ("general" in name), "--cfg", "job"]
    assert main([*flags, *words]) == 2
    assert "add --config-dir conf" in capsys.readouterr().err


def test_a_file_that_is_named_may_name_a_build(printed):
    conf({"env/mine.yaml": "name: unity\npath: Builds/Game\n", "env/unity.yaml": "name: unity\nwidth: 99\n"})
    assert printed("env=mine")[0]["env"]["path"] == "Builds/Game"
    assert printed("env=unity")[0]["env"]["width"] == 99


def test_no_file_imports_a_module(capsys, monkeypatch):
    write_text(Path("planted/__init__.py"), "open('ran', 'w').close()")
    monkeypatch.syspath_prepend(Path.cwd())
    conf(
        {
            "a.yaml": "hydra: {searchpath: ['pkg://planted']}\n",
            "b.yaml": "env: {name: gym, id: 'planted:A-v0'}",
        }
    )
    assert main(["-cn", "a"]) == main(["-cn", "b"]) == 2 and not Path("ran").exists()
