import numpy as np

from mlrl.diagnosis.actions import always_coincides, branch_codes, continuous_codes, is_correlated


def test_the_limit_of_the_statistic():
    # With y = c, z^2 is the number of rows, and the limit is 2 ln(2 / 0.01) = 10.6.
    codes = np.tile([[1.0], [-1.0]], (6, 1))
    assert is_correlated(codes, codes)
    assert not is_correlated(codes[:10], codes[:10])
    assert not is_correlated(codes, codes, tests=10)


def test_independent_outcomes_seldom_pass_even_with_heavy_tails():
    rng = np.random.default_rng(0)
    trials = ((continuous_codes(rng.uniform(-1, 1, 300)), rng.standard_cauchy((300, 20))) for _ in range(200))
    assert sum(is_correlated(*trial) for trial in trials) <= 2


def test_an_event_that_comes_only_with_one_choice():
    # Five events have a chance of 2 / 2^5 to share a sign, and four have 2 / 2^4, which is above 0.1.
    codes, row = np.tile([[0.5], [-0.5]], (500, 1)), np.arange(1000)[:, None]
    assert always_coincides(codes, row % 200 == 0)
    assert not always_coincides(codes, row % 250 == 0)
    assert not always_coincides(codes, (row % 100 == 0) | (row == 1))


def test_a_forced_choice_counts_for_nothing():
    allowed = np.array([[1, 1, 0], [0, 0, 1]], bool)
    assert branch_codes(np.array([0, 2]), allowed).tolist() == [[0.5, -0.5, 0], [0, 0, 0]]
