import math

import gymnasium
import numpy as np
import pytest
import torch

from mlrl.algorithms.base import Progress
from mlrl.algorithms.ppo import policy_loss, value_loss
from tests.support.runs import small_run

LEARN = ("trainer.learning_rate=1e-2", "trainer.num_epoch=3", "eval.interval=0", "eval.episodes=50")


def test_policy_loss_clips_each_part_of_the_action_on_its_own():
    log_prob = torch.tensor([[1.5, 0.5], [1.5, 0.5]]).log()
    loss = policy_loss(log_prob, torch.zeros(2, 2), torch.tensor([[2.0], [-2.0]]), 0.2)
    np.testing.assert_allclose(loss, [[-2.4, -1.0], [3.0, 1.6]], rtol=1e-6)


def test_value_loss_takes_the_worse_of_the_clipped_and_the_plain_error():
    value, old, target = torch.tensor([1.0, -1.0]), torch.zeros(2), torch.tensor([2.0, 2.0])
    assert value_loss(value, old, target, 0.5).tolist() == [2.25, 9.0]
    assert value_loss(value, old, target, None).tolist() == [1.0, 9.0]


def test_a_linear_schedule_ends_at_max_steps():
    rates = [Progress(step, 100).scheduled("linear", 0.3, 0.1) for step in (0, 50, 100, 150)]
    assert rates == pytest.approx([0.3, 0.2, 0.1, 0.1])


class Endless(gymnasium.Env):
    """Pays 1 a step for ever, with nothing to tell the time by."""

    observation_space = gymnasium.spaces.Box(0, 1, (1,))
    action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.ones(1, np.float32), {}

    def step(self, action):
        return np.ones(1, np.float32), 1.0, False, False, {}


class Hybrid(gymnasium.Env):
    """One decision: match the cue with the discrete action, and with the sign of the continuous one."""

    observation_space = gymnasium.spaces.Box(-1, 1, (1,))
    action_space = gymnasium.spaces.Dict(
        push=gymnasium.spaces.Box(-1, 1, (1,)), pick=gymnasium.spaces.MultiDiscrete([2, 3])
    )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue = int(self.np_random.integers(2))
        return np.float32([2 * self.cue - 1]), {}

    def step(self, action):
        right = (action["push"][0] > 0) == self.cue and action["pick"].tolist() == [self.cue, 2 * self.cue]
        return np.zeros(1, np.float32), float(right), True, False, {}


@pytest.fixture
def games(monkeypatch):
    for spec in (
        gymnasium.envs.registration.EnvSpec("Endless-v0", Endless, max_episode_steps=2),
        gymnasium.envs.registration.EnvSpec("Hybrid-v0", Hybrid),
    ):
        monkeypatch.setitem(gymnasium.registry, spec.id, spec)


def test_values_see_past_a_time_limit(games):
    """Worth 1 / (1 - 0.75) = 4. Taking the limit for a termination would give at most 1.75."""
    game = ("env=gym", "env.id=Endless-v0", "env.num_envs=16", "reward_signal.extrinsic.gamma=0.75")
    run = small_run(
        "run", *game, *LEARN, "trainer.max_steps=6000", "trainer.clip_value=false", "network.normalize=false"
    )
    assert run.metrics()[-1].metrics["Policy/Extrinsic Value Estimate"] == pytest.approx(4, abs=0.2)


@pytest.mark.parametrize("seed", range(3))
def test_learns_hybrid_actions(games, seed):
    run = small_run(
        "run",
        "env=gym",
        "env.id=Hybrid-v0",
        "env.num_envs=16",
        *LEARN,
        f"seed={seed}",
        "trainer.max_steps=4000",
    )
    assert run.summary().behaviors["Hybrid-v0"].score == 1


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("shared", [False, True])
def test_learns_basic(shared, seed):
    more = (
        "trainer.max_steps=12000",
        "trainer.buffer_size=512",
        "trainer.beta=0.02",
        "network.normalize=false",
    )
    run = small_run(
        "run", "env=basic", "env.agents=32", *LEARN, *more, f"trainer.shared_critic={shared}", f"seed={seed}"
    )
    assert run.summary().behaviors["Basic"].score > 0.9


def test_trains_in_float64():
    run = small_run("run", "precision=float64")
    assert math.isfinite(run.summary().behaviors["3DBall"].score)
