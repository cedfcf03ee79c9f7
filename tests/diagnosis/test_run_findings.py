import pytest

from mlrl.core.events import Score
from mlrl.diagnosis.run_findings import (
    ENTROPY,
    EXPLAINED_VARIANCE,
    NO_BETTER,
    SATURATED,
    Replay,
    diagnose_run,
)
from mlrl.diagnosis.run_history import LESSON, RunHistory
from tests.support.histories import FLAT, RISING, stored_run

FALLING = [1, 40, 80, 99, 100, 98, 97, 30, 31, 29, 30, 31]
UNHEALTHY = {ENTROPY: [-2] * 12, EXPLAINED_VARIANCE: [0] * 12, SATURATED: [1] * 12}


def findings(folder, replays=None):
    return {each.id: each for each in diagnose_run(RunHistory.read(folder), replays)}


def severities(folder, replays=None):
    return {name: finding.severity for name, finding in findings(folder, replays).items()}


def in_lesson(numbers, threshold=50):
    """The arguments of `stored_run` for a curriculum of three lessons."""
    criteria = {"behavior": None, "measure": "reward", "threshold": threshold, "below": False}
    lessons = [{"name": name, "completion_criteria": criteria} for name in ("Low", "High", "Highest")]
    return {
        "metrics": {LESSON + "wall": numbers},
        "config": {"curriculum": {"wall": {"lessons": lessons}, "gravity": 9.8}},
        "summary": {"lessons": {"wall": numbers[-1], "gravity": 0}},
        "untrained": None,
    }


def test_a_run_that_learned_has_no_findings():
    assert findings(stored_run(RISING)) == {}


def test_a_run_that_did_not_learn_is_told_so_with_its_causes():
    found = findings(stored_run(FLAT, UNHEALTHY))
    assert list(found) == [NO_BETTER, "low_entropy", "poor_value_function", "saturated_actions"]
    assert {each.severity for each in found.values()} == {"warning"}
    assert "1 (sd 1, 20 episodes), which is no better than the untrained" in found[NO_BETTER].message


def test_the_same_signs_are_notes_in_a_run_that_learned():
    assert set(severities(stored_run(RISING, UNHEALTHY)).values()) == {"note"}


@pytest.mark.parametrize(
    ("rewards", "result"),
    [
        ([100] * 12, {"untrained": None}),  # A warm start.
        (FLAT, {"score_cut_episodes": 20}),
        (FLAT, {"episodes": 60}),  # The first episodes are most of the run.
        ([1, *[2] * 11], {"score": 1.3}),  # Hundreds of training episodes show a gain that twenty cannot.
    ],
)
def test_weak_evidence_is_no_finding(rewards, result):
    assert findings(stored_run(rewards, **result)) == {}


def test_a_game_that_is_solved_from_the_start_is_a_note():
    run = stored_run([100] * 12, untrained={"mean": 100, "std": 1, "episodes": 50})
    assert severities(run) == {NO_BETTER: "note"}


def test_behaviors_that_may_compete_get_notes():
    run = stored_run(FALLING, behaviors=("Cat", "Mouse"), score=1.0)
    assert severities(run) == {NO_BETTER: "note", "collapsed": "note"}


def test_an_interrupted_run_is_judged_by_its_training_episodes():
    run = stored_run(FLAT, score=None, summary={"status": "interrupted"})
    assert findings(run)[NO_BETTER].message.startswith("The last training episodes earn")


def test_random_play_is_the_baseline_of_a_run_that_has_none():
    run, model = stored_run([100] * 12, untrained=None), Score(100, 30, 20)
    assert severities(run, {"Ball": Replay(model, Score(1, 1, 20))}) == {}
    assert severities(run, {"Ball": Replay(model, Score(95, 30, 20))}) == {NO_BETTER: "warning"}


def test_games_that_are_all_drawn_say_nothing():
    draws = Score(0.5, 0, 20, kind="win_rate")
    assert severities(stored_run(FLAT, untrained=None), {"Ball": Replay(draws, draws)}) == {}


def test_a_collapse_names_the_best_model():
    message = findings(stored_run(FALLING, best_model="Ball-best.onnx"))["collapsed"].message
    assert "reached 99 near step 4,000, and fell to 30" in message and "Ball-best.onnx" in message


def test_the_game_is_not_blamed_after_a_collapse():
    assert "mlrl doctor" not in findings(stored_run(FALLING, score=1.0))[NO_BETTER].message


def test_a_harder_lesson_is_no_collapse():
    assert findings(stored_run(FALLING, **in_lesson([1] * 7 + [2] * 5))) == {}


def test_a_stronger_opponent_is_no_collapse():
    assert findings(stored_run(FALLING, config={"self_play": {"window": 10}}, untrained=None)) == {}


def test_a_lesson_that_never_ends():
    finding = findings(stored_run(FLAT, **in_lesson([0] * 2 + [1] * 10)))["unfinished_lesson"]
    assert finding.severity == "warning"
    assert "'High' of wall, after 9,000 steps" in finding.message and "above 50" in finding.message


def test_a_lesson_that_is_getting_closer_is_a_note():
    run = stored_run(list(range(12)), **in_lesson([0] * 12))
    assert severities(run) == {"unfinished_lesson": "note", "still_improving": "note"}


def test_cures_use_the_names_of_an_mlagents_config():
    run = stored_run(list(range(1, 13)))
    assert "run.resume=true and a larger trainer.max_steps" in findings(run)["still_improving"].message
    (run.path / "configuration.yaml").touch()
    assert "--resume and a larger max_steps" in findings(run)["still_improving"].message


def test_no_update_is_the_only_finding():
    run = stored_run(FLAT, UNHEALTHY, updates=0)
    assert severities(run) == {"no_updates": "error"}
    assert "trainer.buffer_size, which is 10240" in findings(run)["no_updates"].message


def test_a_failure_and_the_warnings_of_training_are_kept():
    warned = {"id": "no_reward", "severity": "error", "behavior": "Ball", "message": "..."}
    run = stored_run(RISING, summary={"status": "failed", "error": "NaN", "findings": [warned]})
    assert list(findings(run)) == ["no_reward", "failed"]


def test_a_killed_run_is_read_from_its_metrics():
    run = stored_run(FALLING)
    run.summary_path.unlink()
    assert severities(run) == {"collapsed": "warning"}
