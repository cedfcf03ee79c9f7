from pathlib import Path

import pytest

from mlrl.runs.records import Finding
from tests.support.faulty import walk
from tests.support.sweeps import TINY, InlinePool, sweep

SEARCH = "trainer.learning_rate=1e-3,1e-4", "sweep.sampler=grid", "sweep.confirm_seeds=0", "eval.episodes=2"


def trials():
    return len(list(Path("outputs/s").glob("*/summary.json")))


@pytest.mark.slow
def test_a_fault_of_the_game_stops_a_sweep_unless_it_is_told_to_go_on(monkeypatch, capsys):
    monkeypatch.setattr("mlrl.search.runner.ProcessPool", InlinePool)
    monkeypatch.setattr("mlrl.search.sweep.results.write_sweep_report", lambda report, path: path.touch())
    words = *TINY[2:], "trainer.max_steps=600", *walk("blind"), *SEARCH
    summary = sweep(*words, status=1)
    assert [finding["id"] for finding in summary["findings"]] == ["constant_observations"]
    assert "sweep.stop_on_game_error=false" in capsys.readouterr().err
    assert trials() == 1

    assert sweep(*words, "run.resume=true", "sweep.stop_on_game_error=false")["status"] == "finished"
    assert trials() == 3


@pytest.mark.parametrize(("cured", "workers"), [(True, 1), (False, 1), (False, 2)])
def test_a_default_sweep_stops_only_if_the_recipe_shows_the_fault_too(pool, cured, workers):
    fault = Finding(id="no_reward", severity="error", behavior="Basic", message="All episodes scored 0.")
    pool.curve = lambda config, fraction: fraction
    pool.findings = lambda config: [] if cured and config["network"]["normalize"] else [fault]
    budget = "sweep.trials=4", "sweep.confirm_seeds=0", "sweep.pruner=none", f"run.workers={workers}"
    summary = sweep(*budget, status=0 if cured else 1)
    assert summary["trials"]["complete"] == (4 if cured else 2)
