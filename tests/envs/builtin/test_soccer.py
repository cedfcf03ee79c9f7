import numpy as np
import pytest

from mlrl.core.samplers import Constant
from mlrl.envs.builtin.soccer import HALF_PITCH, SoccerSettings
from tests.support.playing import constant_actor, play, random_actor, step

STAND = constant_actor(discrete=[0, 0])


def pitch(ball, velocity=(0, 0), **parameters):
    env = SoccerSettings(agents=4).build(0)
    env.set_parameters({name: Constant(value=value) for name, value in parameters.items()})
    step(env, STAND)
    env.players[0] = [(-0.5, 0.5), (-0.5, -0.5), (0.5, 0.5), (0.5, -0.5)]
    env.ball[0], env.velocity[0] = ball, velocity
    return env


@pytest.mark.parametrize(("end", "scorers"), [(1, 0), (-1, 1)])
def test_a_goal_ends_the_game_and_pays_the_teams_as_groups(end, scorers):
    (steps,) = play(pitch((0.95 * end, 0), (0.2 * end, 0)), STAND, 1)
    endings = steps[steps.terminated]
    assert endings.group_reward == pytest.approx(np.where(endings.team == scorers, 1, -1))
    assert len(endings) == 4 and len(set(endings.group)) == 2 and not endings.reward.any()


def test_a_ball_beside_the_goal_bounces_and_time_runs_out():
    frames = play(pitch((0.95, 0.35), (0.1, 0)), STAND, 60)
    assert not any(steps.terminated.any() for steps in frames) and frames[-1].truncated.sum() == 4


def test_a_touch_kicks_forward_and_is_paid_only_on_request():
    plain, paid = pitch((-0.4, 0.5)), pitch((-0.4, 0.5), ball_touch=1)
    assert not play(plain, STAND, 1)[0].reward.any() and plain.velocity[0] == pytest.approx([0.2, 0])
    assert play(paid, STAND, 1)[0].reward == pytest.approx([0.2, 0, 0, 0])


def test_both_teams_see_the_same_game():
    env = pitch((0.1, 0.2), (0.05, -0.1))
    seen = env.observe()[0]
    env.players, env.ball, env.velocity = -env.players[:, [2, 3, 0, 1]], -env.ball, -env.velocity
    np.testing.assert_allclose(env.observe()[0][[2, 3, 0, 1]], seen)


def test_neither_side_has_an_edge_and_the_ball_stays_in():
    env = SoccerSettings(agents=1600).build(0)
    frames = play(env, random_actor(), 60)
    winners = np.concatenate([steps.team[steps.group_reward > 0] for steps in frames])
    assert len(winners) > 50 and winners.mean() == pytest.approx(0.5, abs=0.15)
    assert (abs(env.ball) <= HALF_PITCH).all()
