"""Games as users write them: each is played rightly, or refused with the cause."""

import json
import sys
from pathlib import Path
from types import ModuleType

import gymnasium
import numpy as np
import pytest
from gymnasium import wrappers
from gymnasium.envs.registration import EnvSpec
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Text
from gymnasium.wrappers.utils import RunningMeanStd

from mlrl.cli.main import main
from mlrl.core.errors import InputError, MlrlError
from mlrl.envs.gym import GymEnvironment, GymSettings
from mlrl.envs.user_env import UserEnv, UserEnvSettings
from mlrl.utils.imports import TRUSTED_VARIABLE
from tests.support.playing import first_returns, play, random_actor

TINY = [
    "env=gym",
    "env.id=Fares-v0",
    "env.num_envs=1",
    "tracking=none",
    "run.id=run",
    "trainer.max_steps=96",
    "trainer.buffer_size=32",
    "trainer.batch_size=32",
    "trainer.summary_freq=32",
    "network.hidden_units=8",
    "eval.episodes=2",
]


class Fares(gymnasium.Env):
    """Four stops that pay 10, 20, 30 and 40."""

    observation_space = Box(0, 400, (1,))
    action_space = Discrete(4)

    def reset(self, *, seed=None, options=None):
        self.stop = 0
        return self.see(), {}

    def see(self):
        return np.float32([100 * self.stop])

    def step(self, action):
        self.stop += 1
        return self.see(), 10.0 * self.stop, self.stop == 4, False, {}


def changed(**methods):
    return type("Changed", (Fares,), methods)


def returning(*result):
    return changed(step=lambda self, action: result)


@pytest.fixture
def register(monkeypatch):
    def register(make):
        spec = EnvSpec("Fares-v0", make, max_episode_steps=9)
        monkeypatch.setitem(gymnasium.registry, "Fares-v0", spec)
        return GymSettings(id="Fares-v0")

    return register


def frames_of(make, count=6):
    with GymEnvironment(make, "Fares") as env:
        return play(env, random_actor(), count)


def summary():
    return json.loads(Path("outputs/run/summary.json").read_text())


@pytest.mark.parametrize("reward", [(1.0, 2.0), None, "1.5", {"a": 1}, np.ones(2), [], 1j])
def test_a_reward_that_is_not_one_number_is_refused(reward):
    with pytest.raises(InputError, match=r"the reward .+, which is not one number"):
        frames_of(returning([0], reward, False, False, {}))


@pytest.mark.parametrize("flag", [(False, False), "False", {"a": False}])
def test_an_ending_that_is_not_one_flag_is_refused(flag):
    with pytest.raises(InputError, match="the game gave truncated="):
        frames_of(returning([0], 1, False, flag, {}))


@pytest.mark.parametrize(("reward", "flag"), [(np.full((1, 1), 2), np.ones(1, bool)), ([2], 1), (2, [True])])
def test_one_element_arrays_are_their_element(reward, flag):
    steps = frames_of(returning([0], reward, flag, None, None))[1]
    assert (steps.reward.tolist(), steps.terminated.tolist()) == ([2, 0], [True, False])


def old_gym_game():
    return type("Env", (), {"__module__": "gym.core"})()


class Unseeded(Fares):
    def reset(self):
        return self.see()


OLD_GAMES = [
    Unseeded,
    changed(reset=lambda self, **_: np.zeros(2)),
    lambda: wrappers.FlattenObservation(changed(reset=lambda self, **_: np.zeros(1))()),
    returning([0], 1, False, {}),
    changed(action_space=type("Discrete", (), {"__module__": "gym.spaces.discrete"})()),
    old_gym_game,
]


@pytest.mark.parametrize("make", OLD_GAMES)
def test_the_old_gym_api_is_reported_with_a_fix(make, register):
    for settings in (register(make), UserEnvSettings(supplied=UserEnv.of(make))):
        with (
            pytest.raises(InputError, match=r"^the game is .+ old Gym API.+Shimmy"),
            settings.build(0) as env,
        ):
            play(env, random_actor(), 2)


