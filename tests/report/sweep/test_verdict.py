import math

import numpy as np
import pytest

from benchmarks.statistics_check import NULLS, confirm, ever_better, normal
from mlrl.report.sweep.rounds import ERROR, SingleRound, error_rates
from mlrl.report.sweep.verdict import BASELINE, decide_verdict, next_rounds

LOW, HIGH = [4, 5, 6, 5, 7, 3], [100, 98, 100, 97, 100, 100]


def test_all_rounds_of_all_finalists_together_stay_within_the_error_rate():
    assert 0.99 * ERROR < sum(sum(error_rates(place).values()) for place in range(300)) <= ERROR


@pytest.mark.parametrize("shape", ["normal", "skewed (log-normal)", "two peaks, 30% high"])
def test_resuming_until_the_verdict_is_better_rarely_succeeds_where_nothing_matters(shape):
    assert 0.01 < ever_better(NULLS[shape], 1000, finalists=3, limit=10) <= ERROR


def test_a_large_gain_takes_ten_runs_and_a_large_loss_drops_each_finalist_after_three():
    random = np.random.default_rng(0)
    assert confirm(random, normal(), normal(9)) == ("better", 10)
    assert confirm(random, normal(), normal(-9)) == ("no_better", 9)


def test_each_finalist_gets_a_first_round_before_any_gets_a_second():
    def wanted(baseline, finalists, leaders=("a", "b"), limit=20):
        return next_rounds(decide_verdict(baseline, finalists), leaders, limit)

    ahead, behind = [5, 6, 7, 6, 4], [3, 4, 5, 4, 8]
    assert wanted([], {}) == [("a", 5), ("b", 5)]
    assert wanted(LOW[:5], {"a": ahead}) == [("b", 5), ("a", 10)]
    assert wanted(LOW[:5], {"a": ahead, "b": behind}) == [("a", 10)]
    assert wanted(LOW[:5], {"a": ahead, "b": behind}, limit=9) == []
    assert wanted(LOW[:5], {"a": ahead, "b": HIGH[:5]}) == []
    assert wanted(LOW[:5], {"a": ahead, "b": HIGH[:5]}, leaders=("new", "b")) == [("new", 10)]


def test_seeds_between_two_rounds_are_not_a_new_chance():
    assert decide_verdict([5] * 9, {"a": [4, 4, 9, 9, 9] + [9] * 4}).verdict == "undecided"
    assert decide_verdict([5] * 10, {"a": [4] + [9] * 9}).verdict == "better"


def test_a_sweep_of_the_first_release_keeps_its_single_round():
    finalists = {"b": LOW, "a": [100] * 4 + [6.5, 100]}
    assert decide_verdict(LOW, finalists).verdict == "undecided"
    assert decide_verdict(LOW, finalists, single=SingleRound(6, 2)).verdict == "better"


@pytest.mark.parametrize(
    ("baseline", "finalists"),
    [
        (LOW[:5], {"a": HIGH[:5]}),
        ([5] * 5, {"a": [100] * 5, "b": [100] * 5}),
        (LOW[:5], {"bad": [-900, 4, 700, -2000, 0], "a": [100] * 5, "broken": [None] * 5}),
        (LOW * 2, {"a": [2] + [100] * 9, "b": LOW}),
        (LOW * 2, {"a": [math.nan, *HIGH, *HIGH], "b": LOW}),
        ([None, *LOW, *LOW], {"b": [50] * 10, "a": HIGH * 2}),
    ],
    ids=["five seeds", "no variance", "bad finalists", "one dud", "one failure", "baseline failure"],
)
def test_a_large_gain_is_better(baseline, finalists):
    result = decide_verdict(baseline, finalists)
    assert (result.verdict, result.winner) == ("better", "a")
    assert 0 < result.gains["a"].low <= result.gains["a"].mean + 1e-9


@pytest.mark.parametrize("finalist", [HIGH[:4], [-100] * 3 + [9]])
def test_four_seeds_decide_nothing(finalist):
    result = decide_verdict(LOW[:4], {"a": finalist})
    assert result.verdict == "undecided"
    assert result.winner == ("a" if finalist[0] > 0 else BASELINE)
    assert "takes 5 finished seeds" in result.explanation


def test_a_tie_at_the_ceiling_is_no_better():
    result = decide_verdict([100] * 5, {"a": [100] * 5, "b": LOW[:5]})
    assert (result.verdict, result.winner, result.margin) == ("no_better", BASELINE, 5)


def test_the_margin_decides_whether_a_sure_small_gain_matters():
    assert decide_verdict([100] * 5, {"a": [101] * 5}).verdict == "no_better"
    assert decide_verdict([100] * 5, {"a": [101] * 5}, margin=0.5).verdict == "better"


def test_one_open_finalist_keeps_the_sweep_undecided():
    result = decide_verdict(LOW, {"worse": [0] * 6, "open": [0, 100, 0, 100, 0, 0]})
    assert (result.verdict, result.winner) == ("undecided", "open")
    assert result.gains["worse"].verdict == "no_better"


def test_later_finalists_need_more_evidence():
    finalist, tied = [100] * 4 + [6.5], [5] * 5
    assert decide_verdict(LOW, {"a": finalist, "b": tied}).verdict == "better"
    assert decide_verdict(LOW, {"b": tied, "a": finalist}).verdict == "undecided"
    third = decide_verdict(LOW, {"b": tied, "c": tied, "a": HIGH})
    assert "too few" in third.explanation and "sweep.confirm_seeds=10" in third.explanation


def test_a_finalists_failures_count_as_the_worst_score():
    result = decide_verdict(LOW, {"a": [100, 100, None, math.nan, math.inf]})
    assert result.verdict == "undecided"
    assert result.gains["a"].mean == pytest.approx((200 + 3 * 4) / 5 - 5.4)
    assert "a failed on 3 of 5 seeds" in result.explanation
    assert decide_verdict(LOW, {"a": [None] * 6}).verdict == "no_better"


def test_a_baseline_that_always_fails_proves_nothing_but_does_not_win():
    result = decide_verdict([None] * 6, {"b": LOW, "a": HIGH})
    assert (result.verdict, result.winner) == ("undecided", "a")
    assert "Your settings failed on 6 of 6 seeds" in result.explanation


def test_without_confirmation_the_searchs_choice_stands_unproven():
    result = decide_verdict([], {"first": [], "second": []})
    assert (result.verdict, result.winner) == ("undecided", "first")
    assert (decide_verdict(LOW, {}).verdict, decide_verdict(LOW, {}).winner) == ("undecided", BASELINE)


def test_a_lower_value_can_be_the_better_one():
    result = decide_verdict(HIGH, {"a": LOW}, maximize=False)
    assert (result.verdict, result.gains["a"].probability, result.scores["a"]) == ("better", 1, LOW)
    assert decide_verdict(LOW, {"a": HIGH}, maximize=False).verdict == "no_better"
