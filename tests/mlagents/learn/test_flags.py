import subprocess
import sys

import pytest
import yaml

from mlrl.cli.main import main
from tests.support.mlagents import written


@pytest.fixture
def dry_run(capsys):
    def run(line, *more):
        assert main(["learn", "--dry-run", *line.split(), *more]) == 0
        return yaml.safe_load(capsys.readouterr().out)

    return run


def test_a_flag_beats_the_file_which_beats_the_default(dry_run):
    written("env_settings: {seed: 3, num_areas: 2}\nengine_settings: {time_scale: 5}")
    config = dry_run("config.yaml --seed -1 --time-scale=20")
    assert [config["env_settings"][key] for key in ("seed", "num_areas", "num_envs")] == [-1, 2, 1]
    assert config["engine_settings"]["time_scale"] == 20


def test_every_key_of_the_run_sections_has_its_flag(dry_run):
    defaults = dry_run("")
    renamed = {"env_path": "env", "load_model": "load", "train_model": "train", "device": "torch-device"}
    for section in ("env_settings", "engine_settings", "checkpoint_settings", "torch_settings"):
        for key, default in defaults[section].items():
            flag = "--" + renamed.get(key, key.replace("_", "-"))
            value = dry_run(f"--env game {flag} {'' if default is False else 7}")[section][key]
            assert value in (True, 7, "7", ["7"]), key


def test_prefixes_work_although_mlrl_has_more_flags(dry_run):
    config = dry_run("--run=x --s 4 --w 9 --b 6000 --lo")
    assert (config["checkpoint_settings"]["run_id"], config["checkpoint_settings"]["resume"]) == ("x", True)
    assert (config["env_settings"]["seed"], config["env_settings"]["base_port"]) == (4, 6000)
    assert config["engine_settings"]["width"] == 9


def test_env_args_takes_the_rest_of_the_line(dry_run):
    config = dry_run("--env game --env-args --force --run=x -a", "two words")
    assert config["env_settings"]["env_args"] == ["--force", "--run=x", "-a", "two words"]
    assert not config["checkpoint_settings"]["force"]


@pytest.mark.parametrize(
    ("file", "flags", "start"),
    [
        ("{resume: true}", "--initialize-from a", (False, "a")),
        ("{initialize_from: a}", "--resume", (True, None)),
        ("{resume: true, initialize_from: a}", "", (True, None)),
        ("{}", "--load --initialize-from a", (True, None)),
    ],
)
def test_resume_against_initialize_from(dry_run, file, flags, start):
    written(f"checkpoint_settings: {file}")
    checkpoint = dry_run(f"config.yaml {flags}")["checkpoint_settings"]
    assert (checkpoint["resume"], checkpoint["initialize_from"]) == start


def test_the_command_line_of_2018_keeps_step_counts_as_written(dry_run):
    written("default: {trainer: ppo, gamma: 0.9, max_steps: 5.0e4}\nBrain: {}")
    written('{"measure": "reward", "thresholds": [1], "parameters": {"p": [1, 2]}}', "lessons/Brain.json")
    config = dry_run(
        "config.yaml --env=game --train --curriculum=lessons --lesson=1 --keep-checkpoints=9 --save-freq=100 "
        "--worker-id=2 --slow --num-runs=2 --cpu --deterministic"
    )
    brain = config["behaviors"]["Brain"]
    assert (brain["max_steps"], brain["keep_checkpoints"], brain["checkpoint_interval"]) == (50_000, 9, 100)
    assert brain["network_settings"]["deterministic"]
    assert (config["env_settings"]["base_port"], config["engine_settings"]["time_scale"]) == (5007, 1)
    assert config["torch_settings"]["device"] == "cpu"
    assert len(config["environment_parameters"]["p"]["curriculum"]) == 2


def test_docker_target_name_takes_relative_paths_from_the_volume(dry_run, tmp_path):
    written("behaviors: {A: {behavioral_cloning: {demo_path: demos/a.demo}}}", "volume/config.yaml")
    volume = tmp_path / "volume"
    config = dry_run("config.yaml --env game --docker-target-name", str(volume.relative_to(volume.anchor)))
    assert config["env_settings"]["env_path"] == (volume / "game").as_posix()
    assert config["checkpoint_settings"]["results_dir"] == (volume / "results").as_posix()
    assert config["behaviors"]["A"]["behavioral_cloning"]["demo_path"] == (volume / "demos/a.demo").as_posix()


def test_odd_paths_are_kept_as_written(dry_run):
    demo = r"C:\Users\Zoë\my demos\${HOME}.demo"
    path = written(
        f"\ufeffbehaviors:\r\n  A:\r\n    behavioral_cloning:\r\n      demo_path: {demo}\r\n", "é (1)/a.yaml"
    )
    assert dry_run("", str(path))["behaviors"]["A"]["behavioral_cloning"]["demo_path"] == demo


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--num-envs 2", "need a build"),
        ("--seed many", "--seed: invalid int value"),
        ("--nonsense", "unrecognized arguments"),
        ("missing.yaml", "missing.yaml does not exist"),
    ],
)
def test_a_bad_command_line_exits_2(line, message, capsys):
    assert main(["learn", *line.split()]) == 2
    assert message in capsys.readouterr().err


def test_a_dry_run_imports_no_torch_and_writes_nothing(tmp_path):
    code = "from mlrl.cli.main import *; main(['learn', '--dry-run']); sys.exit('torch' in sys.modules)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert yaml.safe_load(done.stdout)["default_settings"]["trainer_type"] == "ppo"
    assert not list(tmp_path.iterdir())