def test_a_game_registered_with_the_old_package_is_named(monkeypatch):
    module = ModuleType("gym.envs.registration")
    module.registry = {"Fares-v0": object()}
    monkeypatch.setitem(sys.modules, module.__name__, module)
    with pytest.raises(InputError, match="Fares-v0 is registered with the gym package"):
        GymSettings(id="Fares-v0").check()


def test_a_bug_in_the_game_keeps_its_traceback():
    def step(self, action):
        _, _ = range(3)

    with pytest.raises(ValueError, match=r"^too many values"):
        frames_of(changed(step=step))


@pytest.mark.parametrize("method", ["__init__", "reset", "step"])
def test_a_game_that_exits_is_an_error(method):
    with pytest.raises(MlrlError, match=r"^the game quit: it called sys.exit\(0\)"):
        frames_of(changed(**{method: lambda *_, **__: sys.exit(0)}))


def test_a_game_may_exit_as_it_closes():
    assert len(frames_of(changed(close=lambda self: sys.exit()))) == 6


def test_a_module_that_exits_or_registers_nothing_is_named(tmp_path, monkeypatch):
    (tmp_path / "a_script.py").write_text("raise SystemExit")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv(TRUSTED_VARIABLE, "a_script")
    with pytest.raises(MlrlError, match="'a_script' quit as it was imported"):
        GymSettings(id="a_script:Qqq-v0").check()
    with pytest.raises(InputError, match=r"no such game\. The module 'json' must call gymnasium\.register"):
        GymSettings(id="json:Qqq").check()


@pytest.mark.parametrize("quitter", ["training", "evaluation"])
def test_a_run_whose_game_quits_is_saved_and_fails(quitter, register, capsys):
    games = []

    def step(self, action):
        if self not in games:
            games.append(self)
        self.steps = getattr(self, "steps", 0) + 1
        if self.steps == 50 if quitter == "training" else self is not games[0]:
            sys.exit(0)
        return Fares.step(self, action)

    register(changed(step=step))
    assert main([*TINY, "eval.interval=40"]) == 1
    assert "the game quit" in capsys.readouterr().err
    assert summary()["status"] == "failed"
    assert Path("outputs/run/Fares-v0.onnx").exists()


@pytest.mark.parametrize("opens_in", ["__init__", "reset"])
def test_a_game_that_exists_only_once_trains_without_an_evaluation_copy(opens_in, register, capsys):
    owners = set()

    def open_port(self, **_):
        if owners - {self}:
            raise OSError("COM3 is busy")
        owners.add(self)
        return Fares.reset(self) if opens_in == "reset" else None

    register(changed(**{opens_in: open_port}, close=lambda self: owners.discard(self)))
    assert main([*TINY, "run.id=refused"]) == 2
    error = capsys.readouterr().err
    assert "COM3 is busy" in error and "env.eval_player=false" in error
    assert main([*TINY, "env.eval_player=false"]) == 0
    assert summary()["behaviors"]["Fares-v0"]["score"] == 100


class Legal(Fares):
    """Only the action that has the stop's number is allowed."""

    def legal(self):
        return np.arange(4) == self.stop

    def step(self, action):
        assert action == self.stop
        return super().step(action)


class LegalByMethod(Legal):
    def action_masks(self):
        assert self.stop < 4, "a game that is over has no moves"
        return self.legal().tolist()


class Masker(gymnasium.Wrapper):
    def action_masks(self):
        return self.unwrapped.legal()


class LegalInObservation(Legal):
    observation_space = Dict(place=Fares.observation_space, action_mask=MultiBinary(4))

    def see(self):
        return {"place": super().see(), "action_mask": self.legal()}


