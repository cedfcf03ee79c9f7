"""What multiruns and sweeps show and record about their runs, which here train in this process."""

import signal
from dataclasses import replace
from pathlib import Path

import pytest
from gymnasium.envs.classic_control import CartPoleEnv

from mlrl.cli.main import main
from mlrl.search.workers.execution import execute
from mlrl.search.workers.messages import INTERRUPTED
from tests.support.sweeps import InlinePool, summary

GAME = [
    *("env=gym", "env.id=CartPole-v1", "env.num_envs=1", "tuned=none", "tracking=none", "run.id=s"),
    *("trainer.max_steps=96", "trainer.buffer_size=32", "trainer.batch_size=32", "network.hidden_units=8"),
    *("eval.episodes=2", "eval.max_steps=3"),
]
MULTIRUN = ["-m", *GAME, "seed=1,2"]
SWEEP = ["sweep", *GAME, "trainer.beta=0.1,0.2", "sweep.trials=2", "sweep.confirm_seeds=1"]


@pytest.fixture(autouse=True)
def _in_this_process(monkeypatch):
    monkeypatch.setattr("mlrl.search.runner.ProcessPool", InlinePool)


@pytest.mark.slow
@pytest.mark.parametrize(("command", "runs"), [(MULTIRUN, 2), (SWEEP, 4)])
def test_every_score_of_cut_episodes_says_so(command, runs, capsys):
    assert main(command) == 0
    lines, _, results = capsys.readouterr().out.rpartition("(2 of 2 episodes cut short)  ")
    ended = [line for line in lines.splitlines() if ": complete" in line]
    assert len(ended) == runs and all("(2 of 2 episodes cut short)" in line for line in ended[:-1])
    assert "cut short" in results and "cut short" in Path("outputs/s/report.html").read_text("utf-8")


def test_a_report_notes_cut_episodes_and_counts_progress_toward_stop_minutes(monkeypatch):
    reports = []
    monkeypatch.setattr("tests.support.sweeps.execute", lambda job, _: execute(job, reports.append))
    assert main([*MULTIRUN, "stop.minutes=10", "eval.interval=32"]) == 0
    report = next(report for report in reports if report.score is not None)
    assert report.cut_note == " (2 of 2 episodes cut short)"
    assert replace(report, max_steps=10**9, seconds=150).fraction == 0.25


def test_trials_with_no_real_step_limit_obey_stop_score(monkeypatch):
    monkeypatch.setattr("mlrl.training.evaluation.selection._SHORTEST_GAP", 50)
    limits = ["trainer.max_steps=1e9", "stop.score=3", "stop.minutes=1", "sweep.confirm_seeds=0"]
    assert main([*SWEEP, *limits]) == 0
    assert [summary(f"s/trial-{number}")["stop_reason"] for number in (0, 1)] == ["score", "score"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "run"), [(MULTIRUN, "trial-1"), (SWEEP, "trial-1"), (SWEEP, "confirm-baseline-1000000")]
)
def test_a_resume_in_a_broken_game_keeps_the_interrupted_run(command, run, monkeypatch, capsys):
    def execute_until_ctrl_c(job, _):
        result = execute(job, lambda report: INTERRUPTED if job.name == run else None)
        if job.name == run:
            signal.raise_signal(signal.SIGINT)
        return result

    def crash(*_, **__):
        raise RuntimeError("no licence")

    command = [*command, "seed=0" if command is SWEEP else "eval.interval=32"]
    with monkeypatch.context() as patch:
        patch.setattr("tests.support.sweeps.execute", execute_until_ctrl_c)
        assert main(command) == 130
    before = summary(f"s/{run}")
    assert before["status"] == "interrupted"

    with monkeypatch.context() as patch:
        patch.setattr(CartPoleEnv, "step", crash)
        assert main([*command, "run.resume=true"]) == 1
    assert "no licence" in capsys.readouterr().err and summary(f"s/{run}") == before

    assert main([*command, "run.resume=true"]) == 0
    assert summary(f"s/{run}")["status"] == "finished"
