import numpy as np
import pytest

from mlrl.envs.builtin.pyramids import BRICKS, PYRAMID, SWITCHES, PyramidsSettings
from tests.support.models import REAL_AGENTS
from tests.support.playing import constant_actor, first_returns, play, random_actor
from tests.support.pyramids import guide

FORWARD = constant_actor(discrete=[1])
EAST, SOUTH = 1, 2


def placed(position, heading):
    """One agent that has just been told to step forward from here."""
    env = PyramidsSettings(agents=1).build(0)
    play(env, FORWARD, 1)
    env.position[0], env.heading[0], env.switch[0] = position, heading, 1
    return env


def test_the_shapes_are_unitys():
    assert PyramidsSettings.task.spec.fits(REAL_AGENTS["Pyramids.onnx"])


def test_the_shortest_path_is_rewarded_and_a_random_policy_is_not():
    env = PyramidsSettings(agents=6).build(0)
    assert first_returns(env, guide(env)) == pytest.approx(1.74, abs=0.05)
    assert first_returns(PyramidsSettings(agents=200).build(0), random_actor()) == pytest.approx(-1)


def test_the_switch_pays_nothing_and_changes_colour():
    env = placed(SWITCHES[1] - [0, 2], EAST)
    before, after = play(env, FORWARD, 2)
    ahead = [steps.obs[1].reshape(7, 8)[3] for steps in (before, after)]
    assert [ray[:7].argmax() for ray in ahead] == [2, 3]
    assert ahead[0][7] == ahead[1][7] < 0.2
    assert (before.obs[3][0, 0], after.obs[3][0, 0]) == (0, 1)
    assert after.reward == pytest.approx(-0.01)


@pytest.mark.parametrize("raised", [False, True])
def test_the_brick_is_there_only_after_the_switch(raised):
    env = placed(BRICKS[0] - [1, 0], SOUTH)
    if raised:
        env.brick[0] = 0
    (steps,) = play(env, FORWARD, 1)
    assert (steps.terminated[0], steps.reward[0]) == (raised, pytest.approx(2 * raised - 0.01))


@pytest.mark.parametrize("raised", [False, True])
def test_the_raised_pyramid_shows_from_the_switchs_room_and_is_in_the_way(raised):
    far, near = (placed(PYRAMID - [rows, 0], SOUTH) for rows in (9, 1))
    if raised:
        far.brick[0] = near.brick[0] = 0
    (seen,), (met,) = play(far, FORWARD, 1), play(near, FORWARD, 1)
    assert seen.obs[1].reshape(7, 8)[3, 4] == raised
    assert near.position[0, 0] == PYRAMID[0] - raised
    assert met.reward == pytest.approx(-0.01)


def test_walls_stop_the_agent_and_its_rays():
    env = placed([1, 3], EAST)
    (steps,) = play(env, FORWARD, 1)
    assert env.position.tolist() == [[1, 3]]
    rays = np.concatenate(steps.obs[:3]).reshape(21, 8)
    assert rays[:, 0].take([0, 5, 10, 20]).all()
    assert rays[5, 7] == rays[10, 7] < rays[0, 7]
