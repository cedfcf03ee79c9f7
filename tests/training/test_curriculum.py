import numpy as np
import pytest

from mlrl.cli.main import main
from mlrl.core.errors import InputError
from mlrl.core.events import LessonChanged
from mlrl.core.settings import parse
from mlrl.runs.lookup import find_run
from mlrl.training.curriculum import Curriculum
from mlrl.training.lessons import CurriculumField
from mlrl.training.rollout.episodes import Episodes
from tests.support.runs import curve, interrupt_at, resume, same_weights, settings_of, small_run

LESSON = "Environment/Lesson Number/gravity"


def curriculum(*criteria):
    lessons = [{"value": value, "completion_criteria": each} for value, each in enumerate(criteria)]
    return Curriculum({"height": parse(CurriculumField, {"lessons": lessons})})


def episodes(*rewards):
    zeros = np.zeros(len(rewards))
    return Episodes(zeros, np.array(rewards, float), zeros, zeros, zeros.astype(bool))


def gravity(*criteria, last="9.81"):
    """An override with one lesson on the Moon for each gate, and then the last."""
    lessons = [f"{{value:1.62,completion_criteria:{{{each}}}}}" for each in criteria]
    return f"curriculum.gravity={{lessons:[{','.join(lessons)},{{value:{last}}}]}}"


def test_a_reward_gate_waits_for_enough_episodes_and_says_so():
    course = curriculum({"threshold": 1, "min_lesson_length": 3, "signal_smoothing": False}, None)
    course.add_episodes("A", episodes(2, 2))
    assert course.advance({"A": 0}) == ([], False)
    assert course.describe() == ("height, lesson 'Lesson0': reward 2, needs above 1, 2 of 3 episodes",)

    course.add_episodes("A", episodes(-1))
    assert course.advance({"A": 0}) == ([], False), "a mean of exactly 1 is not above 1"
    course.add_episodes("A", episodes(3))
    assert course.advance({"A": 0}) == ([LessonChanged("height", 1, "Lesson1", "1")], False)


def test_a_negative_threshold_is_not_passed_by_smoothing_from_zero():
    course = curriculum({"threshold": -8}, None)
    course.add_episodes("A", episodes(-10))
    assert course.advance({"A": 0})[0] == []


def test_a_new_lesson_is_not_ended_by_the_last_one_s_rewards():
    course = curriculum({"threshold": 1, "require_reset": True}, {"threshold": 1}, None)
    course.add_episodes("A", episodes(5))
    assert course.advance({"A": 0})[1] is True
    assert course.advance({"A": 0}) == ([], False)

    course.load_state_dict(course.state_dict())
    course.add_episodes("A", episodes(5))
    assert course.advance({"A": 0})[0] == [LessonChanged("height", 2, "Lesson2", "2")]


def test_episodes_that_began_in_the_last_lesson_do_not_end_the_next():
    """An untrained policy lasts for a reward of 3 on the Moon, and of 1 at most under the second gravity."""
    gate = "completion_criteria:{threshold:1.5,min_lesson_length:5}"
    course = f"curriculum.gravity={{lessons:[{{value:1.62,{gate}}},{{value:99,{gate}}},{{value:99}}]}}"
    crowd = ("env.agents=40", "trainer.max_steps=4000", "trainer.learning_rate=0", "eval.interval=0", course)
    run = small_run("run", *crowd, listeners=[interrupt_at(1200)])
    assert run.summary().lessons == {"gravity": 1}
    assert resume("run").summary().lessons == {"gravity": 1}


def test_the_last_lesson_never_ends_even_with_criteria():
    course = curriculum(*[{"measure": "progress", "threshold": 0.1}] * 2)
    for _ in range(5):
        course.advance({"A": 1.0})
    assert course.lessons == {"height": 1} and course.describe() == ()


def test_a_gate_reads_any_logged_metric():
    run = small_run("run", gravity("measure:'Policy/Learning Rate',threshold:1.5e-4,below:true"))
    lines = [line.metrics for line in run.metrics() if LESSON in line.metrics]
    opened = [line["Policy/Learning Rate"] < 1.5e-4 for line in lines].index(True)
    assert [line[LESSON] for line in lines] == [0] * (opened + 1) + [1] * (len(lines) - opened - 1)


def test_a_gate_on_an_unknown_metric_is_an_error():
    with pytest.raises(InputError, match=r"logs no metric 'Policy/Entrpy'. Did you mean 'Policy/Entropy'"):
        small_run("run", gravity("measure:'Policy/Entrpy'"))


def test_whatever_waits_for_evaluations_that_never_come_is_named(caplog):
    waiting = (gravity("measure:'Evaluation/Score'"), "stop.score=1", "stop.patience=2")
    small_run("run", *waiting, "eval.interval=0", "trainer.max_steps=0")
    assert "no scores for stop.score, stop.patience, the lessons of 'gravity'" in caplog.text


def test_a_gate_on_an_unknown_behavior_is_an_error():
    with pytest.raises(InputError, match=r"no behavior '3DBal'. Did you mean '3DBall'"):
        settings_of(gravity("behavior:'3DBal'"))


@pytest.mark.slow
def test_a_resumed_run_is_in_the_lesson_that_it_was_in():
    course = gravity("measure:progress,threshold:0.2,require_reset:true", "measure:progress,threshold:0.7")
    received = []
    run = small_run("run", course, listeners=[interrupt_at(700)])
    assert run.summary().lessons == {"gravity": 1}

    resume("run", listeners=[received.append])
    assert [event.lesson for event in received if isinstance(event, LessonChanged)] == [1, 2]
    alone = small_run("alone", course)
    assert same_weights(run, alone) and curve(run) == curve(alone)

    resume("run", "run.reset=[lessons]", listeners=[received.append])
    assert run.summary().lessons == {"gravity": 0}


@pytest.mark.slow
def test_a_curriculum_ships_a_model_that_is_good_at_its_last_lesson(capsys):
    short = ("trainer.max_steps=120000", "trainer.summary_freq=2000", "eval.max_steps=100", "tracking=none")
    assert main([*short, "run.id=run", gravity("threshold:3,min_lesson_length:20", last="20")]) == 0
    assert "reward " in (output := capsys.readouterr().out) and "needs above 3" in output

    summary = find_run("run").summary()
    assert summary.lessons == {"gravity": 1}
    assert summary.behaviors["3DBall"].score > 8.5, "10 is the most in 100 decisions, and random has 0.3"


def test_scores_use_the_last_lesson_whatever_lesson_training_is_in():
    untrained = ("trainer.max_steps=0", "eval.episodes=50")

    def score(name, *overrides):
        return small_run(name, *untrained, *overrides).summary().behaviors["3DBall"].score

    heavy = score("heavy", "curriculum.gravity=30")
    assert score("taught", gravity("threshold:99", last="30")) == heavy
    assert score("asked", "curriculum.gravity=1", "eval.parameters.gravity=30") == heavy
    assert score("light", "curriculum.gravity=1") > 2 * heavy
