from pathlib import Path

import pytest

from mlrl.config.compose import Request, compose
from mlrl.config.files import read_config
from mlrl.core.settings import as_data, flatten, settings
from mlrl.networks import NETWORKS
from mlrl.networks.body import NetworkSettings
from mlrl.runs.folder import config_yaml
from mlrl.utils.files import shipped, write_text
from tests.support.runs import finished_run, settings_of

RECIPE = """
trainer: {num_epoch: 7, beta: 0.125}
network: {hidden_units: 24, layer_norm: true}
reward_signal: {extrinsic: {gamma: 0.75}}
"""
UNTUNED = ("env=unity", "env.path=Game")


@pytest.fixture(autouse=True)
def own_recipe():
    write_text(Path("my/tuned/general.yaml"), RECIPE)


def composed(*words, name=None):
    return compose(Request(words, Path("my"), name))


def parts(behavior):
    return (
        behavior.network.hidden_units,
        behavior.network.layer_norm,
        behavior.reward_signal["extrinsic"].gamma,
    )


@pytest.mark.parametrize(
    "words",
    [
        "env=unity",
        "env=unity env.path=Builds/3dball",
        "env=gym env.id=Other-v0",
        "env=pettingzoo env.id=other_v0",
        "env=3dball trainer=poca",
        "env=3dball tuned=general",
    ],
)
def test_the_shipped_recipe_applies_where_no_file_does(words, caplog):
    recipe = flatten(read_config(shipped("conf") / "tuned/general.yaml")[0])
    config = flatten(as_data(compose(Request(words.split()))))
    assert all(config[key] == value for key, value in recipe.items() if not key.startswith("if_used"))
    assert config["tuned"] == "none" and "tuned/general.yaml" in caplog.text


def test_only_gymnasium_starts_with_more_copies():
    assert settings_of("env=gym", "env.id=Other-v0").env.num_envs > 1
    assert settings_of("env=gym", "env.id=Other-v0", "env.num_envs=1").env.num_envs == 1
    assert settings_of(*UNTUNED).env.initial_copies == 1


@pytest.mark.parametrize("words", [(*UNTUNED, "tuned=none"), (*UNTUNED, "trainer=reinforce"), ("env=basic",)])
def test_the_recipe_stays_out(words, caplog):
    assert not composed(*words).network.layer_norm and "general" not in caplog.text


def test_whatever_the_user_wrote_wins():
    write_text(Path("my/trainer/ppo.yaml"), "name: ppo\nbeta: 0.5\n")
    chosen = composed(*UNTUNED, "network.hidden_units=8", "~network.layer_norm")
    assert (chosen.trainer.beta, chosen.trainer.num_epoch, *parts(chosen)) == (0.5, 7, 8, False, 0.75)


def test_a_file_s_short_forms_get_the_recipe():
    write_text(Path("my/short.yaml"), "env: unity\ntrainer: poca\nnetwork: mlp\nreward_signal: [extrinsic]\n")
    chosen = composed(name="short")
    assert (chosen.trainer.name, chosen.trainer.num_epoch, *parts(chosen)) == ("poca", 7, 24, True, 0.75)


@pytest.mark.parametrize(
    ("words", "signals"),
    [
        ("reward_signal=[curiosity]", {"curiosity"}),
        ("reward_signal=[extrinsic,rnd]", {"extrinsic", "rnd"}),
        ("reward_signal.rnd.strength=0.1", {"extrinsic", "rnd"}),
        ("reward_signal.rnd.strength=0.1 ~reward_signal.extrinsic", {"rnd"}),
        ("reward_signal.rnd.strength=0.1 reward_signal.extrinsic=null", {"rnd"}),
    ],
)
def test_the_recipe_neither_adds_nor_removes_a_signal(words, signals):
    assert composed(*UNTUNED, *words.split()).reward_signal.keys() == signals


def test_each_behavior_gets_the_recipe_of_its_own_trainer():
    mixed = (*UNTUNED, "network.num_layers=1", "behaviors.A.trainer=sac", "behaviors.B.trainer=poca")
    chosen = composed(*mixed)
    assert parts(chosen.behavior("A")) == (128, False, 0.99) and chosen.behavior("A").network.num_layers == 1
    assert parts(chosen.behavior("B")) == parts(chosen) and chosen.behavior("B").trainer.num_epoch == 7

    write_text(Path("my/tuned/sac/general.yaml"), "trainer: {tau: 0.25}\nnetwork: {hidden_units: 48}\n")
    sac = composed(*mixed).behavior("A")
    assert (sac.trainer.tau, *parts(sac)) == (0.25, 48, False, 0.99)
    chosen = composed(*UNTUNED, "trainer=sac", "behaviors.B.trainer=ppo")
    assert (parts(chosen), parts(chosen.behavior("B"))) == ((48, False, 0.99), (24, True, 0.75))


def test_a_game_s_file_can_build_on_the_recipe():
    write_text(Path("my/tuned/ppo/basic.yaml"), "tuned: general\nnetwork: {hidden_units: 12}\n")
    assert parts(composed("env=basic")) == (12, True, 0.75)


@pytest.mark.parametrize("saved_by_python", [False, True])
@pytest.mark.parametrize("words", [(), ("tuned=auto",), ("tuned=general",)])
def test_a_saved_config_that_lacks_a_new_key_gets_its_default(saved_by_python, words):
    saved = as_data(composed(*UNTUNED, "tuned=none"))
    del saved["network"]["layer_norm"]
    if saved_by_python:
        del saved["tuned"], saved["tracking"]
    write_text(Path("my/best.yaml"), config_yaml(saved))
    assert not composed(*words, name="best").network.layer_norm


def test_a_resumed_run_that_lacks_a_new_key_gets_its_default():
    folder = finished_run("run")
    config = folder.config()
    del config["network"]["layer_norm"]
    folder.write_config(config)
    assert not composed("run.id=run", "run.resume=true", "tuned=general").network.layer_norm


@pytest.mark.parametrize("key", ["run.init_from", "trainer.init_path", "behaviors.A.trainer.init_path"])
def test_the_network_keeps_the_shape_of_its_initial_weights(key):
    finished_run("old")
    behavior = composed(*UNTUNED, f"{key}=old").behavior("A")
    assert (behavior.trainer.num_epoch, *parts(behavior)) == (7, 16, False, 0.75)


def test_a_games_tuned_network_keeps_that_shape_too_and_its_memory():
    finished_run("old")
    network = composed("env=hallway", "run.init_from=old").network
    assert (network.hidden_units, network.memory.memory_size) == (16, 64)


def test_weights_from_ml_agents_get_its_network(unity_files):
    chosen = composed(*UNTUNED, f"run.init_from={unity_files / 'runs/3dball_0.30'}")
    assert parts(chosen) == (128, False, 0.75)


def test_a_custom_network_keeps_its_own_defaults(monkeypatch):
    @settings
    class Wide(NetworkSettings):
        hidden_units: int = 512

    monkeypatch.setitem(NETWORKS._classes, "wide", Wide)
    assert parts(composed(*UNTUNED, "network=wide")) == (512, True, 0.75)
