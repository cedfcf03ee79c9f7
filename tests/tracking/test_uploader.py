import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from mlrl.core.events import Ended, Started
from mlrl.runs.records import RunSummary
from mlrl.tracking.settings import TrackingSettings
from mlrl.tracking.uploader import MLflowListener, Uploader
from tests.support.mlflow import curve, end_run, runs, start_run, train, ui, wait_for, with_store

TRAINER = """
import signal, sys
from pathlib import Path
from mlrl.core.events import Started
from mlrl.tracking.settings import TrackingSettings
from mlrl.tracking.uploader import MLflowListener

signal.signal(signal.SIGINT, lambda *_: None)
MLflowListener(TrackingSettings(), Path("outputs"))(Started(Path("outputs/a"), False))
print(sorted({"mlflow", "matplotlib"} & sys.modules.keys()), flush=True)
sys.stdin.read()
"""


def ended(folder):
    return Ended(folder.path, "finished", end_run(folder).summary().as_dict())


@pytest.mark.slow
def test_listeners_that_start_together_share_a_store_whose_creation_was_once_killed(caplog):
    root = Path("outputs")
    folders = [train(start_run(root / name), [10, 20]) for name in "abc"]
    (root / ".mlflow.db.partial").write_bytes(b"half a migration")
    trackers = [MLflowListener(TrackingSettings(), root) for _ in folders]
    for tracker, folder in zip(trackers, folders, strict=True):
        tracker(Started(folder.path, False))
    for tracker, folder in zip(trackers, folders, strict=True):
        tracker(ended(folder))
        run = runs(root)[folder.path.name]
        assert run.info.status == "FINISHED"
        assert folder.summary().mlflow_run_id == run.info.run_id
        assert curve(root, run) == [(10, 10), (20, 20)]
        assert tracker.hint == "mlrl ui"
    assert not caplog.records
    assert [path.name for path in Path.cwd().iterdir()] == ["outputs"]


@pytest.mark.slow
def test_the_worker_outlasts_ctrl_c_and_closes_the_run_of_a_killed_trainer():
    root = with_store()
    folder = train(start_run(root / "a"), [10])
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", TRAINER], start_new_session=True, **pipes) as trainer:
        assert trainer.stdout.readline() == "[]\n"
        helper = psutil.Process(trainer.pid).children(recursive=True)[-1]
        if os.name == "posix":
            os.killpg(trainer.pid, signal.SIGINT)
        wait_for(lambda: "a" in runs(root) and curve(root, runs(root)["a"]))
        assert runs(root)["a"].info.status == "RUNNING"
        train(folder, [20])
        trainer.kill()
    wait_for(lambda: is_gone(helper))
    run = runs(root)["a"]
    assert (run.info.status, curve(root, run)) == ("KILLED", [(10, 10), (20, 20)])


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.slow
def test_an_uploader_nests_trials_whenever_their_folders_arrive(caplog):
    root = with_store("my results")
    sweep = start_run(root / "sweep", kind="sweep")
    with sweep.lock(), Uploader(TrackingSettings(), root) as uploader:
        uploader.follow(sweep.path)
        for name in ("late", "died", "never"):
            uploader.follow(sweep.path / name, parent=sweep.path)
        uploader.finish(end_run(start_run(sweep.path / "remote")).path, parent=sweep.path)
        wait_for(lambda: "remote" in runs(root))
        uploader.finish(start_run(sweep.path / "died").path)
        end_run(start_run(sweep.path / "late"))
        sweep.write_summary(RunSummary(status="finished"))
    found = runs(root)
    statuses = {name: run.info.status for name, run in found.items()}
    assert statuses == {"sweep": "FINISHED", "remote": "FINISHED", "late": "FINISHED", "died": "KILLED"}
    parent = found.pop("sweep").info.run_id
    assert {run.data.tags["mlflow.parentRunId"] for run in found.values()} == {parent}
    assert uploader.hint.startswith("mlrl ui --root ")
    assert not caplog.records


@pytest.mark.slow
def test_a_hung_server_gives_one_warning_and_lets_the_run_end(caplog, monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "1")
    folder = start_run("outputs/a")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        uri = f"http://ada:hunter2@127.0.0.1:{silent.getsockname()[1]}"
        tracker = MLflowListener(TrackingSettings(uri=uri), Path("outputs"))
        tracker(Started(folder.path, False))
        tracker(ended(folder))
    [warning] = caplog.messages
    assert tracker.hint == f"mlrl sync {folder.path}"
    assert tracker.hint in warning
    assert "timed out" in warning
    assert "hunter2" not in warning


@pytest.mark.slow
def test_a_server_that_comes_up_mid_run_gets_everything(caplog):
    served = with_store("server")
    folder = train(start_run("outputs/a"), [10])
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        port = closed.getsockname()[1]
        tracker = MLflowListener(
            TrackingSettings(uri=f"http://ada:hunter2@127.0.0.1:{port}"), Path("outputs")
        )
        tracker(Started(folder.path, False))
        wait_for(lambda: caplog.messages)
    with ui(served, port):
        wait_for(lambda: runs(served))
        tracker(ended(train(folder, [20])))
    run = runs(served)["a"]
    assert (run.info.status, curve(served, run)) == ("FINISHED", [(10, 10), (20, 20)])
    assert list(served.rglob("Ball.onnx"))
    assert tracker.hint.startswith(f"http://127.0.0.1:{port}/#/experiments/{run.info.experiment_id}/runs")
    assert len(caplog.messages) == 1
    assert not [path for path in Path().rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()]


def test_tracking_none_leaves_nothing():
    folder = start_run("outputs/a")
    tracker = MLflowListener(TrackingSettings(name="none"), Path("outputs"))
    tracker(Started(folder.path, False))
    tracker(ended(folder))
    assert tracker.hint is None
    assert list(Path("outputs").iterdir()) == [folder.path]


def test_the_worker_imports_mlflow_with_no_read_waiting_on_standard_input():
    """On Windows, NumPy's import would wait for that read to end."""
    script = """
import os, runpy, mlrl.tracking.store as store
store.load_mlflow = lambda _: os._exit(0 if os.path.samestat(os.fstat(0), nothing) else 1)
nothing = os.fstat(os.open(os.devnull, os.O_RDONLY))
runpy.run_module("mlrl.tracking.worker", run_name="__main__")
"""
    assert (
        subprocess.run([sys.executable, "-c", script], input=b'{"settings": {}, "root": "."}\n').returncode
        == 0
    )


def test_a_worker_prepared_for_a_run_that_never_starts_is_stopped_and_writes_nothing(caplog):
    before = set(psutil.Process().children())
    with MLflowListener(TrackingSettings(), Path("outputs")).prepared() as tracker:
        (worker,) = set(psutil.Process().children()) - before
    assert not worker.is_running()
    assert tracker.hint is None and not Path("outputs").exists() and not caplog.records
