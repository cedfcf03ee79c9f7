import gymnasium
import numpy as np
import pytest
import torch

from mlrl.algorithms.base import Progress
from mlrl.algorithms.c51 import project
from mlrl.algorithms.settings import DQNSettings
from mlrl.core.events import EXPLORATION_RATE
from mlrl.networks.heads.q_values import duelling_matrix
from tests.support.toys import tiny

QUICK = {
    "trainer.buffer_init_steps": 64,
    "trainer.steps_per_update": 16,
    "trainer.target_update_interval": 4,
    "env.num_envs": 16,
    "eval.interval": 0,
}


@pytest.mark.parametrize(
    ("reward", "discount", "projected"),
    [
        (0.0, 1.0, [0.2, 0.3, 0.5]),
        # The atoms land on -0.5, 0.5 and 1.5: (1/4, 3/4, 0), (0, 3/4, 1/4) and (0, 1/4, 3/4).
        (0.5, 0.5, [0.05, 0.15 + 0.225 + 0.125, 0.075 + 0.375]),
        # They land on 1, 3 and 5, and the last two count as 2.
        (3.0, 1.0, [0.0, 0.1, 0.9]),
        (-9.0, 0.9, [1.0, 0.0, 0.0]),
        # After an episode's end only the reward counts, on an atom or between two.
        (0.0, 0.0, [0.0, 1.0, 0.0]),
        (2.0, 0.0, [0.0, 0.0, 1.0]),
        (-1.5, 0.0, [0.75, 0.25, 0.0]),
    ],
)
def test_the_projection_of_c51(reward, discount, projected):
    given = [[0.2, 0.3, 0.5]], [reward], [discount], [-2.0, 0.0, 2.0]
    np.testing.assert_allclose(project(*map(torch.tensor, given)), [projected], atol=1e-6)


def test_duelling_centres_each_branch_on_the_value_of_the_state():
    outputs = torch.tensor([10.0, 1, 3, 0, 0, 6])
    np.testing.assert_allclose(duelling_matrix((2, 3)) @ outputs, [9, 11, 8, 8, 14], atol=1e-5)


def test_epsilon_falls_over_its_share_of_the_run():
    settings = DQNSettings(exploration="epsilon", epsilon_end=0.2, epsilon_fraction=0.5)
    rates = [settings.epsilon(Progress(step, 100)) for step in (0, 25, 50, 100)]
    assert rates == pytest.approx([1, 0.6, 0.2, 0.2])


def test_epsilon_greedy_learns_and_reports_how_it_explores():
    chosen = {"trainer.name": "dqn", "trainer.exploration": "epsilon", "trainer.epsilon_end": 0.5}
    with tiny(QUICK | chosen | {"trainer.max_steps": 1500, "trainer.update_interval": 256}) as trainer:
        status = trainer.train()
        assert status.exploration_rate == status.metrics[EXPLORATION_RATE] == 0.5
        assert status.greedy_share == pytest.approx(0.75, abs=0.1)
        assert trainer.test().score == 4


class Steady(gymnasium.Env):
    """Pays 1 a step, with nothing to tell the time by. Every second step is the last that time allows."""

    observation_space = gymnasium.spaces.Box(0, 1, (1,))
    action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return np.ones(1, np.float32), {}

    def step(self, action):
        self.time += 1
        return np.ones(1, np.float32), 1.0, False, self.time == 2, {}


@pytest.mark.parametrize("name", ["dqn_simple", "dqn", "c51"])
def test_values_see_past_a_time_limit(name):
    """Worth 1 / (1 - 0.75) = 4. Taking the limit for a termination would give at most 1.75."""
    chosen = {"trainer.name": name, "trainer.max_steps": 2500, "reward_signal.extrinsic.gamma": 0.75}
    with tiny(QUICK | chosen, env=Steady) as trainer:
        assert trainer.train().metrics["Policy/Value Estimate"] == pytest.approx(4, abs=0.3)
