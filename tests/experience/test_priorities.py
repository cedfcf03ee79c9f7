import math

import numpy as np

from mlrl.experience.priorities import importance_weights, priorities, sample_by_priority


def test_priorities_and_their_weights():
    priority = priorities(np.array([0.999, -3.999, 15.999, 0.0]), alpha=0.5)
    np.testing.assert_allclose(priority, [1, 2, 4, math.sqrt(0.001)])
    # The probabilities are 1/7, 2/7 and 4/7, so (3 * probability) ** -1 is 7/3, 7/6 and 7/12.
    np.testing.assert_allclose(importance_weights(priority[:3], beta=1), [1, 1 / 2, 1 / 4])
    np.testing.assert_allclose(
        importance_weights(np.array([[1.0, 4, 16], [36, 9, 9]]), beta=0.5), [[1, 1 / 2, 1 / 4], [1 / 2, 1, 1]]
    )


def test_rows_are_sampled_in_proportion_to_their_priority():
    rows = sample_by_priority(np.array([0.0, 1, 0, 2, 5, 0]), 50, 8, np.random.default_rng(0))
    assert (rows == [1, 3, 3, 4, 4, 4, 4, 4]).all()
