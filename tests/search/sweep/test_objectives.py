import pytest

from mlrl.core.errors import InputError, NonFiniteError
from mlrl.core.events import SCORE
from mlrl.runs.records import MetricsLine
from mlrl.search.sweep.objectives import TrialMetrics, find_objective


def measure(objective, scores, final=None, target=None, max_steps=None, **metrics):
    """An evaluation every 100 steps, and every two seconds."""
    lines = [
        MetricsLine(
            behavior="A", step=100 * evaluation, seconds=2 * evaluation, metrics={SCORE: score} | metrics
        )
        for evaluation, score in enumerate(scores, 1)
    ]
    steps = 100 * len(scores)
    final = scores[-1] if final is None else final
    return find_objective(objective).measure(
        TrialMetrics("A", lines, steps, steps / 50, final, max_steps or steps, target)
    )


def test_the_default_prefers_the_faster_of_two_that_reach_the_top_but_not_a_fast_and_poor_one():
    fast, slow, poor = ([100] * 8, [0] * 6 + [50, 100], [70] * 8)
    values = [measure("score_and_speed", scores) for scores in (fast, slow, poor)]
    assert values == sorted(values, reverse=True) and values[0] == 100
    assert measure("score", fast) == measure("score", slow)


def test_the_area_is_the_mean_height_and_a_run_that_stopped_early_keeps_its_score():
    assert measure("auc", [0, 10]) == pytest.approx(2.5, abs=0.1)
    assert measure("auc", [0, 10], max_steps=400) == pytest.approx(6.25, abs=0.1)


def test_any_hit_of_the_target_beats_any_miss_and_a_near_miss_beats_a_far_one():
    assert measure("steps_to_target", [1, 9, 2, 9], target=9) == 200
    assert measure("seconds_to_target", [1, 9, 2, 9], target=9) == 4
    assert (
        400
        < measure("steps_to_target", [1, 8, 2, 2], target=9)
        < measure("steps_to_target", [-5] * 4, target=9)
    )


def test_a_logged_metric_counts_by_its_last_value():
    assert measure(f"min:{SCORE}", [1, 2, 3]) == measure(SCORE, [1, 2, 3]) == 3
    assert not find_objective(f"min:{SCORE}").maximize
    with pytest.raises(InputError, match="Did you mean 'Evaluation/Score'"):
        measure("Evaluation/Scor", [1])
    with pytest.raises(NonFiniteError):
        measure("max:loss", [1], loss=float("nan"))
