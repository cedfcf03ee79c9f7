import math

import pytest

from benchmarks.statistics_check import NULLS, normal, sweep_verdicts
from mlrl.report.sweep.verdict import BASELINE, decide_verdict

LOW, HIGH = [4, 5, 6, 5, 7, 3], [100, 98, 100, 97, 100, 100]


@pytest.mark.slow
@pytest.mark.parametrize(
    "shape", ["normal", "two peaks, 30% high", "two peaks, 50% high", "exactly 0 or 100, 50% high"]
)
def test_sweeps_where_nothing_matters_rarely_say_better(shape):
    assert sweep_verdicts(NULLS[shape], NULLS[shape], 2000)["better"] <= 0.06


def test_a_real_gain_is_found():
    assert sweep_verdicts(normal(), normal(2), 300)["better"] > 0.9


@pytest.mark.parametrize(
    ("baseline", "finalists"),
    [
        (LOW[:5], {"a": HIGH[:5]}),
        ([5] * 5, {"a": [100] * 5, "b": [100] * 5, "c": [100] * 5}),
        (LOW[:5], {"bad": [-900, 4, 700, -2000, 0], "a": [100] * 5, "broken": [None] * 5}),
        (LOW, {"a": [100] * 5 + [2], "b": LOW}),
        (LOW, {"a": [*HIGH[:5], math.nan], "b": LOW}),
        ([*LOW[:5], None], {"b": [50] * 6, "a": HIGH}),
    ],
    ids=["five seeds", "no variance", "bad finalists", "one dud", "one failure", "baseline failure"],
)
def test_a_large_gain_is_better(baseline, finalists):
    result = decide_verdict(baseline, finalists)
    assert (result.verdict, result.winner) == ("better", "a")
    assert 0 < result.gains["a"].low <= result.gains["a"].mean + 1e-9


@pytest.mark.parametrize("finalist", [HIGH[:4], [-100] * 4])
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


def test_more_finalists_need_more_evidence():
    finalist = [100] * 4 + [5]
    assert decide_verdict([5] * 5, {"a": finalist}).verdict == "better"
    assert decide_verdict([5] * 5, {"a": finalist, "b": [5] * 5, "c": [5] * 5}).verdict == "undecided"
    assert (
        "too few to choose among 13"
        in decide_verdict([5] * 5, dict.fromkeys("abcdefghijklm", HIGH[:5])).explanation
    )


def test_a_finalists_failures_count_as_the_worst_score():
    result = decide_verdict(LOW, {"a": [100, 100, 100, None, math.nan, math.inf]})
    assert result.verdict == "undecided"
    assert result.gains["a"].mean == (300 + 3 * 3) / 6 - 5
    assert "a failed on 3 of 6 seeds" in result.explanation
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
