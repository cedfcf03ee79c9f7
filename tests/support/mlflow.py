"""MLflow stores, run folders to fill them from, and a real server."""

import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from unittest.mock import patch

from mlrl.core.events import REWARD
from mlrl.runs.folder import RunFolder
from mlrl.runs.records import RunSummary
from mlrl.tracking.settings import DATABASE
from mlrl.tracking.store import Store, load_mlflow


@cache
def _template():
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        Store(Path(folder))
        return Path(folder, DATABASE).read_bytes()


def with_store(root="outputs"):
    """A folder for runs that holds an empty store. The store is migrated once and then copied."""
    root = Path(root).resolve()
    root.mkdir(parents=True, exist_ok=True)
    (root / DATABASE).write_bytes(_template())
    return root


def runs(root, experiment="mlrl", by="mlflow.runName"):
    """The runs of the local store, by name or by another tag. Two with one value fail."""
    client = Store(root).client
    found = client.get_experiment_by_name(experiment)
    listed = client.search_runs([found.experiment_id], max_results=5000) if found else []
    by_name = {run.data.tags[by]: run for run in listed}
    assert len(by_name) == len(listed)
    return by_name


def curve(root, run, metric=REWARD):
    history = Store(root).client.get_metric_history(run.info.run_id, metric)
    return sorted((point.step, point.value) for point in history)


def artifacts(root, run):
    return {file.path for file in Store(root).client.list_artifacts(run.info.run_id)}


def start_run(path, kind=None, **config):
    """A folder as it is when `Started` is sent. With `kind`, that of a multirun or sweep."""
    folder = RunFolder(Path(path))
    folder.write_info(versions={"mlrl": "0.1.0", "torch": "2.6.0"}, **({"kind": kind} if kind else {}))
    folder.write_config(
        {"seed": 7, "trainer": {"learning_rate": 0.001}, "run": {"id": folder.path.name}} | config
    )
    folder.summary_path.unlink(missing_ok=True)
    return folder


def train(folder, steps, behavior="Ball", reward=float):
    for step in steps:
        folder.append_metrics(behavior, step, step / 1000, {REWARD: reward(step)})
    return folder


def end_run(folder, status="finished", steps=30, score=99.0, cut=0, model=b"a model"):
    folder.model("Ball").write_bytes(model)
    behaviors = {"Ball": {"steps": steps, "score": score, "score_cut_episodes": cut}}
    folder.write_summary(
        RunSummary(
            status=status,
            stop_reason="max_steps",
            seconds=2.5,
            mlflow_run_id=None,
            behaviors=behaviors,
        )
    )
    return folder


@contextmanager
def tracking_to(uri):
    """The `mlflow` module, set up as in a user's own program."""
    load_mlflow()
    import mlflow

    with patch.dict(os.environ):
        mlflow.set_tracking_uri(uri)
        try:
            yield mlflow
        finally:
            mlflow.set_tracking_uri(None)


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.1)
    return result


@contextmanager
def ui(root, port=0):
    """`mlrl ui` in a process of its own, and the link that it printed."""
    command = [sys.executable, "-m", "mlrl", "ui", "--root", str(root), "--port", str(port)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, re.search(r"http://\S+", process.stdout.readline())[0]
        finally:
            process.kill()
