"""A sweep of an ML-Agents config: its key names, best.mlagents.yaml and the `mlrl-learn` command."""

import difflib
import shlex
from pathlib import Path

import pytest
import yaml

from mlrl.cli.main import main
from mlrl.config.compose import Request
from mlrl.config.settings import JobSettings
from mlrl.core.settings import as_data, parse
from mlrl.mlagents.config import load
from mlrl.mlagents.keys import mlrl_key
from mlrl.search.base_config import BaseConfig
from mlrl.search.sweep.files import read_files
from mlrl.search.sweep.mlagents_winner import write_winner
from tests.support.sweeps import best, sweep

BASIC = """\
# My first agent
behaviors:
  Basic:
    trainer_type: ppo
    hyperparameters:
      learning_rate: 1.0e-7 # Too low?
      beta: 5.0e-3

    # Enough for a test
    max_steps: 8.0e3
"""
TWO = """\
default_settings:
  hyperparameters: {batch_size: 64, learning_rate_schedule: linear}
behaviors:
  Roller: &roller
    network_settings:
      hidden_units: 32
    reward_signals:
      extrinsic: {gamma: 0.9}
      curiosity: {strength: 0.02}
  Chaser: *roller
environment_parameters:
  fall_penalty: 1.0
  size: {sampler_type: uniform, sampler_parameters: {min_value: 1, max_value: 2}}
  height:
    curriculum:
      - name: Low # First
        value: 1
        completion_criteria: {behavior: Roller, threshold: 0.5}
      - name: High
        value: 4
checkpoint_settings:
  force: true
"""
FLAT = """\
default:
    trainer: ppo
    gamma: 0.99
    summary_freq: 1000

Roller:
    max_steps: 9000
Chaser: Roller
"""
WINNER = Path("best.mlagents.yaml")


def config_of(text):
    Path("mine.yaml").write_text(text)
    return load(Path("mine.yaml"))


def changed_lines(original, written=WINNER):
    before, after = (path.read_bytes().splitlines(keepends=True) for path in (original, written))
    lines = difflib.diff_bytes(difflib.unified_diff, before, after, n=0)
    return [" ".join(line.decode().split()) for line in list(lines)[2:] if not line.startswith(b"@")]


@pytest.fixture
def assert_trains(monkeypatch):
    """Runs a printed command up to the start of training, and compares its settings with the winner's."""
    started = []
    monkeypatch.setattr("mlrl.cli.running.learn.train", lambda settings, *_: started.append(settings) or 0)

    def how_it_trains(settings, names):
        data = as_data(settings)
        data["behaviors"] = {name: as_data(settings.behavior(name)) for name in names}
        data["eval"]["parameters"] = settings.evaluation_parameters
        place = {"id": None, "root": None, "game_logs": None}
        shared = dict.fromkeys(["trainer", "network", "reward_signal", "cloning", "self_play", "tracking"])
        return data | shared | {"run": data["run"] | place}

    def check(command, winner):
        program, *words = shlex.split(command)
        assert program == "mlrl-learn" and main(["learn", *words]) == 0
        winner = parse(JobSettings, winner)
        names = [*winner.behaviors, *["Unlisted"] * (winner.run.unlisted_behaviors == "train")]
        assert how_it_trains(started.pop(), names) == how_it_trains(winner, names)

    return check


@pytest.fixture
def won(assert_trains):
    """Writes the winner with these values, checks its command, and returns the flags after `--env`."""

    def write(config, values, *typed):
        values = {mlrl_key(config, key): value for key, value in values.items()}
        winner = as_data(BaseConfig(Request(["env.path=Game", *typed]), config).compose(values))
        command = write_winner(config, winner, values, WINNER.resolve())
        assert_trains(command, winner)
        return command.partition("--env Game")[2].strip()

    return write


