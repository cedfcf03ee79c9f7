"""Resuming a sweep by its name alone, and keeping its study in a database."""

import shutil
from pathlib import Path

import optuna
import pytest
import yaml

from mlrl.cli.main import main
from tests.formats.make import CURRENT
from tests.support.sweeps import RATES, summary, sweep

RESUME = ["sweep", "run.id=s", "run.resume=true"]


def test_a_resume_needs_neither_the_command_nor_its_files(pool):
    Path("Basic.yaml").write_text("behaviors: {Basic: {trainer_type: ppo, hyperparameters: {beta: 0.02}}}")
    Path("mine.yaml").write_text(
        "space: {network: [mlp, lstm]}\nminutes: 0.5\npruner: none\nconfirm_seeds: 0"
    )
    done = sweep("Basic.yaml", "mine.yaml", RATES, "trainer.epsilon=0.3")["trials"]["complete"]
    for name in ("Basic.yaml", "mine.yaml"):
        Path(name).unlink()
    assert main([*RESUME, f"sweep.trials={done + 2}"]) == 0
    assert summary()["trials"]["complete"] == len(pool.jobs) == done + 2
    trainer = pool.jobs[-1].config["trainer"]
    assert (trainer["beta"], trainer["epsilon"]) == (0.02, 0.3)
    assert main(RESUME) == 0 and len(pool.jobs) == done + 2


def test_a_sweep_of_the_first_release_resumes_by_name_in_its_own_space(pool):
    shutil.copytree(CURRENT / "sweep", "outputs/s")
    saved = yaml.safe_load(Path("outputs/s/config.yaml").read_text())
    for trials in (3, 4):
        assert main([*RESUME, f"sweep.trials={trials}"]) == 0
    assert [job.name for job in pool.jobs] == ["trial-2", "trial-3"]
    for job in pool.jobs:
        rate = job.config["trainer"]["learning_rate"]
        assert 1e-4 <= rate <= 1e-2
        assert (saved["trainer"] | {"learning_rate": rate}).items() <= job.config["trainer"].items()


@pytest.mark.slow
def test_a_database_holds_the_study_and_a_forced_sweep_leaves_the_old_study_alone(pool):
    words = RATES, "sweep.storage=sqlite:///studies.db", "sweep.confirm_seeds=0", "sweep.trials=1"
    sweep(*words)
    assert main([*RESUME, "sweep.trials=2"]) == 0 and not Path("outputs/s/study.log").exists()
    sweep(*words, "run.force=true")
    studies = optuna.get_all_study_summaries("sqlite:///studies.db")
    assert [(each.study_name[:1], each.n_trials) for each in studies] == [("s", 2), ("s", 1)]


def test_a_database_that_cannot_be_opened_leaves_no_folder_and_shows_no_password(capsys):
    sweep(RATES, "sweep.storage=nodriver://me:hunter22@localhost/studies", status=2)
    output = "".join(capsys.readouterr())
    assert "sweep.storage" in output and "hunter22" not in output and not Path("outputs").exists()
