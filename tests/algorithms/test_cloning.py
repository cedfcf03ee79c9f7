from dataclasses import replace

import numpy as np
import pytest
import torch

from mlrl.algorithms.base import Progress
from mlrl.algorithms.bc import hold_out
from mlrl.algorithms.common.bc_loss import LOSS, AuxiliaryBC
from mlrl.algorithms.settings import BCSettings, CloningSettings, PPOSettings
from mlrl.core.events import HELD_OUT_LOSS
from mlrl.core.steps import Actions
from mlrl.demos import load_experience
from mlrl.networks.body import NetworkSettings
from mlrl.networks.compute import Compute, seeded_weights
from mlrl.networks.policy import PolicyActor
from mlrl.rewards.base import Setup
from mlrl.rewards.settings import ExtrinsicSettings
from tests.support.demos import demo_bytes, random_rows
from tests.support.models import agent

SPEC = agent(2, continuous=1, branches=[2])
NETWORK = NetworkSettings(hidden_units=32)


@pytest.fixture
def recorded(tmp_path):
    """A `Setup` whose demonstrator plays by a rule on the observations [N, 2]."""

    def record(rule, count=400, episode=5):
        steps, _ = random_rows(SPEC, count, episode=episode)
        steps.action_mask[:] = True
        obs = steps.obs[0] * 2 - 1
        path = tmp_path / "rule.demo"
        path.write_bytes(demo_bytes(SPEC, replace(steps, obs=(obs,)), rule(obs)))
        chosen = CloningSettings(demo_path=str(path))
        return Setup(SPEC, Compute(), 0, lambda _: load_experience(path, SPEC), chosen)

    return record


def demonstrator(obs):
    return Actions(0.8 * obs[:, :1], (obs[:, 1:] > 0).astype(np.int64))


def clone(setup, network=NETWORK, steps=20_000, **keys):
    with seeded_weights(0):
        algorithm = BCSettings(batch_size=64, learning_rate=0.01, **keys).build(setup, network, {})
    return algorithm, algorithm.learn(Progress(steps, steps))


def beside_ppo(setup, **keys):
    trainer = PPOSettings(batch_size=32, num_epoch=2, learning_rate=0.01)
    with seeded_weights(0):
        ppo = trainer.build(setup, NETWORK, {"extrinsic": ExtrinsicSettings().build(setup)})
    return ppo, AuxiliaryBC(replace(setup.cloning, **keys), setup, ppo, trainer, NETWORK)


def act(policy, obs, rng=None):
    actor = PolicyActor(policy, Compute(), rng)
    return actor.act([np.float32(obs)], np.ones((len(obs), 2), bool), np.zeros((len(obs), 0))).actions


def assert_copies(policy):
    actions = act(policy, [[0.5, 0.5], [-0.5, -0.5]])
    assert actions.continuous[:, 0] == pytest.approx([0.4, -0.4], abs=0.08)
    assert actions.discrete[:, 0].tolist() == [1, 0]


def test_bc_copies_hybrid_actions_in_the_environments_scale_and_lowers_its_variance(recorded):
    algorithm, metrics = clone(recorded(demonstrator))
    assert_copies(algorithm.policy)
    assert act(algorithm.policy, np.zeros((200, 2)), np.random.default_rng(0)).continuous.std() < 0.15
    assert metrics[HELD_OUT_LOSS] < 0.1


def test_cloning_teaches_another_algorithms_policy_and_leaves_its_critic(recorded):
    ppo, cloning = beside_ppo(recorded(demonstrator), steps=12)
    critic = ppo.critic.heads.weight.clone()
    for step in range(12):
        cloning.learn(Progress(step, 100))
    assert_copies(ppo.policy)
    assert torch.equal(critic, ppo.critic.heads.weight)


def test_an_action_stuck_beyond_the_clamp_comes_back(recorded):
    ppo, cloning = beside_ppo(recorded(demonstrator), steps=20)
    ppo.policy.mean.bias.data.fill_(12)
    for step in range(20):
        cloning.learn(Progress(step, 100))
    assert_copies(ppo.policy)


@pytest.mark.parametrize(
    ("keys", "gradient_steps"),
    [
        ({}, 20),
        ({"batch_size": 160, "num_epoch": 3}, 6),
        ({"samples_per_update": 100}, 6),
        ({"samples_per_update": 1}, 2),
        ({"steps": 50}, 0),
        ({"strength": 0}, 0),
    ],
)
def test_how_much_one_update_learns(recorded, keys, gradient_steps):
    _, cloning = beside_ppo(recorded(demonstrator), **keys)
    assert (LOSS in cloning.learn(Progress(50, 100))) == (gradient_steps > 0)
    assert cloning.optimizer.steps[0] == gradient_steps


def test_the_learning_rate_is_a_falling_share_of_the_trainers(recorded):
    ppo, cloning = beside_ppo(
        recorded(demonstrator), strength=0.5, steps=100, samples_per_update=1, num_epoch=1
    )
    cloning.learn(Progress(75, 1000))
    # Adam's first step moves each weight by the learning rate.
    assert ppo.policy.log_std.abs().item() == pytest.approx(0.01 * 0.5 * 0.25, rel=1e-3)


def test_the_held_out_loss_shows_that_noise_was_only_memorised(recorded):
    def random_actions(obs):
        return Actions(0 * obs[:, :1], np.random.default_rng(0).integers(2, size=(len(obs), 1)))

    algorithm, _ = clone(recorded(random_actions, count=40), held_out=0.4)
    metrics = algorithm.learn(Progress(20_064, 20_064))
    assert metrics[LOSS] < 0.5 < np.log(2) < metrics[HELD_OUT_LOSS]


def test_what_is_held_out_comes_in_evenly_spread_blocks():
    held = hold_out(1000, 0.1)
    assert held.sum() == 100
    assert held.reshape(10, 100).any(axis=1).all()
    assert np.count_nonzero(np.diff(held)) == 20
    assert not hold_out(1, 0.5).any()
    assert not hold_out(1000, 0).any()


def test_memory_carries_a_cue_from_one_window_into_the_next(recorded):
    def first_sight(obs):
        cue = np.repeat(obs[::7, :1] > 0, 7, axis=0)
        obs[np.arange(len(obs)) % 7 > 0] = 0
        return Actions(0 * obs[:, :1], cue.astype(np.int64))

    setup = recorded(first_sight, count=700, episode=7)
    network = replace(NETWORK, memory={"sequence_length": 4, "memory_size": 16})
    algorithm, _ = clone(setup, network, steps=64)
    for step in range(1000, 13_000, 1000):
        metrics = algorithm.learn(Progress(step, 12_000))
    assert metrics[HELD_OUT_LOSS] < 0.15
    assert clone(setup, steps=12_000)[1][HELD_OUT_LOSS] > 0.5
