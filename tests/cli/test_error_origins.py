"""An error names the place where the user gave the value, and comes before any work."""

import pickle
import shutil
from pathlib import Path

import pytest

from mlrl.cli.main import main
from mlrl.config.compose import Request, compose
from mlrl.core.errors import InputError
from tests.formats.make import CURRENT
from tests.support.mlagents import written


@pytest.fixture
def refusal(capsys):
    def run(line):
        assert main(line.split()) == 2
        return capsys.readouterr().err.splitlines()[-1].removeprefix("error: ")

    return run


def test_an_error_carries_its_key_value_and_file_between_processes():
    path = written("trainer: {lambd: 7}", "conf/config.yaml")
    with pytest.raises(InputError) as caught:
        compose(Request(config_dir=path.parent))
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.key, error.value, error.file.name) == ("trainer.lambd", 7, "config.yaml")
    assert str(error).endswith("config.yaml: trainer.lambd=7: should be less than or equal to 1")


@pytest.mark.parametrize(
    ("config", "start"),
    [
        ("engine_settings: {time_scale: .inf}", "config.yaml: engine_settings.time_scale=inf: "),
        ("engine_settings: {width: 1e12}", "config.yaml: engine_settings.width=1000000000000: "),
        ("checkpoint_settings: {run_id: 'a:b'}", "config.yaml: checkpoint_settings.run_id: 'a:b' cannot"),
        ("torch_settings: {device: gpu0}", "config.yaml: torch_settings.device"),
        ("default: {batch_size: 8}\nBrain: {hidden_units: 0}", "config.yaml: Brain.hidden_units=0: "),
        ("default: {trainer: pop, batch_size: 8}", "config.yaml: default.trainer: there is no trainer"),
        (
            "behaviors: {A: {}, B: {trainer_type: c51, hyperparameters: {n_step: 0}}}",
            "config.yaml: behaviors.B.hyperparameters.n_step=0: ",
        ),
    ],
)
@pytest.mark.parametrize("command", ["learn", "convert"])
def test_a_value_from_the_file_is_named_by_its_key(refusal, command, config, start):
    assert refusal(f"{command} {written(config)} --seed 1").startswith(start)


def test_a_parameter_that_the_game_lacks_is_named_by_the_file_that_has_it(refusal):
    config = written("environment_parameters: {wind: 1}")
    assert refusal(f"learn {config} --set env=basic").startswith("config.yaml: environment_parameters: ")


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ("env_settings: {env_path: nowhere}", "env_settings.env_path: there is no build"),
        ("torch_settings: {device: 'cuda:9'}", "torch_settings.device="),
    ],
)
def test_a_missing_build_or_device_is_named_by_its_key(refusal, config, words):
    message = refusal(f"learn {written(config)}")
    assert words in message and "--" not in message


@pytest.mark.parametrize(
    ("flags", "start"),
    [
        ("--time-scale inf", "--time-scale=inf: should be a finite number"),
        ("--time-scale nan", "--time-scale=nan: should be a finite number"),
        ("--env game --num-envs 100000", "--num-envs=100000: "),
        ("--num-areas 0", "--num-areas=0: "),
        ("--base-port 70000", "--base-port=70000: "),
        ("--env game --worker-id 70000", "--base-port plus --worker-id"),
        ("--width 1000000000000", "--width=1000000000000: "),
        ("--num-envs 2", "--num-envs: 2 players need a build"),
        ("--seed -7", "--seed=-7: "),
        ("--set env.time_scale=0", "--set env.time_scale=0: "),
        ("--set trainer.lambd=7", "--set trainer.lambd=7: "),
    ],
)
def test_a_value_from_a_flag_is_named_by_its_flag(refusal, flags, start):
    config = written("engine_settings: {time_scale: 5, width: 9}\nenv_settings: {num_areas: 2, seed: 1}")
    assert refusal(f"learn {config} {flags}").startswith(start)


@pytest.mark.parametrize("flag", ["--temperature inf", "--temperature nan", "--seed -1", "--count 0"])
def test_sample_names_a_bad_number(refusal, flag):
    name, value = flag.split()
    assert f"{name}: '{value}' is not a" in refusal(f"sample run {flag}")


@pytest.mark.parametrize(
    "command",
    [
        "convert config.yaml --out notes/a.yaml",
        "convert config.yaml --out notes/deeper/a.yaml",
        "export run --out notes",
        "export run --out notes/models",
        "export run --out notes/a.onnx",
        "compare run --html notes/a.html",
        "eval run --video notes/a.gif",
        "demo record run --out notes/a.demo",
    ],
)
def test_an_output_below_a_file_is_refused(refusal, command):
    shutil.copytree(CURRENT / "ppo", "run")
    written("behaviors: {A: {}}")
    written("kept", "notes")
    message = refusal(command)
    assert command.split()[-2] in message and "notes is a file, not a folder" in message
    assert Path("notes").read_text() == "kept"


@pytest.mark.parametrize(("config", "key"), [("env: {mass: 2}", "env.mass"), ("sweep: {trials: 2}", "sweep")])
def test_a_key_in_the_wrong_section_is_named_with_its_file(config, key):
    path = written(config, "conf/config.yaml")
    with pytest.raises(InputError) as caught:
        compose(Request(config_dir=path.parent))
    assert (caught.value.key, caught.value.file.name) == (key, "config.yaml")
