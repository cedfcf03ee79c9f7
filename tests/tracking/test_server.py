"""Real runs against a real `mlflow server`."""

import os
import socket
import sys
from pathlib import Path

import numpy as np
import pytest

import mlrl
from mlrl.cli.main import main
from mlrl.runs.lookup import find_run
from tests.support.git import commit
from tests.support.mlflow import tracking_to, wait_for, with_store
from tests.support.sweeps import RATES, TINY, InlinePool, process

pytestmark = pytest.mark.slow
QUICK = [*TINY, "trainer.max_steps=300", "eval.episodes=2"]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    root = with_store(tmp_path_factory.mktemp("server"))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def listening():
        assert started.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    options = f"--host 127.0.0.1 --port {port} --workers 1 --backend-store-uri sqlite:///mlflow.db".split()
    offline = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_MODEL_CATALOG_URI": ""}
    path = {"PATH": os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])}
    command = ["mlflow", "server", *options, "--uvicorn-opts", "--no-access-log"]
    with process(*command, cwd=root, env=os.environ | offline | path) as started:
        wait_for(listening)
        yield f"http://127.0.0.1:{port}"


@pytest.fixture
def mlflow(server, monkeypatch, request):
    """Each test has an experiment of its own, which only MLflow's variable names."""
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", request.node.name)
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "60")
    with tracking_to(server) as mlflow:
        yield mlflow


def found(mlflow):
    runs = mlflow.search_runs(experiment_names=[os.environ["MLFLOW_EXPERIMENT_NAME"]], output_format="list")
    return {run.data.tags.get("mlrl.folder"): run for run in runs}


def test_a_run_has_its_tags_note_code_and_a_model_that_predicts(mlflow):
    head = commit({"game.py": ""})
    words = ["tracking.tags={team:red,api_key:hunter2}", "tracking.note=Faster, with (luck) token=hunter2"]
    assert main([*QUICK, "run.id=a", *words]) == 0
    run = found(mlflow)["a"]
    tags, uri = run.data.tags, f"runs:/{run.info.run_id}/model"
    assert (tags["team"], tags["mlflow.source.git.commit"]) == ("red", head)
    assert tags["mlflow.note.content"] == "Faster, with (luck) token=***"
    assert tags["mlrl.command"].startswith("mlrl env=basic")
    assert "hunter2" not in str(run) + mlflow.artifacts.load_text(f"runs:/{run.info.run_id}/config.yaml")

    model = mlflow.pyfunc.load_model(uri)
    inputs = {spec.name: spec.shape for spec in model.metadata.get_input_schema().inputs}
    assert inputs == {"obs_0": (-1, 20), "action_masks": (-1, 3)}
    feed = {"obs_0": np.zeros((3, 20), np.float32), "action_masks": np.eye(3, dtype=np.float32)}
    assert model.predict(feed)["discrete_actions"].tolist() == [[0], [1], [2]]
    files = {
        path.suffix for path in Path(mlflow.artifacts.download_artifacts(uri, dst_path="copy")).iterdir()
    }
    assert files == {"", ".onnx", ".txt", ".yaml"}, "nothing is pickled"
    version = mlflow.register_model(uri, "basic").version
    assert "discrete_actions" in mlflow.pyfunc.load_model(f"models:/basic/{version}").predict(feed)


def test_a_multiruns_children_are_named_and_tagged_and_deleted_with_it(mlflow, monkeypatch):
    monkeypatch.setattr("mlrl.search.runner.ProcessPool", InlinePool)
    words = ["-m", *QUICK, "seed=1,2", "trainer.learning_rate=choice(0.003)", "tracking.tags.team=red"]
    assert main([*words, "run.id=m"]) == 0
    runs = found(mlflow)
    assert {run.info.run_name for run in runs.values()} == {
        "m",
        *(f"learning_rate=0.003 seed={n}" for n in "12"),
    }
    assert {run.data.tags["team"] for run in runs.values()} == {"red"}
    assert len(mlflow.search_logged_models([runs["m"].info.experiment_id])) == 2
    assert main(["runs", "delete", "m", "--yes"]) == 0
    assert not found(mlflow)
    assert mlflow.search_logged_models([runs["m"].info.experiment_id]).empty
    assert not Path("outputs/m").exists()


def test_a_sweep_shows_its_verdict_winner_objectives_and_pruned_trials(mlflow):
    budget = ["sweep.trials=6", "sweep.finalists=1", "sweep.confirm_seeds=1", "eval.episodes=4"]
    assert main(["sweep", *TINY, RATES, *budget, "run.id=s"]) == 0
    runs, summary = found(mlflow), find_run("s").summary()
    sweep, rate = runs.pop("s").data, summary.parameters["trainer.learning_rate"]
    assert f"Verdict: {summary.verdict}" in sweep.tags["mlflow.note.content"]
    assert "mlrl sweep env=basic" in sweep.tags["mlflow.note.content"]
    assert (
        float(sweep.params["trainer.learning_rate"])
        == float(sweep.tags["winner.trainer.learning_rate"])
        == rate
    )
    assert [sweep.metrics["Winner/Score"]] == summary.confirmation[summary.winner].scores
    assert [name for name, run in runs.items() if "mlrl.winner" in run.data.tags] == [
        f"s/{summary.winning_trial}"
    ]
    assert all("Objective/score_and_speed" in run.data.metrics for run in runs.values())
    assert all(run.info.run_name.startswith("learning_rate=") for run in runs.values())
    pruned = [run for name, run in runs.items() if find_run(name).summary().pruned]
    assert {(run.info.status, run.info.run_name.split()[-1]) for run in pruned} == {("KILLED", "(pruned)")}


def test_a_trainer_nests_under_the_active_run_and_leaves_it_open(mlflow):
    experiment = mlflow.create_experiment("the program's own")
    with mlflow.start_run(experiment_id=experiment) as outer:
        with mlrl.Trainer(*QUICK, "run.id=a") as trainer:
            trainer.train()
        assert mlflow.get_run(mlflow.active_run().info.run_id).info.status == "RUNNING"
    assert main(["sync", "a"]) == 0
    inner = mlflow.get_run(find_run("a").summary().mlflow_run_id)
    assert (inner.info.experiment_id, inner.data.tags["mlflow.parentRunId"]) == (
        experiment,
        outer.info.run_id,
    )
