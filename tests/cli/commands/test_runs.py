import json
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from mlrl.cli.main import main
from mlrl.core.events import SCORE
from mlrl.runs.folder import RunFolder
from mlrl.runs.records import RunSummary
from mlrl.utils.files import write_text
from tests.support.mlflow import end_run, runs, start_run, train, with_store

RELEASED = Path(__file__).parents[2] / "formats" / "run-1-checkpoint-1.tar.xz"


def gym_run(path, game="CartPole-v1", trainer="ppo", rate=0.001, **config):
    env = {"name": "gym", "id": game, "kwargs": {"password": "hunter2"}}
    return start_run(path, env=env, trainer={"name": trainer, "learning_rate": rate}, **config)


@pytest.fixture
def listed(capsys):
    def listed(*words):
        capsys.readouterr()
        assert main(["runs", "--json", *words]) == 0
        return {run["id"]: run for run in json.loads(capsys.readouterr().out)["runs"]}

    return listed


@pytest.fixture
def study():
    old = end_run(train(gym_run("outputs/old", rate=3e-4), [5]), score=500.0)
    old.write_info(old.info(), started="2020-01-01T12:00:00+00:00")
    start_run("outputs/m", kind="multirun").write_summary(RunSummary(status="finished"))
    end_run(train(gym_run("outputs/m/trial-0", trainer="dqn"), [10]), score=20.0)
    end_run(train(gym_run("outputs/m/trial-1", "Acrobot-v1"), [20]), score=-90.0)


def test_each_way_for_a_run_to_end_is_told_apart(listed):
    live = train(gym_run("outputs/live"), [10, 20])
    with train(gym_run("outputs/killed"), [10]).metrics_path.open("a") as file:
        file.write('{"behavior": "Ball", "st')
    stopped = gym_run("outputs/stopped")
    for step, score in ((10, 7.0), (20, 3.0)):
        stopped.append_metrics("Ball", step, 0, {SCORE: score})
    stopped.model("Ball").touch()
    stopped.write_summary(
        RunSummary(status="interrupted", behaviors={"Ball": {"steps": 25, "model_step": 10}})
    )
    gym_run("outputs/failed").write_summary(RunSummary(status="failed", error="no login with hunter2"))
    RunFolder(Path("outputs/early")).write_info()
    end_run(gym_run("outputs/nan"), score=float("nan"))
    end_run(gym_run("outputs/summary")).summary_path.write_text("{")
    end_run(gym_run("outputs/config")).config_path.write_bytes(b"\0")
    with live.lock():
        found = listed()
    assert {
        name: (run["status"], run["steps"], run["score"], run["score_from"]) for name, run in found.items()
    } == {
        "live": ("running", 20, 20, "training"),
        "killed": ("killed", 10, 10, "training"),
        "stopped": ("interrupted", 25, 3, "evaluation"),
        "failed": ("failed", 0, None, None),
        "early": ("killed", 0, None, None),
        "nan": ("finished", 30, None, "final"),
        "summary": ("damaged", 0, None, None),
        "config": ("damaged", 30, 99, "final"),
    }
    assert found["stopped"]["model"] == str(stopped.model("Ball"))
    assert found["killed"]["model"] is None
    assert found["failed"]["problem"] == "no login with ***"
    assert "summary.json is damaged" in found["summary"]["problem"]
    assert main(["runs"]) == 0


def test_an_ml_agents_run_shows_its_behavior_and_that_behaviors_trainer(listed):
    env = {"name": "unity", "path": "C:\\Builds\\Racer.exe"}
    behaviors = {"Ball": {"trainer": {"name": "sac", "learning_rate": 0.5}}}
    end_run(start_run("results/first", env=env, trainer={"name": "ppo"}, behaviors=behaviors))
    run = listed("learning_rate=0.5")["first"]
    assert (run["env"], run["trainer"]) == ("Ball", "sac")


def test_the_released_runs_are_listed_and_left_unchanged(listed):
    with tarfile.open(RELEASED) as archive:
        archive.extractall(filter="data")
    before = set(Path().rglob("*"))
    found = listed()
    assert set(Path().rglob("*")) == before
    assert len(found) == len(list(Path().rglob("run.json")))
    assert {run["status"] for run in found.values()} == {"finished"}
    assert (found["gym"]["env"], found["gym"]["steps"], found["gym"]["score"]) == ("CartPole-v1", 96, 8)
    assert (found["confirmed"]["kind"], found["confirmed"]["score_from"]) == ("sweep", "winner")
    assert found["multirun/trial-1"]["parent"] == "multirun"


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("--sort score", "old m/trial-0 m/trial-1 m"),
        ("--sort score --reverse --limit 2", "m/trial-1 m/trial-0"),
        ("--since yesterday --sort score --limit 1", "m/trial-0"),
        ("started<2021-01-01", "old"),
        ("env=CartPole-v1 --sort learning_rate", "old m/trial-0"),
        ("env=acro*", "m/trial-1"),
        ("env=gym kind=run trainer!=dqn --sort id", "m/trial-1 old"),
        ("trainer=dqn,sac", "m/trial-0"),
        ("trainer.learning_rate=3e-4", "old"),
        ("m score>=20", "m/trial-0"),
        ("env.kwargs.password=hunter2", ""),
    ],
)
def test_filters_and_sorting(study, listed, words, expected):
    assert list(listed(*words.split())) == expected.split()


