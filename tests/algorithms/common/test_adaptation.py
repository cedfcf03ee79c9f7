import math

import gymnasium
import numpy as np
import pytest

import mlrl
from mlrl.algorithms.common import adaptation
from mlrl.algorithms.common.adaptation import (
    Adaptation,
    minibatch_size,
    randomness,
    reward_spacing,
    rollout_size,
)
from mlrl.core.errors import InputError
from mlrl.runs.folder import RunFolder
from mlrl.training.checkpoints.saved_run import SavedRun
from mlrl.training.run import train
from tests.support.runs import curve, interrupt_at, resume, same_weights, settings_of

RECIPE = ("tuned=general", "tracking=none", "eval.interval=0", "eval.episodes=2", "eval.max_steps=20")
VALUE_LOSSES = ("Losses/Value Loss", "Losses/Q1 Loss")
SHORT = ("trainer.max_steps=3000", "trainer.summary_freq=500")


def recipe_run(run_id, *overrides, listeners=()):
    return RunFolder(train(settings_of(*RECIPE, *SHORT, f"run.id={run_id}", *overrides), listeners).folder)


def logged(folder, metric):
    return [line.metrics[metric] for line in folder.metrics() if metric in line.metrics]


class Corridor(gymnasium.Env):
    """Episodes of a fixed length, with a noisy reward on every step, or a fixed one and 1 at the end."""

    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (2,))
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, length, dense=0, wage=0, terminates=False):
        self.length, self.dense, self.wage, self.terminates = length, dense, wage, terminates

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return np.zeros(2, np.float32), {}

    def step(self, action):
        self.time += 1
        over = self.time == self.length
        reward = self.dense * self.np_random.random() if self.dense else self.wage + over
        return np.float32([self.time, action]), reward, over and self.terminates, over, {}


def test_rollouts_grow_with_the_agents_and_the_run_and_fit_in_memory():
    first = rollout_size(0, 12, 100)
    assert rollout_size(0, 1, 100) < first == rollout_size(adaptation.GROWTH_STEPS, 12, 100)
    assert rollout_size(0, 48, 100) == rollout_size(4 * adaptation.GROWTH_STEPS, 12, 100) == 2 * first
    assert rollout_size(0, 12, 100, images=True) == 4 * first
    assert rollout_size(0, 500, 100) >= 5 * 500
    assert rollout_size(10**9, 500, 1 << 20) == 256


def test_more_agents_bring_more_minibatches_of_the_same_size():
    first = rollout_size(0, 12, 100)
    assert minibatch_size(first, 0) == minibatch_size(4 * first, 0)
    assert minibatch_size(2, 0) == 1


def test_reward_spacing_counts_the_steps_between_rewards_that_stand_out():
    sparse = np.tile([-0.01] * 49 + [1.0], 10)
    assert reward_spacing(sparse) == pytest.approx(50) == reward_spacing(1000 * sparse)
    assert reward_spacing(np.tile([0.0, 1.0], 10)) == 1
    assert reward_spacing(np.ones(10)) == math.inf


def test_the_learning_rate_moves_against_the_divergence_within_limits():
    state = Adaptation()
    state.follow_kl(kl=0.04, target=0.02, randomness=1)
    assert state.learning_rate == pytest.approx(adaptation.FIRST_RATE / math.sqrt(2))
    slowest = adaptation.MAX_RATE * adaptation.MIN_RANDOMNESS
    for kl, random, limit in ((0, 1, adaptation.MAX_RATE), (0, 0, slowest), (9, 1, adaptation.MIN_RATE)):
        for _ in range(30):
            state.follow_kl(kl, target=0.02, randomness=random)
        assert state.learning_rate == limit


def test_randomness_counts_continuous_actions_in_full_and_branches_by_their_samples():
    log_prob = np.log([[7.0, 0.5, 1.0, 0.9], [0.1, 0.5, 1.0, 0.9]])
    assert randomness(log_prob, continuous=1) == pytest.approx((1 + 1 + 0 + 0.2) / 4)


@pytest.mark.slow
def test_the_discount_sees_as_far_as_the_game_needs():
    def horizon(**game):
        with mlrl.Trainer(
            *RECIPE, *SHORT, "env.num_envs=2", "trainer.num_epoch=1", env=lambda: Corridor(**game)
        ) as trainer:
            trainer.train()
            return 1 / (1 - logged(RunFolder(trainer.folder), "Policy/Extrinsic Gamma")[-1])

    assert horizon(length=150, dense=1) == pytest.approx(adaptation.MIN_HORIZON)
    assert 100 < horizon(length=150) < 200
    survival = horizon(length=150, wage=0.1, terminates=True)
    assert adaptation.MIN_HORIZON < survival <= adaptation.SURVIVAL_HORIZON
    assert horizon(length=150, dense=1, terminates=True) > survival


