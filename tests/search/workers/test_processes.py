"""Multiruns and sweeps in real worker processes."""

from pathlib import Path

import psutil
import pytest

from mlrl.cli.main import main
from mlrl.runs.folder import RunFolder
from tests.support.browser import open_page
from tests.support.mlflow import artifacts, runs, wait_for, with_store
from tests.support.sweeps import TINY, finished_runs, process, summary

FAULTY = """
import os
import gymnasium
from gymnasium.envs.classic_control import CartPoleEnv

class Faulty(CartPoleEnv):
    def __init__(self, fault=None):
        super().__init__()
        self.fault = fault

    def step(self, action):
        print("a game may print")
        if self.fault == "raise":
            raise KeyError("lever")
        if self.fault == "die":
            os._exit(7)
        with open("threads", "w") as file:
            file.write(os.environ["OMP_NUM_THREADS"])
        return super().step(action)

gymnasium.register("Faulty-v0", Faulty)
"""


@pytest.mark.slow
def test_a_run_that_raises_or_dies_is_recorded_and_the_others_continue(monkeypatch, tmp_path):
    Path("faulty_game.py").write_text(FAULTY)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("MLRL_TRUSTED_MODULES", "faulty_game")
    monkeypatch.setattr("mlrl.search.workers.processes.cores", lambda: 3)
    monkeypatch.setattr("mlrl.search.runner._MAX_ATTEMPTS", 1)
    game = ["env=gym", "env.id=faulty_game:Faulty-v0", "env.kwargs.fault=raise,die,none", "eval.episodes=1"]
    assert main(["-m", *game, "trainer.max_steps=50", "tracking=none", "run.id=m"]) == 1
    failures = summary("m")["failures"]
    assert "lever" in failures["trial-0"] and "ended with status 7" in failures["trial-1"]
    assert [summary(f"m/trial-{n}")["status"] for n in range(3)] == ["failed", "failed", "finished"]
    assert Path("threads").read_text() == "3" and not psutil.Process().children()


@pytest.mark.slow
def test_a_sweep_survives_kills_of_a_worker_and_of_the_driver_and_its_winner_trains():
    root = with_store()
    command = [
        "sweep",
        *TINY,
        "trainer.learning_rate=1e-7",
        "sweep.space.trainer.learning_rate=1e-6,5e-3,1e-2",
    ]
    command += ["sweep.trials=6", "sweep.finalists=1", "sweep.confirm_seeds=5", "sweep.pruner=none"]
    command += ["run.id=s", "run.checkpoint_interval=500", "run.keep_checkpoints=0"]

    def kill_during(trial, victim):
        first = wait_for(lambda: sorted(Path("outputs/s", trial).glob("checkpoints/step-*")))[0]
        victim().kill()
        return first, first.stat().st_mtime_ns

    with process("mlrl", *command, "tracking=none") as driver:
        checkpoints = [kill_during("trial-1", lambda: driver.children()[0])]
        wait_for(lambda: "trial-2" in finished_runs())
        (orphan,) = driver.children()
        before = finished_runs()
        checkpoints.append(kill_during("trial-4", lambda: driver))
    assert main([*command, "run.resume=true", "tracking=mlflow"]) == 0
    wait_for(lambda: not orphan.is_running() or orphan.status() == psutil.STATUS_ZOMBIE)

    result = summary()
    assert result["trials"] == {"complete": 6, "pruned": 0, "failed": 0} and result["verdict"] == "better"
    assert all(path.stat().st_mtime_ns == written for path, written in checkpoints)
    assert len(list(Path("outputs/s").glob("trial-*"))) == 6 and before.keys() < finished_runs().keys()
    for number in range(6):
        steps = [(line.step, *line.metrics) for line in RunFolder(root / f"s/trial-{number}").metrics()]
        assert len(set(steps)) == len(steps)

    tracked = {Path(folder).name: run for folder, run in runs(root, by="mlrl.folder").items()}
    parent = tracked.pop("s")
    assert tracked.keys() == finished_runs().keys() and {"report.html", "best.yaml"} <= artifacts(
        root, parent
    )
    assert {run.data.tags["mlflow.parentRunId"] for run in tracked.values()} == {parent.info.run_id}
    assert {run.info.status for run in [parent, *tracked.values()]} == {"FINISHED"}

    with open_page() as page:
        page.goto((root / "s/report.html").as_uri())
        assert "is better than your settings" in page.inner_text("#verdict")
        assert all(f"trial-{number}" in page.text_content("#trials") for number in range(6))
        words = page.inner_text("#command").split()
    assert main([*words[1:], "seed=77", "run.id=winner", "tracking=none"]) == 0
    assert summary("winner")["behaviors"]["Basic"]["score"] > 0.9
