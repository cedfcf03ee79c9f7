from pathlib import Path

import pytest
import yaml

from mlrl.cli.main import main
from mlrl.config.compose import Request, compose
from mlrl.config.tuned import TunedFiles
from mlrl.core.settings import as_data
from mlrl.mlagents.config import load
from mlrl.mlagents.learn.configure import configure
from mlrl.mlagents.learn.flags import parse
from mlrl.mlagents.learn.launch import plan_launches
from mlrl.runs.folder import RunFolder
from mlrl.search.base_config import BaseConfig
from tests.support.mlagents import QUICK, learn, stock_run, written
from tests.support.runs import settings_of

GAME = """
behaviors:
  Striker:
    trainer_type: poca
    hyperparameters: {batch_size: 77, num_epoch: 17, epsilon: 0.07}
    network_settings: {hidden_units: 77, num_layers: 7, memory: {memory_size: 32, sequence_length: 8}}
    reward_signals: {extrinsic: {gamma: 0.99, strength: 2}, curiosity: {strength: 0.07, gamma: 0.7}}
    self_play: {window: 7}
    max_steps: 7000
    time_horizon: 7
  Goalie:
    reward_signals: {extrinsic: {gamma: 0.8}}
    summary_freq: 700
  Coach:
    trainer_type: reinforce
    hyperparameters: {learning_rate: 0.07}
    network_settings: {hidden_units: 17}
environment_parameters: {height: 7}
"""
SHORT = ("--set", "env=basic", "--set", "trainer.max_steps=64", "--set", "eval.max_steps=5", *QUICK)


def planned(*words):
    flags = parse(list(map(str, words)), "")
    return plan_launches(configure(flags), flags.set, flags.num_runs)[-1].settings


def behavior(*words, name="A"):
    return as_data(planned(*words).behavior(name))


def by_hydra(*words):
    return as_data(settings_of("env=unity", *words).behavior("A"))


def test_no_config_gives_the_recipe_unless_it_is_turned_off(caplog):
    assert behavior() == behavior("--env", "Game", "--num-runs", 2) == by_hydra()
    assert "tuned/general.yaml" in caplog.text and planned().env.num_envs == 1
    assert behavior("--set", "tuned=none") == behavior(written("default_settings: {}")) != by_hydra()


@pytest.mark.parametrize("word", ["trainer.learning_rate=0.5", "trainer=reinforce", "network=resnet"])
def test_set_stays_on_top(word):
    assert behavior("--set", word) == by_hydra(word)


@pytest.mark.parametrize("flags", [["--auto"], ["--set", "tuned=general"]])
def test_auto_keeps_what_the_file_says_about_the_game(flags, caplog):
    plain, auto = planned(written(GAME)), planned(written(GAME), *flags)
    striker = by_hydra(
        *("trainer=poca", "trainer.max_steps=7000", "network.memory={memory_size:32,sequence_length:8}"),
        "reward_signal.extrinsic.strength=2",
    )
    striker["reward_signal"]["curiosity"] = as_data(plain.behavior("Striker").reward_signal["curiosity"])
    striker["reward_signal"]["curiosity"]["network"] |= {"normalize": True, "scale_free": True}
    assert as_data(auto.behavior("Striker")) == striker | {"self_play": as_data(plain.self_play)}
    goalie = by_hydra("reward_signal.extrinsic.gamma=0.8", "trainer.summary_freq=700")
    assert as_data(auto.behavior("Goalie")) == goalie
    assert auto.behavior("Coach") == plain.behavior("Coach") and "Coach keeps the config's" in caplog.text
    assert (auto.curriculum, auto.env, auto.run) == (plain.curriculum, plain.env, plain.run)


def test_convert_and_a_sweep_give_the_same_settings():
    expected = planned(written(GAME), "--auto").behaviors
    assert main(["convert", "config.yaml", "--auto", "--out", "game.yaml"]) == 0
    assert compose(Request((), Path(), "game")).behaviors == expected
    sweep = BaseConfig(Request(["tuned=general"]), load(Path("config.yaml")))
    assert sweep.compose({}).behaviors == expected


def test_a_run_saves_a_valid_configuration_and_resumes_as_it_began(monkeypatch):
    assert main(["learn", *SHORT]) == 0
    saved = Path("results/ppo/configuration.yaml")
    assert "--auto" in saved.read_text() and ": auto" not in yaml.safe_dump(yaml.safe_load(saved.read_text()))
    began = behavior(*SHORT)
    assert behavior(saved, "--auto", *SHORT) == began

    monkeypatch.setattr(TunedFiles, "recipe", lambda *_: {"network": {"hidden_units": 3}})
    assert behavior(*SHORT) != began == behavior("--resume", *SHORT)
    assert behavior(written("default_settings: {}"), "--resume", *SHORT) == began
    assert main(["learn", "--resume", *SHORT, "--set", "trainer.max_steps=128"]) == 0


def test_a_run_from_before_the_recipe_resumes_and_lends_its_network():
    assert learn(config="default_settings: {max_steps: 64, hyperparameters: {num_epoch: 2}}") == 0
    folder = RunFolder(Path("results/ppo"))
    config = folder.config()
    del config["network"]["layer_norm"]
    folder.write_config(config)
    resumed = planned("--resume")
    assert (resumed.trainer.num_epoch, resumed.network.layer_norm) == (2, False)
    started = planned("--run-id", "new", "--initialize-from", "ppo")
    assert (started.network, started.trainer) == (resumed.network, planned().trainer)


def test_a_run_that_began_with_value_clipping_resumes_with_it():
    config = written("default_settings: {}")
    assert main(["learn", str(config), *SHORT, "--set", "trainer.clip_value=true"]) == 0
    assert planned(config, "--resume").trainer.clip_value
    assert not planned(config, "--force").trainer.clip_value


def test_a_run_of_ml_agents_keeps_its_network(unity_files):
    config = stock_run(unity_files) / "configuration.yaml"
    plain = planned(config, "--run-id", "old", "--resume")
    assert planned(config, "--run-id", "old", "--resume", "--auto").behaviors == plain.behaviors
    started = planned(config, "--run-id", "new", "--initialize-from", "old", "--auto")
    assert started.network == plain.network and started.trainer != plain.trainer
