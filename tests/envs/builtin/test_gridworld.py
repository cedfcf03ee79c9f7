import numpy as np
import pytest

from mlrl.core.samplers import Constant
from mlrl.core.steps import Actions
from mlrl.envs.builtin.gridworld import MOVES, GridWorldSettings
from tests.support.playing import first_returns, play, random_actor

RED, GREEN, BLUE = range(3)


def seeker(colours):
    """Walks to the colour `colours[goal]` and round the other, going by the picture alone."""

    def act(spec, decisions):
        boards, goals = decisions.obs[0][:, :, ::4, ::4], decisions.obs[1].argmax(axis=1)
        moves = []
        for board, goal, allowed in zip(boards, goals, decisions.action_mask, strict=True):
            (here,), (target,), (trap,) = (
                np.argwhere(board[c]) for c in (BLUE, colours[goal], colours[1 - goal])
            )
            distance = np.linalg.norm(here + MOVES - target, axis=1)
            distance[~allowed | (here + MOVES == trap).all(axis=1) | ~MOVES.any(axis=1)] = np.inf
            moves.append([distance.argmin()])
        return Actions(np.zeros((len(moves), 0), np.float32), np.array(moves))

    return act


@pytest.mark.parametrize(("colours", "expected"), [((GREEN, RED), 0.97), ((RED, GREEN), -1.03)])
def test_the_goal_signal_names_the_colour_that_pays(colours, expected):
    returns = first_returns(GridWorldSettings(agents=50).build(0), seeker(colours))
    assert np.median(returns) == pytest.approx(expected, abs=0.02)


def test_hiding_the_goal_changes_nothing_else():
    shown, hidden = (
        play(GridWorldSettings(hide_goal=hide).build(0), random_actor(), 20) for hide in (False, True)
    )
    assert not any(steps.obs[1].any() for steps in hidden)
    np.testing.assert_equal(*([(steps.obs[0], steps.reward) for steps in side] for side in (shown, hidden)))


def test_moves_off_the_board_are_masked():
    (steps,) = play(GridWorldSettings(agents=100, height=5, width=5).build(0), random_actor(), 1)
    _, row, column = np.nonzero(steps.obs[0][:, BLUE])
    expected = np.column_stack([row >= 0, row > 0, row < 4, column > 0, column < 4])
    np.testing.assert_equal(steps.action_mask, expected)


@pytest.mark.parametrize(("size", "pluses", "exes", "cells"), [(3, 2, 4, [4, 2, 1]), (-1, 9, 9, [1, 2, 1])])
def test_parameters_fill_the_board_as_far_as_it_has_room(size, pluses, exes, cells):
    env = GridWorldSettings(height=6, width=12).build(0)
    values = {"gridSize": size, "numPlusGoals": pluses, "numExGoals": exes}
    env.set_parameters({name: Constant(value=value) for name, value in values.items()})
    (steps,) = play(env, random_actor(), 1)
    np.testing.assert_allclose(steps.obs[0].mean(axis=(2, 3)) / 255 * max(size, 2) ** 2, [cells] * 12)