def test_a_metric_is_a_key_too(study, listed):
    assert list(listed("Environment/Cumulative Reward>10")) == ["m/trial-1"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--sort scor", "Did you mean score?"),
        ("name=ppo", "env.name or trainer.name"),
        ("score>high", "a number"),
        ("--since soon", "not a time"),
        ("nowhere", "not an mlrl run"),
        ("delete", "required"),
        ("delete trainer=sac --yes", "no run matches"),
    ],
)
def test_bad_input_is_named(study, capsys, words, message):
    assert main(["runs", *words.split()]) == 2
    assert message in capsys.readouterr().err


def test_the_table_folds_groups_until_a_question_needs_their_runs(study, capsys):
    def table(*words):
        assert main(["runs", *words]) == 0
        return capsys.readouterr().out

    folded = table("--show", "password")
    assert "multirun of 2 runs" in folded
    assert "***" in folded
    assert "trial-0" not in folded
    for words in (["--all"], ["m"], ["--sort", "score"], ["trainer=dqn"]):
        assert "m/trial-0" in table(*words)


def test_listing_imports_nothing_heavy(study):
    script = "import sys; from mlrl.cli.main import main; main(['runs']); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"torch", "numpy", "pandas", "mlflow", "hydra"}.intersection(modules)


@pytest.mark.parametrize(("answer", "status"), [(None, 2), ("", 1), ("y", 0)])
def test_delete_asks_first(study, monkeypatch, answer, status):
    monkeypatch.setattr("sys.stdin.isatty", lambda: answer is not None)
    monkeypatch.setattr("builtins.input", lambda question: answer)
    assert main(["runs", "delete", "m"]) == status
    assert Path("outputs/m").exists() == bool(status)
    assert Path("outputs/old").exists()


def test_delete_keeps_what_the_run_did_not_write(study, capsys):
    end_run(start_run("outputs/old/.replaced"))
    end_run(start_run("outputs/old/retry"))
    mine = {"outputs/old/notes.md", "outputs/old/logs/mine.log", "outputs/m/trial-0/tuned.onnx"}
    for name in (*mine, "outputs/old/logs/Player-0.log", "outputs/m/logs/worker-0.log"):
        write_text(Path(name), "text")
    assert main(["runs", "delete", "old", "m", "--yes"]) == 0
    left = {path.as_posix() for path in Path().rglob("[!.]*") if path.is_file() and "retry" not in path.parts}
    assert left == mine
    assert RunFolder(Path("outputs/old/retry")).status() == "finished"
    assert "was kept" in capsys.readouterr().out


def test_a_groups_runs_are_found_by_its_tags_and_a_sweep_has_its_winners_model(study, listed):
    sweep = start_run("outputs/s", kind="sweep", tracking={"tags": {"team": "red"}})
    sweep.write_summary(RunSummary(status="finished", winner="trial-1"))
    winner = end_run(gym_run("outputs/s/trial-1", tracking={"name": "none", "tags": {}}))
    found = listed("team=red")
    assert set(found) == {"s", "s/trial-1"}
    assert found["s"]["model"] == str(winner.model("Ball"))


def test_delete_refuses_running_runs_and_a_sweeps_trials(study, capsys):
    start_run("outputs/s", kind="sweep")
    end_run(start_run("outputs/s/trial-0"))
    before = set(Path().rglob("[!.]*"))
    for running, named in (("old", "old"), ("m", "m/trial-0"), ("m/trial-1", "m")):
        with RunFolder(Path("outputs", running)).lock():
            assert main(["runs", "delete", "s", named, "--yes"]) == 2
        assert "is running" in capsys.readouterr().err
    assert main(["runs", "delete", "s/trial-0", "--yes"]) == 2
    assert set(Path().rglob("[!.]*")) == before


@pytest.mark.slow
def test_delete_removes_the_mlflow_records_but_not_those_of_a_copys_original(study):
    root = with_store()
    assert main(["sync", "m"]) == main(["sync", "old"]) == 0
    shutil.copytree("outputs/old", "outputs/copy")
    assert main(["runs", "delete", "copy", "m", "--yes"]) == 0
    assert list(runs(root)) == ["old"]
    assert {path.name for path in root.iterdir() if path.is_dir()} == {"old", "mlflow-artifacts"}


def test_delete_keeps_the_files_if_mlflow_fails(capsys):
    folder = end_run(start_run(with_store() / "a"))
    assert main(["sync", "a"]) == 0
    Path("outputs/mlflow.db").write_bytes(b"not a database" * 100)
    assert main(["runs", "delete", "a", "--yes"]) == 1
    assert "--keep-mlflow" in capsys.readouterr().err
    assert folder.status() == "finished"
    assert main(["runs", "delete", "a", "--yes", "--keep-mlflow"]) == 0
    assert not folder.path.exists()
