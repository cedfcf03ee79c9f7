import math
from itertools import combinations

import numpy as np
import pytest
from scipy import stats

from benchmarks.statistics_check import SHAPES, coverage, percentile_bootstrap
from mlrl.report.statistics import (
    Estimate,
    band,
    estimate,
    gain_interval,
    iqm,
    probability_of_improvement,
)
from mlrl.runs.curves import MetricSeries


@pytest.mark.parametrize(
    ("scores", "expected"),
    [([7], 7), ([1, 2, 9], 4), ([100, 1, 2, 6, -50], 3), ([0, 0, 1, 2, 3, 6, 99, 99], 3)],
)
def test_iqm_drops_whole_seeds_from_each_end(scores, expected):
    assert iqm(scores) == expected


def test_three_seeds_give_students_interval():
    reach = 4.302653 / math.sqrt(3)
    result = estimate([1, 2, 3])
    assert (result.low, result.iqm, result.high) == pytest.approx((2 - reach, 2, 2 + reach))


def test_one_seed_bounds_nothing_and_equal_seeds_give_a_point():
    assert estimate([3]) == Estimate(3, -math.inf, math.inf)
    assert estimate([100] * 5) == Estimate(100, 100, 100)


def test_one_stray_seed_widens_the_interval_but_leaves_the_iqm():
    result = estimate([100, 100, 100, 100, 0])
    assert result.iqm == 100
    assert result.low < 50


@pytest.mark.parametrize("seeds", [3, 5, 10])
@pytest.mark.parametrize("shape", ["normal", "skewed (log-normal)", "two peaks, 90% high"])
def test_intervals_cover(shape, seeds):
    assert coverage(SHAPES[shape], seeds, 2000) > 0.91


def test_a_percentile_bootstrap_would_not_cover():
    assert coverage(SHAPES["normal"], 3, 500, percentile_bootstrap) < 0.8


def test_probability_of_improvement_counts_ties_as_half():
    assert probability_of_improvement([1, 3], [1, 2]) == (0.5 + 0 + 1 + 1) / 4


def p_value(scores, baseline):
    pooled = [*scores, *baseline]
    return np.mean([sum(chosen) >= sum(scores) for chosen in combinations(pooled, len(scores))])


@pytest.mark.parametrize("sizes", [(5, 5), (6, 5), (5, 7)])
def test_gain_bounds_are_where_a_permutation_test_changes_its_mind(sizes):
    random = np.random.default_rng(1)
    scores, baseline = (random.lognormal(size=size) for size in sizes)
    low, high = gain_interval(scores, baseline, 0.025)
    assert p_value(scores - low + 1e-6, baseline) <= 0.025 < p_value(scores - low - 1e-6, baseline)
    assert p_value(baseline, scores - high - 1e-6) <= 0.025 < p_value(baseline, scores - high + 1e-6)


def test_gain_bounds_for_many_seeds_are_near_students():
    scores, baseline = np.random.default_rng(2).normal(size=(2, 30))
    expected = stats.ttest_ind(scores, baseline).confidence_interval()
    assert gain_interval(scores, baseline, 0.025) == pytest.approx(expected, abs=0.03)


def test_rounding_does_not_break_ties():
    assert gain_interval([0.1] * 7, [0.1] * 6, 0.05) == (0, 0)


def test_too_few_relabellings_bound_nothing():
    assert gain_interval([5, 6], [1, 2], 0.05) == (-math.inf, math.inf)


def test_band_starts_when_all_have_begun_and_holds_a_stopped_run():
    result = band([MetricSeries([0, 100], [0, 10]), MetricSeries([20, 50], [4, 6]), MetricSeries([], [])])
    assert result.steps[[0, -1]].tolist() == [20, 100]
    assert result.iqm[[0, -1]].tolist() == [3, 8]
    assert (result.low <= result.iqm).all()
    assert (result.iqm <= result.high).all()
    assert band([MetricSeries([], [])]) is None
