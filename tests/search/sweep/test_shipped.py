"""Every file in sweeps/ runs from start to end, on its real game and with a tiny budget."""

import pytest

from mlrl.cli.main import main
from mlrl.search.sweep.files import shipped_sweeps
from tests.support.sweeps import InlinePool, summary

SHORT = ["tracking=none", "eval.episodes=2", "eval.max_steps=4"]
BUDGET = ["sweep.trials=2", "sweep.trial_steps=256", "sweep.confirm_seeds=0", "eval.interval=64"]


@pytest.mark.slow
@pytest.mark.parametrize("name", shipped_sweeps())
def test_a_shipped_sweep_runs(name, monkeypatch, request):
    monkeypatch.setattr("mlrl.search.runner.ProcessPool", InlinePool)
    words = [*SHORT, *BUDGET, "run.id=s"]
    if name == "bc":
        demos = request.getfixturevalue("unity_files") / "demos"
        words += ["env=3dball", f"cloning.demo_path={demos / 'Expert3DBall.demo'}"]
    assert main(["sweep", name, *words]) == 0
    trials = summary()["trials"]  # A trial that is shorter than its buffer counts as pruned.
    assert (trials["complete"] + trials["pruned"], trials["failed"]) == (2, 0)
    for trial in (0, 1):
        assert all(each["steps"] >= 256 for each in summary(f"s/trial-{trial}")["behaviors"].values())
