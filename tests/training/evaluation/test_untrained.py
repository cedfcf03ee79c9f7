import shutil
from types import SimpleNamespace

import numpy as np
import pytest

from mlrl.training.evaluation.untrained import UntrainedScore
from mlrl.training.rollout.episodes import Episodes
from tests.support.runs import finished_run, interrupt_at, resume, small_run


def step(began=(), ended=None, team=0):
    """`ended` gives each agent's return."""
    episodes = None
    if ended:
        agents, returns = np.array(list(ended)), np.array(list(ended.values()), float)
        episodes = Episodes(agents, returns, 0 * returns, 0 * agents, np.zeros(len(agents), bool))
    return SimpleNamespace(team=team, began=np.array(began, int), ended=episodes)


def untrained(folder):
    return folder.summary().behaviors["3DBall"].untrained


def test_a_long_first_episode_counts_and_the_later_short_ones_do_not():
    score = UntrainedScore(collecting=True)
    score.add(step(began=range(10)), updated=False)
    score.add(step(began=range(9), ended=dict.fromkeys(range(9), 1)), updated=True)
    score.add(step(began=range(9), ended=dict.fromkeys(range(9), 50)), updated=True)
    assert score.baseline is None
    score.add(step(began=[9], ended={9: 11}), updated=True)
    assert score.baseline.as_dict() == {"mean": 2, "std": 3, "episodes": 10}


def test_two_teams_that_learn_together_have_no_baseline():
    score = UntrainedScore(collecting=True)
    score.add(step(began=range(10)), updated=False)
    score.add(step(began=range(10, 20), team=1), updated=False)
    score.add(step(ended=dict.fromkeys(range(10), 1)), updated=False)
    assert score.baseline is None


@pytest.mark.slow
def test_a_resume_keeps_the_baseline_unless_the_game_has_changed():
    whole = untrained(finished_run("whole"))
    assert 0.5 < whole.mean < 2.5 and whole.episodes >= 10

    small_run("parts", listeners=[interrupt_at(0)])
    assert untrained(resume("parts")) == whole
    assert untrained(resume("parts", "trainer.max_steps=2100", "curriculum.gravity=3")) is None


def test_a_run_that_was_killed_before_its_first_checkpoint_gets_its_baseline_on_a_resume():
    killed = finished_run("killed")
    whole = untrained(killed)
    shutil.rmtree(killed.checkpoints)
    for path in (killed.summary_path, killed.metrics_path, *killed.path.glob("*.onnx")):
        path.unlink()
    assert whole and untrained(resume("killed")) == whole


@pytest.mark.parametrize(
    "override", ["run.init_from=first", "curriculum=3dball_gravity", "eval.parameters.gravity=20"]
)
def test_first_episodes_that_are_not_comparable_are_no_baseline(override):
    finished_run("first")
    assert untrained(small_run("run", override, "trainer.max_steps=900")) is None
