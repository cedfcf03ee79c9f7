"""The games and measurements of benchmarks/general_recipe.py."""

import numpy as np
import pytest
from hobby_games import GAMES, HobbySettings
from untuned.curves import Curve
from untuned.runs import Experiment
from untuned.suites import Bounded, bounded_median, hobby_job


@pytest.mark.parametrize("name", GAMES)
def test_the_reference_player_beats_random_play(name):
    game = HobbySettings(game=name, agents=24 if name == "racer" else 200).build(seed=1)
    random, reference = game.mean_return(scripted=False), game.mean_return(scripted=True)
    span = game.best_score - game.random_score
    assert random == pytest.approx(game.random_score, abs=0.2 * span)
    assert random + 0.6 * span < reference < game.best_score + 0.1 * span
    assert len(np.unique(game.render())) > 3


def test_other_units_leave_the_game_the_same():
    units = {"reward_scale": 1000, "observation_scale": 1000, "observation_shift": 1000}
    plain, changed = (HobbySettings(game="turret", **each).build(seed=1) for each in ({}, units))
    assert changed.mean_return(scripted=True) == pytest.approx(1000 * plain.mean_return(scripted=True))
    (before,), (after,) = plain.observe(), changed.observe()
    assert not np.isclose(before, after).any()
    np.testing.assert_allclose(after / changed.scale - changed.shift, before, atol=1e-3)


def test_a_threshold_counts_only_once_it_is_held():
    returns = [1] * 3 + [0] * 7 + [1] * 15
    points = [(1000 * (index + 1), 10, 10 * mean) for index, mean in enumerate(returns)]
    assert Curve(points).steps_to(0.9) == 13_000
    assert Curve(points[:-1]).steps_to(0.9) is None


def test_a_median_is_censored_only_if_an_unfinished_run_could_move_it():
    fast, slow, unfinished = Bounded(100), Bounded(200), Bounded(500, at_least=True)
    assert str(bounded_median([fast, slow, unfinished])) == "200"
    assert str(bounded_median([fast, unfinished, unfinished])) == ">500"
    assert str(fast.over(unfinished)) == "<0.20"


def test_a_stored_run_counts_only_if_it_went_far_enough(tmp_path):
    job, capped = hobby_job("catcher", seed=101), Experiment(tmp_path, "none", cap=2000)
    capped.run(job)
    assert [episodes for _, episodes, _ in capped.result(job).curve.points] == [48, 48]
    assert Experiment(tmp_path, "none", cap=3000).result(job) is None
