from io import BytesIO
from pathlib import Path

import numpy as np
import onnx
import pytest
from requests import Response

from mlrl.cli.main import main
from mlrl.export.graph import Graph
from mlrl.runs.records import RunSummary
from mlrl.tracking.store import Store
from tests.support.mlflow import runs, start_run, tracking_to, with_store


def export(folder, steps, **gains):
    """Each behavior's action is its observation times its gain."""
    for behavior, gain in gains.items():
        graph = Graph()
        graph.output("actions", graph.op("Mul", graph.input("obs_0", [1]), gain), [1])
        onnx.save(graph.model(), folder.model(behavior))
    behaviors = {name: {"steps": steps, "model": folder.model(name).name} for name in gains}
    folder.write_summary(RunSummary(status="finished", behaviors=behaviors))
    assert main(["sync", str(folder.path)]) == 0


def gain_of(mlflow, uri):
    return mlflow.pyfunc.load_model(uri).predict({"obs_0": np.ones((1, 1), np.float32)})["actions"].item()


def test_a_server_without_logged_models_still_gets_the_run(monkeypatch):
    root = with_store()
    from mlflow import MlflowClient
    from mlflow.utils.rest_utils import verify_rest_response

    missing = Response()
    missing.status_code, missing.raw = 404, BytesIO(b"<title>404 Not Found</title>")
    monkeypatch.setattr(
        MlflowClient, "create_logged_model", lambda *_, **__: verify_rest_response(missing, "")
    )
    export(start_run(root / "a"), 10, Goalie=2.0)
    assert runs(root)["a"].info.status == "FINISHED"


@pytest.mark.slow
@pytest.mark.parametrize("steps", [10, 20])
def test_a_resume_changes_the_runs_model_and_not_the_registered_one_even_after_a_move(steps):
    root = with_store()
    folder = start_run(root / "a")
    export(folder, 10, Goalie=2.0, **{"Striker.v2": 3.0})
    export(folder, 10, Goalie=2.0, **{"Striker.v2": 3.0})
    run = runs(root)["a"].info
    with tracking_to(Store(root).uri) as mlflow:
        assert len(mlflow.search_logged_models([run.experiment_id])) == 2
        assert gain_of(mlflow, f"runs:/{run.run_id}/model-Striker_v2") == 3
        mlflow.register_model(f"runs:/{run.run_id}/model", "goalie")
        export(folder, steps, Goalie=5.0)
        mlflow.register_model(f"runs:/{run.run_id}/model", "goalie")
    moved = root.rename(Path("moved").absolute())
    with tracking_to(Store(moved).uri) as mlflow:
        assert gain_of(mlflow, f"runs:/{run.run_id}/model") == gain_of(mlflow, "models:/goalie/2") == 5
        assert main(["runs", "delete", "moved/a", "--yes"]) == 0
        assert gain_of(mlflow, "models:/goalie/1") == 2
