"""Configs that ML-Agents' manual, its plugins or its own saving produce."""

from pathlib import Path

import pytest

from mlrl.core.errors import InputError
from mlrl.mlagents.config import load
from mlrl.mlagents.learn.launch import plan_launches
from tests.support.mlagents import behavior, learn, resolved, summary

ELO = """
behaviors:
  Soccer:
    hyperparameters: {batch_size: 64, buffer_size: 128, num_epoch: 1}
    network_settings: {hidden_units: 8}
    max_steps: 600
    summary_freq: 200
    self_play: {initial_elo: 900}
environment_parameters:
  ball_touch:
    curriculum:
      - {name: First, value: 1, completion_criteria: {behavior: Soccer, measure: Elo, threshold: 800}}
      - {name: Second, value: 0.5, completion_criteria: {behavior: Soccer, measure: ELO, threshold: 1000}}
      - {name: Third, value: 0}
"""
SAVED = """
behaviors: !!python/object/apply:collections.defaultdict
  args:
  - &kind !!python/name:mlagents.trainers.settings.TrainerSettings ''
  state: {_config_specified: true}
  dictitems:
    A: !!python/object:mlagents.trainers.settings.TrainerSettings
      max_steps: 70
      hyperparameters:
        learning_rate_schedule: &flat !!python/object/apply:mlagents.trainers.settings.ScheduleType [constant]
        beta_schedule: *flat
      reward_signals:
        ? !!python/object/apply:mlagents.trainers.settings.RewardSignalType [rnd]
        : {strength: 0.5}
environment_parameters:
  mass: {sampler_type: multirangeuniform, sampler_parameters: {intervals: [!!python/tuple [1, 2]]}}
"""
PLAIN = """
behaviors:
  A:
    max_steps: 70
    hyperparameters: {learning_rate_schedule: constant}
    reward_signals: {rnd: {strength: 0.5}}
environment_parameters:
  mass: {sampler_type: multirangeuniform, sampler_parameters: {intervals: [[1, 2]]}}
"""


def test_a_lesson_waits_for_the_elo_rating():
    assert learn(config=ELO, game="soccer") == 0
    assert summary()["lessons"] == {"ball_touch": 1}


def test_an_elo_lesson_without_self_play_is_refused_at_once():
    with pytest.raises(InputError, match=r"curriculum\.0\.completion_criteria\.measure: Soccer has no Elo"):
        resolved(ELO.replace("self_play: {initial_elo: 900}", ""))


@pytest.mark.slow
@pytest.mark.parametrize("trainer", ["dqn", "c51", "reinforce"])
def test_each_of_mlrls_trainers_trains_and_saves_a_config_that_loads(trainer):
    own = {"trainer_type": trainer, "hyperparameters": {"learning_rate": 0.02}, "max_steps": 200}
    assert learn(config={"behaviors": {"Basic": own | {"network_settings": {"hidden_units": 8}}}}) == 0
    (launch,) = plan_launches(load(Path("results/ppo/configuration.yaml")), [], 1)
    settings = launch.settings.behavior("Basic").trainer
    assert (settings.name, settings.learning_rate) == (trainer, 0.02)
    assert summary()["behaviors"]["Basic"]["steps"] >= 200


def test_keys_that_only_the_dqn_plugin_has_get_a_warning(caplog):
    own = behavior("{trainer_type: dqn, hyperparameters: {tau: 0.005, steps_per_update: 10}}")
    assert own["hyperparameters"]["steps_per_update"] == 10 and "tau" not in own["hyperparameters"]
    assert "hyperparameters.tau has no effect" in caplog.text
    with pytest.raises(InputError, match=r"hyperparameters\.n_steps: unknown key\. Did you mean 'n_step'"):
        behavior("{trainer_type: dqn, hyperparameters: {n_steps: 2}}")


def test_another_trainer_inherits_only_the_hyperparameters_that_were_written():
    config = "default_settings: {hyperparameters: {batch_size: 8}}\nbehaviors: {A: {trainer_type: dqn}}"
    own = resolved(config)["behaviors"]["A"]["hyperparameters"]
    assert own == behavior("{trainer_type: dqn}")["hyperparameters"] | {"batch_size": 8}


def test_the_a2c_plugin_is_refused_with_the_config_that_replaces_it():
    with pytest.raises(InputError, match="A2C is ppo with num_epoch: 1"):
        behavior("{trainer_type: a2c}")


def test_python_tags_that_mlagents_saved_are_read_as_data():
    assert resolved(SAVED) == resolved(PLAIN)
    empty = "behaviors: !!python/object/apply:mlagents.a.DefaultTrainerDict [!!python/name:mlagents.a.B '']"
    assert resolved(empty)["behaviors"] == {}


def test_another_python_tag_inside_one_of_those_is_refused():
    with pytest.raises(InputError, match=r"the tag !!python/object/apply:os\.getpid is not allowed"):
        resolved(SAVED.replace("max_steps: 70", "max_steps: !!python/object/apply:os.getpid []"))
