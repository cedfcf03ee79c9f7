import pytest

from mlrl.envs.builtin.basic import BasicSettings
from tests.support.playing import constant_actor, first_returns, play


@pytest.mark.parametrize(("action", "expected"), [(1, 0.07), (2, 0.93)])
def test_walking_straight_to_a_goal(action, expected):
    returns = first_returns(BasicSettings().build(0), constant_actor(discrete=[action]))
    assert returns == pytest.approx(expected, abs=1e-6)


def test_an_ending_shows_the_goal_and_the_next_decision_the_start():
    last = play(BasicSettings(agents=1).build(0), constant_actor(discrete=[1]), 4)[-1]
    assert last.obs[0].argmax(axis=1).tolist() == [7, 10]
    assert last.terminated.tolist() == [True, False]


def test_unitys_model_reaches_the_benchmark(unity_actor):
    returns = first_returns(BasicSettings(agents=100).build(0), unity_actor("Basic.onnx"))
    assert returns.mean() == pytest.approx(0.93, abs=0.02)
