import json
import re

import pytest
import yaml

from mlrl.core.errors import InputError
from mlrl.mlagents.config import load
from tests.support.mlagents import behavior, resolved, written


@pytest.mark.slow
def test_every_real_config_resolves_as_in_ml_agents(unity_files):
    expected = json.loads((unity_files / "configs/expected.json").read_bytes())
    accepted = {name: facts for name, facts in expected.items() if facts["accepted"]}
    assert len(accepted) > 50
    for name, facts in accepted.items():
        config = load(unity_files / "configs" / name)
        found = {
            name: {
                "trainer_type": own["trainer_type"],
                "max_steps": own["max_steps"],
                "batch_size": own["hyperparameters"]["batch_size"],
                "learning_rate": own["hyperparameters"]["learning_rate"],
                "reward_signals": list(own["reward_signals"]),
            }
            for name, own in config.data["behaviors"].items()
        }
        for own, wanted in zip(found.values(), facts["behaviors"].values(), strict=True):
            assert own == {key: wanted[key] for key in own}, name
        assert list(found) == list(facts["behaviors"]), name
        parameters = config.data["environment_parameters"] or {}
        assert {key: len(value["curriculum"]) for key, value in parameters.items()} == facts.get(
            "lessons", {}
        )
        assert resolved(config.as_yaml()) == config.data, name


def test_a_dump_by_ml_agents_has_the_same_keys_and_values(unity_files):
    path = unity_files / "runs/asteroids_1.1.0/configuration.yaml"
    assert load(path).data == yaml.safe_load(path.read_bytes())


def test_numbers_that_yaml_leaves_as_text():
    own = behavior(
        "{max_steps: 5.0e5, hyperparameters: {learning_rate: 3e-4, buffer_size: 1e4, num_epoch: 2.7}}"
    )
    assert own["max_steps"] == 500_000
    assert [own["hyperparameters"][key] for key in ("learning_rate", "buffer_size", "num_epoch")] == [
        3e-4,
        10_000,
        2,
    ]


def test_values_that_follow_another_unless_given():
    rates = behavior("{hyperparameters: {learning_rate_schedule: constant, beta_schedule: linear}}")
    assert rates["hyperparameters"]["epsilon_schedule"] == "constant"
    assert rates["hyperparameters"]["beta_schedule"] == "linear"
    sac = behavior("{trainer_type: sac, hyperparameters: {steps_per_update: 7}}")
    assert sac["hyperparameters"]["reward_signal_steps_per_update"] == 7
    assert behavior("{self_play: {save_steps: 10}}")["self_play"]["team_change"] == 50
    assert behavior("{even_checkpoints: true, max_steps: 1000}")["checkpoint_interval"] == 200


def test_encoding_size_sets_hidden_units_unless_there_is_a_network():
    signals = behavior(
        "{reward_signals: {curiosity: {encoding_size: 16}, rnd: {encoding_size: 16, network_settings: {}}}}"
    )["reward_signals"]
    assert {name: own["network_settings"]["hidden_units"] for name, own in signals.items()} == {
        "curiosity": 16,
        "rnd": 128,
    }


def test_default_settings_are_expanded_before_a_behavior_goes_over_them():
    own = resolved("""
default_settings: {max_steps: 7, self_play: {}}
behaviors:
  A: {hyperparameters: {learning_rate_schedule: constant}, reward_signals: {curiosity: {}}, self_play: null}
""")["behaviors"]["A"]
    assert (own["max_steps"], own["self_play"]) == (7, None)
    assert own["hyperparameters"]["beta_schedule"] == "linear"
    assert list(own["reward_signals"]) == ["extrinsic", "curiosity"]


def test_a_behavior_may_use_another_trainer_than_the_defaults():
    own = resolved("""
default_settings: {hyperparameters: {beta: 0.1, batch_size: 32}}
behaviors: {A: {trainer_type: sac}}
""")["behaviors"]["A"]["hyperparameters"]
    assert (own["batch_size"], own["buffer_size"], "beta" in own) == (32, 50_000, False)


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("{network_settings: {hiden_units: 3}}", "network_settings.hiden_units .* 'hidden_units'"),
        ("{network_settings: {memory: {size: 2, memory_sise: 2}}}", "memory.memory_sise .* 'memory_size'"),
        ("{self_play: {windows: 3}}", "self_play.windows .* 'window'"),
        ("{behavioral_cloning: {demo_path: a, step: 3}}", "cloning.step .* 'steps'"),
        ("{framework: pytorch}", "framework has no effect"),
    ],
)
def test_keys_that_ml_agents_skips_get_a_warning(text, warning, caplog):
    behavior(text)
    assert re.search(warning, caplog.text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("behaviours: {A: {max_steps: 1}}", "behaviours: unknown key. Did you mean 'behaviors'"),
        ("Behavior: {A: {}}\ndefault: {max_steps: 1}", "Did you mean 'behaviors'"),
        ("A: {trainer_type: ppo}", "below a `behaviors:` line"),
        ("behaviors: {A: {max_step: 1}}", "behaviors.A.max_step: unknown key. Did you mean 'max_steps'"),
        ("behaviors: {A: {max_steps: lots}}", "behaviors.A.max_steps: 'lots' is not a whole number"),
        ("behaviors: {A: {max_steps: .inf}}", "'inf' is not a whole number"),
        ("behaviors: {A: 3}", "behaviors.A=3: should be a section"),
        ("behaviors: {A: {trainer_type: pop}}", "no trainer 'pop'"),
        ("behaviors: {A: {hyperparameters: {tau: 1}}}", "hyperparameters.tau: unknown key"),
        ("behaviors: {A: {hyperparameters: {batch_size: -1}}}", "batch_size=-1: should be greater than 0"),
        ("behaviors: {A: {reward_signals: {curiousity: {}}}}", "Did you mean 'curiosity'"),
        ("behaviors: {A: {reward_signals: {gail: {}}}}", "gail.demo_path: a value is required"),
        ("behaviors: {A: {network_settings: {memory: {memory_size: 3}}}}", "3 should be even"),
        ("behaviors: {A: {network_settings: {memory: {sequence_length: 2000}}}}", "at most batch_size"),
        ("env_settings: {num_envs: 2}", "2 players need a build"),
        ("engine_settings: {timescale: 2}", "Did you mean 'time_scale'"),
        ("environment_parameters: {a: {curriculum: []}}", "one or more lessons"),
        ("environment_parameters: {a: {sampler_type: uniform}}", "sampler_parameters: a value is required"),
        (
            "environment_parameters: {a: {curriculum: [{name: a, value: 1}, {name: b, value: 2}]}}",
            "needs comp",
        ),
    ],
)
def test_a_mistake_names_the_file_and_key(text, message):
    with pytest.raises(InputError, match=f"^config.yaml: .*{message}"):
        resolved(text)


def test_criteria_on_the_last_lesson_and_a_misspelt_behavior_get_warnings(caplog):
    lesson = {"name": "a", "value": 1, "completion_criteria": {"behavior": "Spi", "treshold": 1}}
    path = written({"behaviors": {"Spy": {}}, "environment_parameters": {"p": {"curriculum": [lesson] * 2}}})
    assert load(path).data["environment_parameters"]["p"]["curriculum"][1]["completion_criteria"] is None
    for warning in ("the last lesson never ends", "Did you mean 'Spy'", "Did you mean 'threshold'"):
        assert warning in caplog.text
