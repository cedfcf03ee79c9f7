import signal
from pathlib import Path

import pytest

from mlrl.cli.main import main
from mlrl.envs.unity.settings import UnitySettings
from mlrl.runs.folder import RunFolder
from tests.support.players import launcher
from tests.support.sweeps import InlinePool, finished_runs, peaked, summary


def multirun(*words):
    return main(["-m", "env=basic", "tracking=none", "run.id=m", *words])


def test_groups_and_values_combine_and_a_resume_adds_seeds(pool, capsys):
    assert multirun("seed=1,2", "network=mlp,lstm", "run.workers=3") == 0
    ran = [(job.config["seed"], job.config["network"]["name"]) for job in pool.jobs]
    assert ran == [(1, "mlp"), (1, "lstm"), (2, "mlp"), (2, "lstm")]
    assert "network=lstm" in capsys.readouterr().out.partition("Top beats it")[2]
    before = finished_runs("m")
    assert multirun("network=lstm,mlp", "seed=range(3)", "run.resume=true") == 0
    assert [job.config["seed"] for job in pool.jobs[4:]] == [0, 0]
    assert before.items() < finished_runs("m").items() and summary("m")["runs"] == {
        "finished": 6,
        "failed": 0,
    }
    assert multirun("network=lstm,mlp", "seed=range(3)", "run.resume=true", "trainer.beta=0.1") == 2
    assert "trainer.beta was absent and is now 0.1" in capsys.readouterr().err


def test_a_failed_run_is_tried_again_on_a_resume(pool, capsys):
    def curve(config, fraction):
        if config["seed"] == 1:
            raise RuntimeError("[bold]out of memory")
        return 1

    pool.curve = curve
    assert multirun("seed=1,2") == 1
    assert "trial-0: failed ([bold]out of memory)" in capsys.readouterr().out
    pool.curve = peaked
    assert multirun("seed=1,2", "run.resume=true") == 0
    assert [job.name for job in pool.jobs] == ["trial-0", "trial-1", "trial-0"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["trainer.lambd=0.5,2"], "trainer.lambd=2"),
        (["trainer.beta=interval(0, 1)"], "Use choice or range"),
        (["seed=range(10001)"], "over 10,000"),
        (["tracking=none,mlflow"], "one value for the whole multirun"),
        (["sweep.trials=3"], "mlrl sweep"),
        (["env=unity", "seed=1,2", "run.workers=2"], "Unity Editor"),
        (["env=gym", "env.id=Nope-v0,Nope-v1"], "Nope"),
    ],
)
def test_bad_input_exits_2_before_any_run(pool, capsys, words, message):
    assert multirun(*words) == 2
    assert message in capsys.readouterr().err and not pool.jobs


def test_runs_without_an_environment_can_train_in_parallel(pool):
    Path("a.demo").touch()
    assert multirun("env=none", "trainer=bc", "cloning.demo_path=a.demo", "seed=1,2", "run.workers=2") == 0
    assert len(pool.jobs) == 2


def test_tuned_settings_are_announced_once(pool, capsys):
    assert main(["-m", "env=basic", "seed=1,2,3", "tracking=none"]) == 0
    assert capsys.readouterr().err.count("Using the settings in tuned/ppo/basic.yaml") == 1


def test_all_runs_of_a_build_get_the_number_of_players_that_was_measured_once(pool, monkeypatch):
    measured = []
    monkeypatch.setattr(UnitySettings, "measure_copies", lambda _, runs, stop: measured.append(runs) or 5)
    words = ["env=unity", f"env.path={launcher('build', ['true'])}", "env.no_graphics=true", "run.workers=2"]
    words.append("trainer.learning_rate=1e-3")
    assert multirun(*words, "seed=1,2") == multirun(*words, "seed=1,2,3", "run.resume=true") == 0
    assert [job.config["env"]["num_envs"] for job in pool.jobs] == [5, 5, 5] and measured == [2]


def build_words(program):
    return "env=unity", f"env.path={launcher('build', program)}", "env.no_graphics=true", "seed=1,2"


def test_ctrl_c_ends_the_measurement_of_players_and_keeps_no_number(pool, monkeypatch):
    def interrupted_game(environment):
        signal.raise_signal(signal.SIGINT)
        yield 0.0

    monkeypatch.setattr("mlrl.envs.unity.settings.play_randomly", interrupted_game)
    assert multirun(*build_words(["true"])) == 130
    assert not pool.jobs and RunFolder(Path("outputs/m")).info().num_envs == {}


def test_a_build_that_never_started_is_measured_again_on_a_resume(monkeypatch):
    monkeypatch.setattr("mlrl.search.runner.ProcessPool", InlinePool)
    words = build_words(["false"])
    assert multirun(*words) == 1
    monkeypatch.setattr(UnitySettings, "measure_copies", lambda *_: 2)
    assert multirun(*words, "run.resume=true") == 1
    assert RunFolder(Path("outputs/m/trial-0")).config()["env"]["num_envs"] == 2