@pytest.mark.parametrize(("wage", "uneventful"), [(0.1, True), (-0.1, False)])
def test_a_survival_game_without_failures_neither_raises_the_rate_nor_moves_the_statistics(wage, uneventful):
    with mlrl.Trainer(
        *RECIPE, *SHORT, "trainer.num_epoch=1", env=lambda: Corridor(10**6, wage=wage)
    ) as trainer:
        trainer.train()
        folder = RunFolder(trainer.folder)
    slow = pytest.approx(adaptation.UNEVENTFUL_RATE * adaptation.FIRST_RATE)
    assert all(rate == slow for rate in logged(folder, "Policy/Learning Rate")) == uneventful
    saved = SavedRun.open(folder.path)
    assert (saved.weights(saved.behaviors[0])["policy.body.encoders.0.count"] == 1) == uneventful


@pytest.mark.slow
def test_the_discount_stays_short_where_agents_fail_only_at_the_start():
    class HardStart(Corridor):
        def step(self, action):
            obs, reward, _, over, info = super().step(action)
            return obs, reward, self.time == 5 and self.np_random.random() < 0.7, over, info

    with mlrl.Trainer(*RECIPE, *SHORT, "env.num_envs=2", env=lambda: HardStart(10**6, wage=0.1)) as trainer:
        trainer.train()
        gamma = logged(RunFolder(trainer.folder), "Policy/Extrinsic Gamma")[-1]
    assert 1 / (1 - gamma) == pytest.approx(adaptation.MIN_HORIZON)


@pytest.mark.slow
@pytest.mark.parametrize("trainer", ["ppo", "sac", "dqn", "c51"])
def test_the_units_of_rewards_and_observations_do_not_change_the_critics_task(trainer):
    def value_loss(scale):
        def game():
            env = gymnasium.wrappers.TransformReward(Corridor(10, dense=1), lambda reward: reward * scale)
            return gymnasium.wrappers.TransformObservation(env, lambda obs: obs / np.float32(scale), None)

        steps = ("trainer.max_steps=1100", *["trainer.steps_per_update=20"] * (trainer != "ppo"))
        with mlrl.Trainer(f"trainer={trainer}", *RECIPE[1:], *steps, "env.num_envs=1", env=game) as run:
            run.train()
        lines = [line.metrics for line in RunFolder(run.folder).metrics()]
        return next(value for each in lines for name, value in each.items() if name in VALUE_LOSSES)

    assert value_loss(1024) == pytest.approx(value_loss(1 / 1024), rel=0.5)


def test_c51_scales_rewards_to_the_support_that_it_was_given():
    words = ("trainer=c51", *RECIPE[1:], "trainer.max_steps=1100", "trainer.v_min=0", "trainer.v_max=2")
    with mlrl.Trainer(*words, env=lambda: Corridor(1000, wage=5)) as run:
        run.train()
    largest_return = 5 / (1 - 0.99)
    assert logged(RunFolder(run.folder), "Policy/Reward Scale")[-1] == pytest.approx(
        2 / largest_return, rel=0.1
    )


@pytest.mark.slow
@pytest.mark.parametrize("game", [("env=3dball",), ("env=dungeon", "trainer=poca", "trainer.num_epoch=1")])
def test_what_adapts_resumes_exactly(game):
    whole = recipe_run("whole", *game)
    recipe_run("parts", *game, listeners=[interrupt_at(2000)])
    parts = resume("parts")
    assert same_weights(whole, parts) and curve(whole) == curve(parts)
    assert len(set(logged(whole, "Policy/Learning Rate"))) > 1
    for name in ("Approx KL", "Clip Fraction", "Explained Variance", "Gradient Norm"):
        assert any(logged(whole, f"Policy/{name}"))


@pytest.mark.slow
def test_typed_values_are_obeyed_also_on_a_resume():
    recipe_run("run")
    typed = {
        "trainer.learning_rate": ("Learning Rate", 1e-4),
        "trainer.buffer_size": ("Buffer Size", 300),
        "trainer.batch_size": ("Batch Size", 100),
        "trainer.lambd": ("Extrinsic Lambda", 0.5),
        "reward_signal.extrinsic.gamma": ("Extrinsic Gamma", 0.7),
    }
    words = [f"{key}={value}" for key, (_, value) in typed.items()]
    folder = resume("run", "trainer.max_steps=4500", "trainer.learning_rate_schedule=constant", *words)
    for metric, value in typed.values():
        assert logged(folder, f"Policy/{metric}")[-1] == pytest.approx(value)


def test_a_value_that_is_neither_auto_nor_valid_is_named():
    with pytest.raises(InputError, match=r"trainer\.batch_size.*greater than 0"):
        settings_of("trainer.batch_size=0")
