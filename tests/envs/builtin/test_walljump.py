import numpy as np
import pytest

from mlrl.core.samplers import Constant
from mlrl.core.steps import Actions
from mlrl.envs.builtin.walljump import BACK, FORWARD, RUNWAY, WallJumpSettings
from tests.support.playing import constant_actor, first_returns, random_actor


def returns(height, act, agents=100):
    env = WallJumpSettings(agents=agents).build(0)
    env.set_parameters({"big_wall_height": Constant(value=height)})
    return first_returns(env, act)


def runner(jumps=True):
    def act(spec, decisions):
        distance, speed, height = np.rint((decisions.obs[0].T + 1) * RUNWAY / 2)
        move = np.where((distance >= 0) & (distance + speed < height), BACK, FORWARD)
        return Actions(np.zeros((len(move), 0), np.float32), np.column_stack([move, jumps & (distance == 0)]))

    return act


@pytest.mark.parametrize("height", [0, 1, 8, RUNWAY])
def test_a_run_up_and_a_jump_clear_any_wall(height):
    assert returns(height, runner()).min() > 0.89


def test_it_takes_both_the_run_up_and_the_jump():
    assert returns(1, runner(jumps=False)).max() < 0
    assert returns(1, constant_actor(discrete=[FORWARD, 1])).max() < 0


def test_backing_off_the_runway_is_a_fall():
    assert returns(8, constant_actor(discrete=[BACK, 0])).max() == pytest.approx(-1.005)


def test_a_random_policy_clears_a_low_wall_and_never_the_highest():
    assert (returns(1, random_actor(), 2000) > 0).mean() > 0.05
    assert not (returns(8, random_actor(), 2000) > 0).any()
