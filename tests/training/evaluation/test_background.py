"""Evaluation beside training, in a game whose evaluation copy plays only when the test lets it."""

import threading
from dataclasses import replace

import numpy as np
import pytest
import torch

from mlrl.core.errors import MlrlError, NonFiniteError
from mlrl.core.events import SCORE, Evaluated, Progressed, Stop, Summary
from mlrl.envs import ENVIRONMENTS
from mlrl.envs.base import Frame
from mlrl.networks.compute import Compute
from mlrl.networks.policy import PolicyActor
from mlrl.runs.folder import RunFolder
from mlrl.training.behavior import BehaviorTrainer
from mlrl.training.checkpoints.saved_run import SavedRun
from mlrl.training.run import Run, train
from tests.support import rounds
from tests.support.runs import SMALL, settings_of

LEARNS = "run.id=run", "trainer.learning_rate=0.01", "eval.deterministic=true", "trainer.summary_freq=100"


@pytest.fixture
def gate(monkeypatch):
    """Until it is set, the evaluation's game sends empty frames, as a slow player does."""
    gate, receive = threading.Event(), rounds._LeverGame.receive
    monkeypatch.setitem(ENVIRONMENTS._classes, "lever", rounds.Lever)
    monkeypatch.setattr(rounds.Lever, "external", True)
    monkeypatch.setattr(
        rounds._LeverGame, "send", lambda self, actions: setattr(self, "_actions", actions.get("Lever"))
    )
    monkeypatch.setattr(
        rounds._LeverGame,
        "receive",
        lambda self: Frame() if self.scoring and not gate.wait(0.01) else receive(self),
    )
    yield gate
    assert not [thread for thread in threading.enumerate() if "evaluation" in thread.name]


def lever(*overrides):
    return replace(settings_of(*SMALL, *LEARNS, *overrides), env=rounds.Lever())


def at_step(step, action):
    return lambda event: action() if isinstance(event, Summary) and event.step == step else None


def scores(settings):
    lines = RunFolder(settings.run.path).metrics()
    return {line.step: line.metrics[SCORE] for line in lines if SCORE in line.metrics}


def true_score(policy):
    inputs = [np.ones((1, 4), np.float32)], np.ones((1, 0), bool), np.zeros((1, 0), np.float32)
    return PolicyActor(policy, Compute(), None).act(*inputs).actions.continuous[0, 0]


def test_the_policy_that_reached_the_score_is_exported_although_training_went_on(gate):
    settings = lever("eval.interval=1000", "stop.score=-1", "trainer.max_steps=1e9")
    summary = RunFolder(train(settings, [at_step(1900, gate.set)]).folder).summary()
    result, saved = summary.behaviors["Lever"], SavedRun.open("run")
    assert (summary.stop_reason, result.model_step) == ("score", 1000) and result.steps >= 1900
    assert scores(settings) == {1000: pytest.approx(result.score)}
    assert true_score(saved.policy("Lever", "best")) == pytest.approx(result.score)
    assert true_score(saved.policy("Lever", "last")) > result.score


@pytest.mark.slow
def test_training_waits_so_that_every_interval_gets_the_score_that_it_would_have_had(gate, monkeypatch):
    monkeypatch.setattr("mlrl.training.reporter._PROGRESS_SECONDS", 0)
    beside, alone, waited_at = lever("eval.interval=500"), lever("eval.interval=500", "run.id=alone"), []

    def release(event):
        if isinstance(event, Progressed) and event.evaluation_steps:
            waited_at.append(event.step)
            gate.set()

    train(beside, [release])
    monkeypatch.setattr(rounds.Lever, "external", False)
    train(alone)
    assert waited_at[0] == 1000 and list(scores(beside)) == [500, 1000, 1500, 2000]
    assert scores(beside) == scores(alone)


def test_the_default_schedule_never_waits(gate):
    settings = lever()
    train(settings, [at_step(2000, gate.set)])
    first, last = scores(settings)
    assert first < 200 and last == 2000


@pytest.mark.parametrize("stop", [Stop("interrupted", "interrupted"), Stop("pruned", evaluate=False)])
def test_a_stop_does_not_wait_and_a_resume_evaluates_at_once(gate, stop):
    settings = lever("eval.interval=1000")
    train(settings, [at_step(1500, lambda: stop)])
    assert scores(settings) == {}
    gate.set()
    train(replace(settings, run=replace(settings.run, resume=True)))
    assert list(scores(settings)) == [1500, 2000]


def test_an_interrupt_ends_the_wait(gate):
    def interrupt(event):
        if isinstance(event, Summary) and event.step == 2000:
            threading.Timer(0.1, run.interrupt).start()

    with Run(lever("eval.interval=1000", "trainer.max_steps=3000"), [interrupt]) as run:
        with run.handling_errors():
            run.train()
        summary = run.finish(Stop("never returned")).summary
    assert (summary["status"], summary["behaviors"]["Lever"]["model_step"]) == ("interrupted", 2000)


def test_a_score_that_has_arrived_survives_an_interrupt(gate):
    def interrupt():
        gate.set()
        run.state.selector.pending.comparison.result()
        run.interrupt()

    with Run(settings := lever("eval.interval=1000"), [at_step(1500, interrupt)]) as run:
        summary = run.finish(run.train()).summary
    assert list(scores(settings)) == [summary["behaviors"]["Lever"]["model_step"]] == [1000]


def test_a_run_that_diverges_exports_the_policy_that_was_being_scored(gate, monkeypatch):
    learn = BehaviorTrainer.learn

    def diverge(self):
        if self.step > 1000:
            torch.nn.init.constant_(self.algorithm.policy.mean.weight, torch.nan)
            threading.Timer(0.1, gate.set).start()
        learn(self)

    monkeypatch.setattr(BehaviorTrainer, "learn", diverge)
    with pytest.raises(NonFiniteError):
        train(settings := lever("eval.interval=1000"))
    result = RunFolder(settings.run.path).summary().behaviors["Lever"]
    assert (result.model_is, result.model_step) == ("best", 1000)


def test_a_failed_evaluation_ends_the_run_with_its_error_and_a_checkpoint(gate, monkeypatch):
    def fail(self, seed=None):
        if self.scoring:
            raise MlrlError("the evaluation player quit")

    monkeypatch.setattr(rounds._LeverGame, "reset", fail)
    with pytest.raises(MlrlError, match="the evaluation player quit"):
        train(settings := lever("eval.interval=1000"))
    assert RunFolder(settings.run.path).summary().status == "failed"
    assert SavedRun.open("run").behaviors == ["Lever"]


def test_a_listener_can_stop_the_run_at_a_score_that_arrives_after_the_last_step(gate):
    def prune(event):
        return Stop("pruned", evaluate=False) if isinstance(event, Evaluated) else None

    release = at_step(2000, threading.Timer(0.1, gate.set).start)
    assert train(lever("eval.interval=1500"), [release, prune]).summary["stop_reason"] == "pruned"
