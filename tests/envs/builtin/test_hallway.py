import numpy as np
import pytest

from mlrl.core.samplers import Constant
from mlrl.core.steps import Actions
from mlrl.envs.builtin.hallway import FORWARD, LEFT, RIGHT, HallwaySettings
from tests.support.playing import constant_actor, first_returns, play


def walker(remembers):
    cues = np.zeros((200, 2))

    def act(spec, decisions):
        cue, left_door, _ = np.hsplit(decisions.obs[0], 3)
        seen = cue.any(axis=1)
        cues[decisions.agent[seen]] = cue[seen] if remembers else (1, 0)
        turn = np.where((cues[decisions.agent] == left_door).all(axis=1), LEFT, RIGHT)
        return Actions(
            np.zeros((len(cue), 0), np.float32), np.where(left_door.any(axis=1), turn, FORWARD)[:, None]
        )

    return act


def test_only_the_remembered_cue_always_finds_the_door():
    remembering, guessing = (
        first_returns(HallwaySettings(agents=200).build(0), walker(kept)) for kept in (True, False)
    )
    assert remembering == pytest.approx(0.94)
    assert np.unique(guessing) == pytest.approx([-0.16, 0.94])
    assert guessing.mean() == pytest.approx(0.39, abs=0.1)


def test_the_cue_and_the_doors_are_never_seen_together():
    env = HallwaySettings().build(0)
    env.set_parameters({"length": Constant(value=2)})
    frames = play(env, constant_actor(discrete=[FORWARD]), 4)
    assert [steps.obs[0][:, :2].any() for steps in frames] == [True, False, False, False]
    assert [steps.obs[0][:, 2:].any() for steps in frames] == [False, False, True, True]


def test_turning_before_the_end_does_nothing():
    returns = first_returns(HallwaySettings().build(0), constant_actor(discrete=[LEFT]))
    assert returns == pytest.approx(-1, abs=1e-5)
