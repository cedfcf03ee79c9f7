import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec

from mlrl.core.errors import InputError
from mlrl.core.samplers import Constant
from mlrl.envs.gym import GymEnvironment, GymSettings
from mlrl.utils.imports import TRUSTED_VARIABLE, trust_command_line
from tests.support.playing import assert_same, constant_actor, play, random_actor

FIRST = constant_actor(discrete=[0])


class Counter(gymnasium.Env):
    """Counts to `length` in one array that it keeps reusing."""

    observation_space = gymnasium.spaces.Box(0, 9, (1,))
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, length=2):
        self.length, self.count = length, np.zeros(1, np.float32)

    def reset(self, *, seed=None, options=None):
        self.count[:] = 0
        return self.count, {"action_mask": np.array([1, 0])}

    def step(self, action):
        self.count += 1
        return self.count, 1.0, self.count[0] >= self.length, self.count[0] >= 3, {}


def test_an_ending_holds_the_true_final_observation():
    lengths = iter([9, 2, 3])
    frames = play(GymEnvironment(lambda: Counter(next(lengths)), "Counter", copies=3), FIRST, 4)
    assert frames[2].agent.tolist() == [1, 0, 1, 2]
    assert frames[2].obs[0].ravel().tolist() == [2, 2, 0, 2]
    assert frames[2].reward.tolist() == [1, 1, 0, 1]
    assert frames[2].action_mask[:, 1].tolist() == [True, True, False, True]
    assert frames[3].agent[frames[3].truncated].tolist() == [0]
    assert frames[3].agent[frames[3].terminated].tolist() == [2]


def test_parameters_set_attributes_as_episodes_begin():
    env = GymEnvironment(Counter, "Counter")
    play(env, FIRST, 1)
    env.set_parameters({"length": Constant(value=1)})
    assert [steps.ending.any() for steps in play(env, FIRST, 4)] == [False, True, True, True]
    assert type(env.games[0].length) is int
    with pytest.raises(InputError, match=r"'lenght' is no attribute of Counter\. Did you mean 'length'"):
        env.set_parameters({"lenght": Constant()})


def test_a_seed_decides_everything_and_copies_differ():
    settings = GymSettings(id="CartPole-v1", num_envs=2)
    used = settings.build(1)
    play(used, random_actor(), 5)
    used.reset(seed=2)
    frames = play(used, random_actor(), 80)
    assert_same(frames, play(settings.build(2), random_actor(), 80))
    starts = [tuple(row) for steps in frames for row in steps.obs[0][steps.reward == 0]]
    assert len(set(starts)) == len(starts) > 2


@pytest.mark.parametrize("game", ["Pendulum-v1", "Blackjack-v1", "FrozenLake-v1"])
def test_registered_games_play(game):
    settings = GymSettings(id=game, num_envs=2, kwargs={"max_episode_steps": 3})
    with settings.build(0) as env:
        assert any(steps.ending.any() for steps in play(env, random_actor(), 4))
    assert (list(env.specs), settings.label) == ([game], f"gym/{game}")


def test_drawing(monkeypatch):
    assert GymEnvironment(Counter, "Counter").render() is None
    pytest.importorskip("pygame")
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    with GymSettings(id="CartPole-v1").build(0) as env:
        assert (env.render().shape, env.frames_per_second) == ((400, 600, 3), 50)


@pytest.mark.parametrize(
    ("game", "message"),
    [
        ("cartpol-v1", "Did you mean 'CartPole-v1'"),
        ("qqq", "Write module:Id"),
        ("Needy-v0", "No module named 'not_installed'"),
    ],
)
def test_check_names_the_fault(game, message, monkeypatch):
    monkeypatch.setitem(gymnasium.registry, "Needy-v0", EnvSpec("Needy-v0", "not_installed:Game"))
    with pytest.raises(InputError, match=message):
        GymSettings(id=game).check()


def test_a_bad_argument_is_named():
    with pytest.raises(InputError, match=r"env\.kwargs.*gravty"):
        GymSettings(id="Pendulum-v1", kwargs={"gravty": 1}).build(0)


class TestModuleInAnId:
    ID = "my_games:Mine-v0"

    @pytest.fixture(autouse=True)
    def _module(self, tmp_path, monkeypatch):
        entry = "gymnasium.envs.classic_control:CartPoleEnv"
        (tmp_path / "my_games.py").write_text(f"import gymnasium\ngymnasium.register('Mine-v0', '{entry}')")
        monkeypatch.syspath_prepend(tmp_path)
        monkeypatch.setenv(TRUSTED_VARIABLE, "")
        trust_command_line([])
        yield
        sys.modules.pop("my_games", None)
        gymnasium.registry.pop("Mine-v0", None)

    def test_a_file_cannot_import_it(self):
        with pytest.raises(InputError, match=f"{TRUSTED_VARIABLE}=my_games"):
            GymSettings(id=self.ID).build(0)
        assert "my_games" not in sys.modules

    def test_the_command_line_can_and_workers_inherit_that(self):
        trust_command_line(["env=gym", f"env.id=CartPole-v1,{self.ID}"])
        GymSettings(id=self.ID).check()
        trust_command_line([])
        del sys.modules["my_games"], gymnasium.registry["Mine-v0"]
        assert list(GymSettings(id=self.ID).build(0).specs) == [self.ID]

    def test_a_missing_one_is_named(self, monkeypatch):
        monkeypatch.setenv(TRUSTED_VARIABLE, "my_games,my_gmaes")
        with pytest.raises(InputError, match="cannot import 'my_gmaes'"):
            GymSettings(id="my_gmaes:Mine-v0").check()
