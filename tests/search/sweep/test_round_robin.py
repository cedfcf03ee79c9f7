"""Sweeps of tiny self-play runs."""

from pathlib import Path
from statistics import fmean

import pytest

from mlrl.cli.main import main
from mlrl.core.events import Score
from tests.support.sweeps import InlinePool, summary

SWEEP = [
    *("sweep", "env=pettingzoo", "env.id=tictactoe_v3", "self_play=default", "tuned=none", "tracking=none"),
    *("run.id=s", "env.num_envs=16", "network.hidden_units=16", "trainer.buffer_size=64"),
    *("trainer.batch_size=64", "trainer.max_steps=160", "eval.interval=40", "eval.episodes=8"),
    *("trainer.learning_rate=0", "sweep.space.trainer.learning_rate=0,1e-2", "sweep.sampler=grid"),
]


@pytest.fixture(autouse=True)
def _in_this_process(monkeypatch):
    monkeypatch.setattr("mlrl.search.runner.ProcessPool", InlinePool)


@pytest.mark.slow
def test_with_no_opponents_the_confirmed_runs_play_a_round_robin(capsys):
    assert main([*SWEEP, "sweep.confirm_seeds=2"]) == 0
    result = summary()
    rates, winner = result["round_robin"], result["winner"]
    assert len(rates) == 4 and fmean(rates.values()) == pytest.approx(0.5) and len(set(rates.values())) > 1
    for label, entry in result["confirmation"].items():
        assert entry["values"] == [rates[run] for run in sorted(rates) if label in run]
    assert winner == max(
        result["confirmation"], key=lambda label: fmean(result["confirmation"][label]["values"])
    )
    assert "Round-robin" in capsys.readouterr().out
    assert "Round-robin win rate" in Path("outputs/s/report.html").read_text("utf-8")


@pytest.mark.slow
def test_with_no_confirmation_the_round_robin_overrules_the_order_of_the_search(monkeypatch):
    def the_last_wins(runs, settings, logs):
        return {run: Score(float(run == runs[-1]), 0, 8) for run in runs}

    monkeypatch.setattr("mlrl.search.sweep.confirmation.round_robin", the_last_wins)
    monkeypatch.setattr("mlrl.search.sweep.trials.SearchPhase.finalists", lambda self: [0, 1])
    assert main([*SWEEP, "sweep.confirm_seeds=0"]) == 0
    assert summary()["round_robin"] == {"trial-0": 0, "trial-1": 1} and summary()["winner"] == "trial-1"


@pytest.mark.slow
def test_round_robin_games_that_were_cut_are_reported(monkeypatch, capsys):
    def stalemates(runs, settings, logs):
        return dict.fromkeys(runs, Score(0.5, 0, 8, cut=8))

    monkeypatch.setattr("mlrl.search.sweep.confirmation.round_robin", stalemates)
    assert main([*SWEEP, "sweep.confirm_seeds=1"]) == 0
    assert "(8 of 16 episodes cut short)" in Path("outputs/s/report.html").read_text("utf-8")


@pytest.mark.slow
def test_with_opponents_every_run_is_scored_against_them_alone():
    assert main([*SWEEP[1:6], "run.id=rival", "trainer.max_steps=10", "eval.episodes=2"]) == 0
    assert main([*SWEEP, "sweep.confirm_seeds=1", "sweep.objective=score", "eval.opponents=[rival]"]) == 0
    runs = [summary(f"s/{path.parent.name}") for path in Path("outputs/s").glob("*/summary.json")]
    assert [run["behaviors"]["tictactoe_v3"]["score_against"] for run in runs] == [["rival"]] * 4
    assert "round_robin" not in summary()
    assert all(entry["values"] == entry["scores"] for entry in summary()["confirmation"].values())