def test_a_sweep_takes_the_configs_keys_and_returns_its_file(pool, capsys, assert_trains):
    config_of(BASIC)
    space = "space: {behaviors.Basic.hyperparameters.learning_rate: 'tag(log, interval(1e-5, 1e-1))'}"
    Path("rates.yaml").write_text(space)
    result = sweep("mine.yaml", "rates.yaml", "behaviors.Basic.time_horizon=5", "sweep.trials=4")
    rate = best()["trainer"]["learning_rate"]
    assert result["verdict"] == "better" and pool.jobs[0].config["trainer"]["time_horizon"] == 5
    written = Path("outputs/s", WINNER).read_text()
    assert written.split() == f"{BASIC.replace('1.0e-7', str(rate))} time_horizon: 5".split()
    assert f"Train it: {result['learn_command']}\n" in capsys.readouterr().out
    assert_trains(result["learn_command"], best())


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("behaviors.Basik.hyperparameters.beta=0.1,0.2", "Did you mean 'Basic'"),
        ("behaviors.Basic.hyperparameters.lambd=0.5,2", "behaviors.Basic.hyperparameters.lambd=2: should be"),
        ("behaviors.Basic.network_settings.units=8,9", "behaviors.Basic.network_settings.units=8: unknown"),
    ],
)
def test_an_error_names_the_key_as_it_was_written(capsys, word, message):
    config_of(BASIC)
    sweep("mine.yaml", word, status=2)
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "key", "value"),
    [
        (TWO, "default_settings.hyperparameters.batch_size", 128),
        (TWO, "default_settings.hyperparameters.learning_rate_schedule", "constant"),
        (TWO, "behaviors.Roller.network_settings.hidden_units", 8),
        (TWO, "behaviors.Chaser.network_settings.hidden_units", 8),
        (TWO, "behaviors.Chaser.network_settings.memory.memory_size", 16),
        (TWO, "behaviors.Roller.reward_signals.curiosity.strength", 0.5),
        (TWO, "behaviors.Unlisted.max_steps", 7),
        (TWO, "environment_parameters.fall_penalty", 0.0),
        (TWO, "environment_parameters.new", 1e-5),
        (TWO, "environment_parameters.size.sampler_parameters.max_value", 3),
        (TWO, "environment_parameters.height.curriculum.0.completion_criteria.threshold", 0.7),
        (TWO, "engine_settings.time_scale", 50),
        (FLAT, "default.gamma", 0.9),
        (FLAT, "Roller.hidden_units", 8),
    ],
    ids=lambda value: value if "\n" not in str(value) else "",
)
def test_the_file_alone_holds_a_value_under_the_key_that_was_searched(won, text, key, value):
    assert not won(config_of(text), {key: value})
    written = yaml.safe_load(WINNER.read_bytes())
    for part in key.split("."):
        written = written[int(part) if part.isdigit() else part]
    assert written == value and "force: true" not in WINNER.read_text()
    assert all(line in WINNER.read_text() for line in text.splitlines() if "#" in line and "rate" not in line)


def test_a_change_for_every_behavior_is_made_once_at_its_anchor(won):
    values = {f"behaviors.{name}.network.hidden_units": 8 for name in ("Roller", "Chaser")}
    assert not won(config_of(TWO.replace("true", "false")), values)
    assert changed_lines(Path("mine.yaml")) == ["- hidden_units: 32", "+ hidden_units: 8"]


@pytest.mark.parametrize("text", [BASIC, TWO, FLAT], ids=["basic", "two", "flat"])
@pytest.mark.parametrize(
    "values",
    [
        {"trainer.initial_std": 0.5, "trainer.batch_size": "auto"},
        {"network": "lstm", "network.activation": "relu"},
        {"reward_signal": ["extrinsic", "rnd"], "eval.parameters.height": 2},
        {"trainer_type": "dqn"},
    ],
    ids=lambda values: next(iter(values)),
)
def test_the_command_adds_what_only_mlrl_has(won, text, values):
    assert "--set" in won(config_of(text), values)


@pytest.mark.parametrize("text", [BASIC, TWO, FLAT], ids=["basic", "two", "flat"])
@pytest.mark.parametrize("values", [{}, {"trainer.learning_rate": 0.002}], ids=["alone", "changed"])
def test_a_winner_with_the_general_recipe_is_trained_with_auto(assert_trains, text, values):
    config = config_of(text)
    winner = as_data(BaseConfig(Request(["env.path=Game", "tuned=general"]), config).compose(values))
    command = write_winner(config, winner, values, WINNER.resolve())
    assert_trains(command, winner)
    assert "--auto" in command and command.count("--set") == len(values)
    assert "auto" not in WINNER.read_text()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows_keeps_its_encoding_and_line_endings(won, encoding):
    Path("mine.yaml").write_text(BASIC, encoding, newline="\r\n")
    won(load(Path("mine.yaml")), {"trainer.beta": 0.25})
    assert WINNER.read_bytes() == BASIC.replace("5.0e-3", "0.25").replace("\n", "\r\n").encode(encoding)


@pytest.mark.parametrize(
    "name",
    [
        *("users/angry_ai", "users/racer", "users/rollerball", "users/dungeon_dumped"),
        *("users/jumping_cars_old_dialect", "official/ppo/Match3", "legacy/0.17/ppo/WallJump_curriculum"),
        *("legacy/0.10.1/offline_bc_config", "legacy/0.14.0/sac_trainer_config"),
    ],
)
def test_a_real_config_changes_in_one_line(won, unity_files, name):
    path = unity_files / "configs" / f"{name}.yaml"
    config = read_files([path]).mlagents_config
    assert not won(config, {f"behaviors.{min(config.data['behaviors'])}.hyperparameters.learning_rate": 2e-5})
    *removed, added = changed_lines(path)
    assert added.startswith("+ learning_rate: 2.0e-05") and len(removed) <= 1
