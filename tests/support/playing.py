"""Playing an environment while checking what it promises about `Steps`."""

import dataclasses

import numpy as np

from mlrl.core.steps import Actions


def random_actor(seed=0):
    rng = np.random.default_rng(seed)

    def act(spec, decisions):
        scores = (1 + rng.random(decisions.action_mask.shape)) * decisions.action_mask
        branches = np.split(scores, np.cumsum(spec.actions.branches), axis=1)[:-1]
        discrete = np.array([branch.argmax(axis=1) for branch in branches], np.int64)
        continuous = rng.uniform(-1, 1, (len(decisions), spec.actions.continuous)).astype(np.float32)
        return Actions(continuous, discrete.T.reshape(len(decisions), len(branches)))

    return act


def constant_actor(continuous=(), discrete=()):
    def act(spec, decisions):
        rows = (len(decisions), 1)
        return Actions(np.tile(np.float32(continuous), rows), np.tile(np.array(discrete, np.int64), rows))

    return act


def step(env, act):
    """One receive and send. Returns the frame's steps by behavior."""
    frame, actions = env.receive(), {}
    for behavior, steps in frame.steps.items():
        _check(env.specs[behavior], steps)
        if not steps.ending.all():
            actions[behavior] = act(env.specs[behavior], steps[~steps.ending])
    env.send(actions)
    return frame.steps


def play(env, act, frames):
    """The steps of each frame of an environment with one behavior."""
    (behavior,) = env.specs
    return [step(env, act)[behavior] for _ in range(frames)]


def first_returns(env, act):
    """The return of each agent's first episode."""
    (behavior,) = env.specs
    returns = np.zeros(len(step(env, act)[behavior]))
    ended = np.zeros(len(returns), bool)
    while not ended.all():
        steps = step(env, act)[behavior]
        np.add.at(returns, steps.agent, steps.reward * ~ended[steps.agent])
        ended[steps.agent[steps.ending]] = True
    return returns


def assert_same(frames, others):
    np.testing.assert_equal(*([dataclasses.asdict(steps) for steps in side] for side in (frames, others)))


def _check(spec, steps):
    count = len(steps)
    assert [(obs.shape, obs.dtype) for obs in steps.obs] == [
        ((count, *sensor.shape), sensor.dtype) for sensor in spec.sensors
    ]
    assert steps.action_mask.shape == (count, spec.actions.choices)
    assert steps.agent.dtype == steps.team.dtype == steps.group.dtype == np.int64
    assert steps.reward.dtype == steps.group_reward.dtype == np.float32
    assert steps.action_mask.dtype == steps.terminated.dtype == steps.truncated.dtype == bool
    assert not (steps.terminated & steps.truncated).any()
    assert steps.ending.tolist() == sorted(steps.ending, reverse=True), "endings come first"
    assert len(set(zip(steps.agent, steps.ending, strict=True))) == count
