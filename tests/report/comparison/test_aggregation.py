import numpy as np
import pytest
from scipy.stats import trim_mean
from study_check import SHAPES, coverage

from mlrl.report.comparison.aggregation import (
    bootstrap_interval,
    improvement_p_value,
    mean_improvement,
    performance_profile,
    pooled_interval,
    pooled_iqm,
)


def games(*rows):
    return [np.array(row, float) for row in rows]


@pytest.mark.parametrize("shape", [(2, 1), (2, 3), (3, 5), (4, 10)])
def test_with_equal_seeds_the_pooled_iqm_is_the_trimmed_mean(shape):
    scores = np.random.default_rng(0).normal(size=shape)
    assert pooled_iqm(list(scores)) == pytest.approx(trim_mean(scores, 0.25, axis=None))


def test_a_game_with_more_seeds_weighs_no_more():
    uneven = games([0, 0], [1] * 6)
    assert pooled_iqm(uneven) == pytest.approx(0.5)
    assert performance_profile(uneven, [-1, 0, 0.5, 1]).tolist() == [1, 0.5, 0.5, 0]


def test_the_bootstrap_draws_within_each_game():
    assert bootstrap_interval(games([0, 0, 0], [1, 1, 1])) == pytest.approx((0.5, 0.5))


def test_the_interval_is_wider_than_the_bootstrap_and_infinite_for_one_seed():
    scores = games([0, 0.3, 0.5], [0.4, 0.8, 1])
    (low, high), (narrow_low, narrow_high) = pooled_interval(scores), bootstrap_interval(scores)
    assert low < narrow_low < narrow_high < high
    assert pooled_interval(games([1], [2, 3])) == (-np.inf, np.inf)


def test_a_failed_run_widens_the_interval_but_an_outlier_does_not_swamp_it():
    solved, rest = [[1] * 6] * 7, [1] * 5
    unanimous = pooled_interval(games([1, *rest], *solved))
    assert bootstrap_interval(games([0, *rest], *solved)) == pytest.approx((1, 1))
    assert pooled_interval(games([0, *rest], *solved))[0] < unanimous[0] - 0.02
    assert pooled_interval(games([900, *rest], *solved)) == pytest.approx(unanimous)


def test_a_few_seeds_that_agree_prove_little_but_many_do():
    assert pooled_interval(games([1] * 3, [1] * 3))[0] < 0.7
    assert pooled_interval(games([1] * 10, [1] * 10))[0] > 0.99
    assert coverage(SHAPES["a different shape in each game"], games=2, seeds=3, repeats=300)[1] > 0.9


def test_three_seeds_are_covered_only_after_widening():
    plain, widened = coverage(SHAPES["normal"], games=2, seeds=3, repeats=300)
    assert plain < 0.9 < widened


def test_the_probability_of_improvement_is_averaged_over_games():
    assert mean_improvement(games([2, 4], [1]), games([1, 2], [5, 6])) == pytest.approx((3.5 / 4 + 0) / 2)


def test_the_p_value_counts_shuffles_within_games():
    high, low = games([3, 4], [30, 40]), games([1, 2], [10, 20])
    assert improvement_p_value(high, low) == pytest.approx(1 / 36, abs=0.005)
    assert improvement_p_value(low, high) == 1
