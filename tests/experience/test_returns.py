import numpy as np
import pytest

from mlrl.experience.returns import generalized_advantages
from mlrl.experience.store import NO_ROW


@pytest.mark.parametrize(("terminated", "expected"), [(True, [1.25, 0.0, 0.0]), (False, [1.75, 2.0, 0.0])])
def test_a_time_limit_bootstraps_and_a_death_does_not(terminated, expected):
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
