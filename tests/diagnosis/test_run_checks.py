import numpy as np
import pytest

from mlrl.core.events import Score
from mlrl.diagnosis import run_checks as checks
from mlrl.diagnosis.run_checks import Change

STEPS = 1000.0 * np.arange(1, 13)


def curve(*values):
    return np.array(values, float)


def test_a_score_is_better_by_two_standard_errors():
    baseline = Score(10, 6, 4)  # With the score's, the standard error is sqrt(36 / 4 + 64 / 4) = 5.
    assert checks.is_better(Score(20.1, 8, 4), baseline)
    assert not checks.is_better(Score(19.9, 8, 4), baseline)
    assert not checks.is_better(Score(0, 0, 20), Score(0, 0, 20))
    assert not checks.is_better(Score(1 + 1e-8, 0, 20), Score(1, 0, 20)), "rounding is no gain"


def test_scores_differ_by_three_standard_errors_and_a_fifth():
    assert checks.scores_differ(Score(1000, 200, 20), Score(5, 2, 5))  # The error is 200 * 0.5.
    assert not checks.scores_differ(Score(1000, 200, 20), Score(710, 2, 5))
    assert not checks.scores_differ(Score(100, 0, 20), Score(90, 0, 20))


def test_noise_ignores_a_jump():
    assert checks.noise(curve(0, 1, 0, 1, 100, 101, 100)) == pytest.approx(1 / 0.954)


def test_a_collapse_loses_half_of_the_gain_for_good():
    values = curve(0, 40, 80, 99, 100, 98, 97, 30, 31, 29, 30, 31)
    assert checks.collapse(STEPS, values, start=0) == Change(4000, 99, 30)


@pytest.mark.parametrize(
    "values",
    [
        curve(0, 40, 80, 99, 100, 98, 97, 70, 71, 69, 70, 71),  # It lost less than half.
        curve(0, 40, 80, 99, 100, 98, 97, 99, 98, 99, 100, 5),  # One bad summary.
        curve(0, 40, 80, 99, 100, 98, 97, 99, 98, 30, 31, 99),  # It recovered.
        curve(0, 90, 10, 100, 95, 0, 80, 5, 90, 10, 20, 30),  # Noise.
    ],
)
def test_these_are_no_collapse(values):
    assert checks.collapse(STEPS, values, start=0) is None


def test_a_late_rise_is_the_trend_of_the_last_third():
    rise = checks.late_rise(STEPS, 10.0 * np.arange(12), start=0)
    assert (rise.step, rise.before, rise.after) == pytest.approx((9000, 80, 110))
    assert checks.late_rise(STEPS, curve(0, 50, 80, 90, 92, 93, 94, 95, 96, 97, 98, 99), start=0) is None


def test_pure_noise_seldom_looks_like_a_trend():
    curves = np.random.default_rng(0).normal(size=(500, 30))
    steps = np.arange(1.0, 31)
    assert sum(checks.collapse(steps, each, each[0]) is not None for each in curves) <= 1
    assert sum(checks.late_rise(steps, each, each[0]) is not None for each in curves) <= 10


def test_entropy_is_gone_early_only_in_the_first_third():
    early, late = curve(1, 0.5, 0.04, *[0.01] * 9), curve(*[1] * 6, *[0.01] * 6)
    assert checks.entropy_gone(STEPS, early, gaussian=False) == 3000
    assert checks.entropy_gone(STEPS, late, gaussian=False) is None
    assert checks.entropy_gone(STEPS, early, gaussian=True) is None, "0 is a standard deviation of 0.24"
    assert checks.entropy_gone(STEPS, early - 1.2, gaussian=True) == 3000


def test_a_value_function_is_poor_if_it_never_explained_anything():
    assert checks.unexplained_variance(curve(-0.5, 0.0, 0.02, 0.04, 0.05)) == 0.02
    assert checks.unexplained_variance(curve(0.1, 0.9, 0.8, *[0.0] * 9)) is None
    assert checks.unexplained_variance(curve()) is None


def test_saturation_is_measured_on_the_last_quarter():
    assert checks.saturation(curve(0, 0, 0, 0, 0, 0, 0.9, 1)) == 0.95
    assert checks.saturation(curve(1, 1, 1, 1, 1, 1, 0.7, 0.7)) is None


def test_the_final_lesson_starts_at_the_last_change():
    assert checks.lesson_start(STEPS[:5], curve(0, 1, 1, 2, 2)) == 4000
    assert checks.lesson_start(STEPS[:2], curve(1, 1)) == 0
