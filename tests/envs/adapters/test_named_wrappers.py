import json
import sys
from pathlib import Path

import pytest
import yaml

from mlrl.cli.main import main
from mlrl.core.errors import InputError
from mlrl.envs.gym import GymSettings
from mlrl.utils.imports import TRUSTED_VARIABLE
from tests.support.playing import first_returns, random_actor

TINY = "env=gym env.id=CartPole-v1 env.num_envs=1 tracking=none trainer.max_steps=64 eval.episodes=2"
MODULE = """
import pathlib, gymnasium
pathlib.Path("imported").touch()

class Bonus(gymnasium.RewardWrapper):
    def __init__(self, env, amount=0):
        super().__init__(env)
        self.amount = amount

    def reward(self, reward):
        return reward + self.amount
"""
THREE_STEPS = {"TimeLimit": {"max_episode_steps": 3}}


def cartpole(*wrappers):
    return GymSettings(id="CartPole-v1", wrappers=wrappers)


@pytest.fixture
def own_module(tmp_path, monkeypatch):
    Path("my_wrappers.py").write_text(MODULE)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv(TRUSTED_VARIABLE, "")
    yield
    sys.modules.pop("my_wrappers", None)


def test_wrappers_apply_in_order_with_their_arguments():
    stack, reshape = {"FrameStackObservation": {"stack_size": 2}}, {"ReshapeObservation": {"shape": [8]}}
    with cartpole(stack, reshape, "gymnasium.wrappers.TimeAwareObservation").build(0) as game:
        assert game.specs["CartPole-v1"].sensors[0].shape == (9,)


def test_normalizing_wrappers_leave_the_score_true(caplog):
    with cartpole(THREE_STEPS, "NormalizeObservation", "NormalizeReward").build(0) as game:
        assert first_returns(game, random_actor(0)) == [3]
    assert caplog.text.count("is bypassed") == 2


@pytest.mark.parametrize("name", ["my_wrappers.Bonus", r"my_wrappers\:Bonus"])
def test_a_module_that_is_typed_is_imported_for_training_and_evaluation(own_module, name):
    wrappers = f"env.wrappers=[{{TimeLimit:{{max_episode_steps:3}}}},{{{name}:{{amount:9}}}}]"
    assert main([*TINY.split(), "run.id=run", wrappers]) == 0
    assert json.loads(Path("outputs/run/summary.json").read_text())["behaviors"]["CartPole-v1"]["score"] == 30


def test_a_file_cannot_import_a_module(own_module, capsys):
    env = {"name": "gym", "id": "CartPole-v1", "wrappers": ["my_wrappers.Bonus"]}
    Path("theirs.yaml").write_text(yaml.safe_dump({"env": env}))
    assert main(["--config-dir", ".", "--config-name", "theirs"]) == 2
    assert f"{TRUSTED_VARIABLE}=my_wrappers" in capsys.readouterr().err and not Path("imported").exists()


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ("FlatenObservation", "Did you mean 'FlattenObservation'"),
        ("json.dumps", "json has no wrapper class 'dumps'"),
        ("TimeLimit", r"TimeLimit\(max_episode_steps\): missing a required argument"),
        ({"name": "TimeLimit", "max_episode_steps": 3}, "each entry is a wrapper's name"),
        ({"TransformReward": {"func": "abs"}}, "takes a function"),
        ("ClipAction", "ClipAction cannot wrap this game: .*Discrete"),
    ],
)
def test_a_bad_entry_is_refused_with_the_cause(entry, cause):
    with pytest.raises(InputError, match=cause):
        cartpole(entry).build(0)


def test_a_stack_s_depth_is_known_for_a_later_warm_start():
    with cartpole({"FrameStackObservation": {"stack_size": 3}}).build(0) as game:
        (sensor,) = game.specs["CartPole-v1"].sensors
    assert (sensor.shape, sensor.frames) == ((12,), 3)