@pytest.mark.parametrize(
    "make",
    [
        LegalByMethod,
        lambda: wrappers.FlattenObservation(LegalByMethod()),
        lambda: wrappers.RecordEpisodeStatistics(Masker(Legal())),
        lambda: wrappers.FlattenObservation(LegalInObservation()),
        type("LegalByProperty", (Legal,), {"action_masks": property(Legal.legal)}),
    ],
)
def test_masks_are_obeyed_wherever_they_are(make, register):
    with register(make).build(0) as env:
        decisions = [steps[~steps.ending] for steps in play(env, random_actor(), 9)]
    assert [steps.action_mask[0].tolist() for steps in decisions] == np.eye(4)[np.arange(9) % 4].tolist()


def test_text_is_left_out_with_one_warning(caplog):
    space = Dict(order=Text(9), seats=MultiDiscrete([2]))
    game = changed(observation_space=space, see=lambda self: {"order": "go", "seats": [1]})
    with GymEnvironment(game, "Orders") as env, GymEnvironment(game, "Orders"):
        assert [obs.tolist() for obs in play(env, random_actor(), 1)[0].obs] == [[[0, 1]]]
    assert caplog.messages == ["Orders: the observation 'order' is text, so the policy trains without it."]


class ByLargest(gymnasium.RewardWrapper):
    largest = 0

    def reward(self, reward):
        self.largest = max(self.largest, abs(reward))
        return reward / self.largest


class Centred(gymnasium.Wrapper):
    def __init__(self, env):
        super().__init__(env)
        self.mean = 0

    def step(self, action):
        observation, reward, *rest = self.env.step(action)
        self.mean += 0.1 * (reward - self.mean)
        return observation, reward - self.mean, *rest


class Shaped(gymnasium.RewardWrapper):
    def reward(self, reward):
        return reward + self.unwrapped.stop


@pytest.mark.parametrize(
    ("wrap", "expected"),
    [
        (wrappers.NormalizeReward, 100),
        (lambda game: wrappers.ClipReward(wrappers.NormalizeReward(game), -10, 10), 100),
        (lambda game: wrappers.MaxAndSkipObservation(wrappers.NormalizeReward(game), 2), 100),
        (ByLargest, 100),
        (Centred, 100),
        (Shaped, 110),
        (lambda game: wrappers.NormalizeReward(Shaped(game)), 110),
        (lambda game: wrappers.TransformReward(game, lambda reward: reward / 2), 50),
    ],
)
def test_rewards_are_read_before_running_statistics_change_them(wrap, expected):
    with GymEnvironment(lambda: wrap(Fares()), "Fares", copies=2) as env:
        assert first_returns(env, random_actor()).tolist() == [expected] * 2


@pytest.mark.parametrize(
    ("wrap", "learned_from"),
    [
        (wrappers.NormalizeReward, 100),
        (lambda game: wrappers.ClipReward(game, -1, 1), 4),
        (lambda game: wrappers.TransformReward(wrappers.RecordEpisodeStatistics(game), np.sign), 4),
    ],
)
def test_a_run_with_changed_rewards_is_scored_by_the_games_own_return(wrap, learned_from, register, capsys):
    register(lambda: wrap(Fares()))
    assert main(TINY) == 0
    lines = map(json.loads, Path("outputs/run/metrics.jsonl").read_text().splitlines())
    assert {line["metrics"].get("Environment/Cumulative Reward") for line in lines} - {None} == {learned_from}
    assert summary()["behaviors"]["Fares-v0"]["score"] == 100
    assert main(["eval", "run"]) == 0 and "Fares-v0: 100 " in capsys.readouterr().out


def test_every_copy_sees_the_same_despite_normalize_observation(caplog):
    def make():
        game = wrappers.NormalizeObservation(Fares())
        return wrappers.TransformObservation(game, lambda seen: seen.clip(-10, 10), None)

    assert [steps.obs[0].item() for steps in frames_of(make, 4)] == pytest.approx([0, 100, 200, 300])
    assert "network.normalize=true" in caplog.text


def test_a_users_own_observation_normalizer_is_refused():
    class Whiten(gymnasium.ObservationWrapper):
        def __init__(self):
            super().__init__(Fares())
            self.statistics = RunningMeanStd(shape=(1,))

    with pytest.raises(InputError, match="Whiten normalizes by running statistics"):
        frames_of(Whiten)
