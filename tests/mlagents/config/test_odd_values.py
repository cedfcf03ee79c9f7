"""Values below a key's range. Each case was run in ML-Agents 1.1.0, which trains with only the first kind."""

import pytest

from mlrl.config.settings import JobSettings
from mlrl.core.errors import InputError
from mlrl.core.settings import as_data, flatten, parse
from mlrl.mlagents.config import load
from mlrl.mlagents.translation import to_mlrl
from tests.support.mlagents import learn, written


def settings_of(line):
    return flatten(as_data(parse(JobSettings, to_mlrl(load(written(f"behaviors: {{A: {{{line}}}}}"))))))


@pytest.mark.parametrize(
    ("line", "key", "value"),
    [
        ("self_play: {swap_steps: 0}", "self_play.swap_steps", 1),
        ("self_play: {swap_steps: -1}", "self_play.swap_steps", 1),
        ("self_play: {save_steps: 0}", "self_play.save_steps", 1),
        ("self_play: {team_change: 0}", "self_play.team_change", 1),
        ("self_play: {play_against_latest_model_ratio: -1}", "self_play.play_against_latest_model_ratio", 0),
        ("self_play: {play_against_latest_model_ratio: 2}", "self_play.play_against_latest_model_ratio", 1),
        ("time_horizon: 0", "trainer.time_horizon", 1),
        ("summary_freq: -1", "trainer.summary_freq", 50_000),
        ("checkpoint_interval: -1", "run.checkpoint_interval", 500_000),
        ("checkpoint_interval: 0, even_checkpoints: true", "run.checkpoint_interval", 100_000),
        ("network_settings: {num_layers: -1}", "network.num_layers", 0),
        ("hyperparameters: {beta: -0.01}", "trainer.beta", -0.01),
        ("hyperparameters: {epsilon: 0}", "trainer.epsilon", 0),
        ("hyperparameters: {buffer_size: 0}", "trainer.buffer_size", 1),
        ("trainer_type: sac, hyperparameters: {buffer_init_steps: -1}", "trainer.buffer_init_steps", 0),
    ],
)
def test_what_ml_agents_trains_with_is_taken(line, key, value):
    assert settings_of(line)[key] == value


@pytest.mark.parametrize(
    "line",
    [
        "self_play: {window: 0}",
        "hyperparameters: {num_epoch: 0}",
        "hyperparameters: {batch_size: 0}",
        "trainer_type: sac, hyperparameters: {steps_per_update: 0}",
        "trainer_type: sac, hyperparameters: {buffer_size: 0}",
    ],
)
def test_what_it_fails_on_or_learns_nothing_with_is_refused(line):
    with pytest.raises(InputError, match="=0: should be greater than 0"):
        settings_of(line)


def test_they_train():
    config = """
    default_settings:
      hyperparameters: {buffer_size: 0, batch_size: 8, num_epoch: 1, beta: -0.01, epsilon: 0}
      network_settings: {hidden_units: 4, num_layers: -1}
      self_play: {swap_steps: 0, save_steps: 0, team_change: 0}
      time_horizon: 0
      max_steps: 200
    """
    assert learn("--set eval.max_steps=5", config=config, game="soccer") == 0
