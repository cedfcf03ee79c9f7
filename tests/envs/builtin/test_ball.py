import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from mlrl.core.samplers import Constant, Uniform
from mlrl.envs.builtin.ball import BallSettings, HardBallSettings
from mlrl.envs.builtin.ball_physics import X, Z, rotation, tilt, turn
from tests.support.playing import assert_same, constant_actor, first_returns, play, random_actor

STILL = constant_actor([0, 0])
LEVEL = np.array([[1.0], [0], [0], [0]])


def staged(pose=LEVEL, position=(0, 3, 0), **parameters):
    """One agent whose first decision has been answered with no tilt."""
    env = BallSettings(agents=1).build(0)
    env.set_parameters({name: Constant(value=value) for name, value in parameters.items()})
    play(env, STILL, 1)
    env.pose[:], env.position[:, 0] = pose, position
    return env


def observations(frames):
    return np.array([steps.obs[0][0] for steps in frames])


@pytest.mark.slow
def test_unitys_model_balances_the_ball(unity_actor):
    assert first_returns(BallSettings(agents=100).build(0), unity_actor("3DBall.onnx")).mean() >= 90


@pytest.mark.parametrize("act", [random_actor(), STILL], ids=["random", "still"])
def test_the_ball_does_not_balance_itself(act):
    assert np.median(first_returns(BallSettings(agents=200).build(0), act)) < 3


def test_a_random_policy_scores_under_three():
    assert first_returns(BallSettings(agents=200).build(0), random_actor()).mean() < 3


def test_episodes_start_within_unitys_ranges():
    (steps,) = play(BallSettings(agents=2000).build(0), STILL, 1)
    tilt_limit = np.sin(np.radians(5))
    assert steps.obs[0].max(axis=0) == pytest.approx([tilt_limit, tilt_limit, 1.5, 4, 1.5, 0, 0, 0], rel=0.02)
    assert steps.obs[0].min(axis=0)[:5] == pytest.approx([-tilt_limit, -tilt_limit, -1.5, 4, -1.5], rel=0.02)


def test_free_fall_matches_unitys_recording():
    seen = observations(play(staged(position=(0, 4, 0)), STILL, 3))
    assert seen[:, 3] == pytest.approx([3.941, 3.784, 3.529], abs=1e-3)
    assert seen[:, 6] == pytest.approx([-0.981, -1.962, -2.943])


def test_turns_are_about_the_cubes_own_axes():
    pose = tilt(LEVEL, np.array([[2.0], [-1.5]]), 5)[:, -1, 0]
    expected = Rotation.from_euler("ZX", [2, -1.5], degrees=True) ** 5
    assert np.roll(pose, -1) == pytest.approx(expected.as_quat())
    assert rotation(pose) == pytest.approx(expected.as_matrix())


def test_actions_are_clamped_and_the_tilt_stops_at_its_limit():
    seen = observations(play(staged(position=(0, 50, 0)), constant_actor([7, 0]), 6))
    assert np.degrees(2 * np.arcsin(seen[:, 0])) == pytest.approx([0, 10, 20, 30, 30, 30], abs=1e-3)


@pytest.mark.parametrize(("axis", "column", "sign"), [(Z, 5, -1), (X, 7, 1)])
def test_the_ball_rolls_downhill_as_a_solid_sphere(axis, column, sign):
    pose = turn(LEVEL, axis, np.array([5.0]))
    seen = observations(play(staged(pose, rotation(pose)[:, 1, 0] * 3), STILL, 10))
    angle = np.radians(5)
    assert seen[-1, column] == pytest.approx(sign * 5 / 7 * 9.81 * np.sin(angle) * np.cos(angle), rel=0.01)


def test_a_ball_past_the_edge_falls_off_a_level_cube():
    frames = play(staged(position=(2.6, 3, 0)), STILL, 15)
    (fall, *_) = [steps for steps in frames if steps.ending.any()]
    assert fall.terminated.tolist() == [True, False]
    assert fall.reward[0] == -1
    assert fall.obs[0][0, 2] > 3


def test_a_perfect_episode_is_truncated_at_a_return_of_100():
    frames = play(staged(), STILL, 1000)
    assert [steps.truncated.any() for steps in frames] == [False] * 999 + [True]
    assert sum(steps.reward[0] for steps in frames) == pytest.approx(100, abs=0.01)


@pytest.mark.parametrize("scale", [0.05, 1, 2, 5])
def test_the_ball_comes_to_rest_on_its_radius(scale):
    seen = observations(play(staged(position=(0, 4, 0), scale=scale), STILL, 15))
    assert seen[-1, 3] == pytest.approx(2.5 + scale / 2, abs=1e-3)
    assert seen[:, 6].max() < 1e-6, "it never bounces"


def test_gravity_is_drawn_for_each_episode():
    env = BallSettings(agents=200).build(0)
    env.set_parameters({"gravity": Uniform(min_value=2, max_value=4)})
    gravity = play(env, STILL, 2)[1].obs[0][:, 6] / -0.1
    assert (gravity.min(), gravity.max()) == pytest.approx((2, 4), abs=0.1)


def test_mass_is_accepted_and_changes_nothing():
    assert "mass" in BallSettings().parameter_names
    assert_same(*(play(staged(mass=mass), random_actor(), 20) for mass in (1, 10)))


def test_the_hard_variant_stacks_nine_views_of_the_same_game():
    easy, hard = (play(kind(agents=1).build(0), STILL, 3) for kind in (BallSettings, HardBallSettings))
    padded = np.vstack([np.zeros((6, 8)), observations(easy)])
    positions, tilts = hard[-1].obs
    assert positions[0].tolist() == padded[:, 2:5].ravel().tolist()
    assert tilts[0].tolist() == padded[:, :2].ravel().tolist()


def test_the_hard_variant_forgets_the_last_episode():
    frames = play(HardBallSettings(agents=1).build(0), constant_actor([1, 1]), 30)
    ending, start = next(steps for steps in frames if steps.ending.any()).obs[0]
    assert ending.all()
    assert not start[:-3].any()
