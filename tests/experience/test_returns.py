import numpy as np
import pytest

from mlrl.core.specs import ActionSpec, BehaviorSpec, Sensor
from mlrl.core.steps import Actions, Choice, Steps
from mlrl.experience.returns import generalized_advantages, n_step_returns
from mlrl.experience.store import NO_ROW, Experience
from mlrl.experience.windows import follow_links


@pytest.mark.parametrize(("terminated", "expected"), [(True, [1.25, 0.0, 0.0]), (False, [1.75, 2.0, 0.0])])
def test_a_time_limit_bootstraps_and_a_termination_does_not(terminated, expected):
    """delta = (0.75 + 0.5 * 2 - 0.5, 2 + 0.5 * (0 or 4) - 2), and the first gains a quarter of the second."""
    advantages = generalized_advantages(
        np.array([0.75, 2.0, 0.0]),
        np.array([0.5, 2.0, 4.0]),
        np.array([1, 2, NO_ROW]),
        np.array([False, False, terminated]),
        gamma=0.5,
        lambd=0.5,
    )
    assert advantages.tolist() == expected


@pytest.mark.parametrize("terminated", [True, False])
def test_n_step_returns_stop_at_the_end_of_an_episode(terminated):
    """One agent earns 1, 2, 4 and 8 in rows 0 to 3, ends in row 4, and earns 100 in its next episode."""
    experience = Experience(BehaviorSpec((Sensor((1,)),), ActionSpec(branches=(2,))))
    choice = Choice(Actions(np.zeros((1, 0)), np.zeros((1, 1), int)), np.zeros((1, 0)), {})
    for row, reward in enumerate([0, 1, 2, 4, 8, 0, 100]):
        ends = {"terminated": [terminated], "truncated": [not terminated]} if row == 4 else {}
        steps = Steps.of([7], [np.zeros((1, 1))], choices=2, reward=[reward], **ends)
        experience.add_endings(steps) if ends else experience.add_decisions(steps, choice)

    chain = follow_links(experience["next"], experience.transitions(), 3 + 1)
    rewards = experience["reward"][chain[:, :-1]]
    total, last, discount = n_step_returns(rewards, chain, experience["terminated"], gamma=0.5)
    assert total.tolist() == [1 + 2 / 2 + 4 / 4, 2 + 4 / 2 + 8 / 4, 4 + 8 / 2, 8, 100]
    assert last.tolist() == [3, 4, 4, 4, 6]
    assert discount.tolist() == [1 / 8, *([0, 0, 0] if terminated else [1 / 8, 1 / 4, 1 / 2]), 1 / 2]
