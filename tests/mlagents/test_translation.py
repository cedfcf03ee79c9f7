import logging

import pytest

from mlrl.config.compose import Request, compose
from mlrl.config.settings import JobSettings
from mlrl.core.settings import as_data, parse
from mlrl.mlagents.config import load
from mlrl.mlagents.translation import to_mlrl, with_settings
from tests.support.mlagents import written

TWO = """
behaviors:
  A:
    hyperparameters: {learning_rate: 1e-3, learning_rate_schedule: constant}
    network_settings: {memory: {sequence_length: 8}}
    reward_signals: {extrinsic: {gamma: 0.9}, curiosity: {strength: 0.02, encoding_size: 64}}
    checkpoint_interval: 1000
  B:
    behavioral_cloning: {demo_path: b.demo, steps: 5}
    keep_checkpoints: 0
"""


def translated(text, *overrides):
    data = to_mlrl(load(written(text)))
    assert parse(JobSettings, data) == compose(Request(), data), "without --set, `mlrl learn` skips Hydra"
    return compose(Request(overrides), data)


def test_each_behavior_keeps_its_own_settings():
    settings = translated(TWO)
    a, b = settings.behavior("A"), settings.behavior("B")
    assert (a.trainer.learning_rate, a.trainer.beta_schedule, a.network.memory.sequence_length) == (
        1e-3,
        "constant",
        8,
    )
    assert (a.reward_signal["curiosity"].network.hidden_units, a.cloning) == (64, None)
    assert (b.trainer.learning_rate, b.trainer.beta_schedule, b.network.memory) == (3e-4, "linear", None)
    assert (list(b.reward_signal), b.reward_signal["extrinsic"].gamma, b.cloning.steps) == (
        ["extrinsic"],
        0.99,
        5,
    )
    assert (settings.run.checkpoint_interval, settings.run.keep_checkpoints) == (1000, 0)


def test_values_are_not_clipped_as_ml_agents_does_not_clip_them():
    settings = translated("behaviors: {A: {}, B: {trainer_type: poca}, C: {trainer_type: sac}}")
    assert [settings.behavior(name).trainer.clip_value for name in "AB"] == [False, False]


def test_an_unlisted_behavior_trains_only_where_there_are_defaults():
    assert translated(TWO).run.unlisted_behaviors == "error"
    settings = translated("default_settings: {max_steps: 7}\nbehaviors: {A: {max_steps: 9}}")
    assert settings.run.unlisted_behaviors == "train"
    assert [settings.behavior(name).trainer.max_steps for name in ("A", "Other")] == [9, 7]


def test_an_override_of_the_trainer_reaches_a_lone_behavior():
    settings = translated("behaviors: {A: {hyperparameters: {beta: 0.1}}}", "trainer.beta=0.2")
    assert settings.behavior("A").trainer.beta == 0.2


@pytest.mark.parametrize(
    ("env", "port"),
    [("{env_path: game, base_port: 5005}", None), ("{env_path: game, base_port: 6000}", 6000), ("{}", None)],
)
def test_the_default_port_is_left_to_the_system(env, port):
    assert translated(f"env_settings: {env}").env.port == port


def test_a_bare_init_path_is_a_file_of_the_run_to_initialize_from():
    text = "checkpoint_settings: {initialize_from: old}\nbehaviors: {A: {init_path: A-5.pt}, B: {}}"
    settings = translated(text)
    assert [settings.behavior(name).trainer.init_path for name in "AB"] == ["results/old/A/A-5.pt", None]
    assert settings.run.init_from == "results/old"


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("behaviors: {A: {threaded: true}, B: {threaded: true}}", "threaded"),
        ("env_settings: {base_port: 6000}", "base_port"),
        ("env_settings: {env_args: [a]}", "env_args"),
        ("checkpoint_settings: {force: true, resume: true}", "--force"),
        ("default_settings: {reward_signals: {extrinsic: {network_settings: {num_layers: 5}}}}", "extrinsic"),
        ("default_settings: {reward_signals: {rnd: {encoding_size: 9, network_settings: {}}}}", "encoding_s"),
    ],
)
def test_a_setting_with_no_effect_gets_one_warning(caplog, text, key):
    translated(text)
    (warning,) = [record.message for record in caplog.records if record.levelno == logging.WARNING]
    assert key in warning and "has no effect" in warning


def test_the_way_back_changes_nothing_by_itself():
    config = load(written(TWO.replace(", encoding_size: 64", "")))
    again, lacking = with_settings(config, as_data(compose(Request(), to_mlrl(config))))
    assert (again.data, lacking) == (config.data, [])


def test_the_way_back_carries_changes_and_names_what_mlagents_lacks():
    config = load(written(TWO))
    overrides = ["behaviors.B.trainer.beta=0.3", "network.num_layers=4", "trainer.max_grad_norm=0.5"]
    changed, lacking = with_settings(config, as_data(compose(Request(overrides), to_mlrl(config))))
    a, b = load(written(changed.as_yaml())).data["behaviors"].values()
    assert (a["hyperparameters"]["beta"], b["hyperparameters"]["beta"]) == (0.005, 0.3)
    assert (a["network_settings"]["num_layers"], a["checkpoint_interval"]) == (4, 1000)
    assert lacking == ["trainer.max_grad_norm"]


def test_the_link_takes_the_odd_values_that_ml_agents_passes_on():
    text = "{env_settings: {restarts_rate_limit_period_s: -1}, engine_settings: {width: 0, height: -1}}"
    env = compose(Request(), to_mlrl(load(written(text)))).env
    assert (env.restarts_rate_limit_period_s, env.width, env.height) == (-1, 0, -1)
