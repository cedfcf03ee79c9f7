import io
import socket
import subprocess
import threading
import zipfile
from contextlib import ExitStack
from pathlib import Path

import pytest
from distributed import Client, LocalCluster

from mlrl.cli.main import main
from mlrl.core.errors import MlrlError
from mlrl.runs.folder import RunFolder
from mlrl.search.workers.cluster import unpack
from tests.support.mlflow import wait_for
from tests.support.sweeps import RATES, TINY, process, sweep


@pytest.mark.slow
def test_a_sweep_on_two_dask_workers_survives_the_loss_of_one(tmp_path, capsys):
    with ExitStack() as stack:
        options = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
        address = stack.enter_context(LocalCluster(n_workers=0, **options)).scheduler_address
        workers = {}
        for home in (tmp_path / "a", tmp_path / "b"):
            home.mkdir()
            command = ["distributed.cli.dask_worker", address, "--no-nanny", "--nthreads", "1"]
            command += ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--local-directory", "."]
            workers[home] = stack.enter_context(process(*command, cwd=home, stderr=subprocess.DEVNULL))
        with Client(address) as client:
            client.wait_for_workers(2)
        killed = []

        def busy_worker():
            """Find a worker that is training a run whose first checkpoint has reached the driver."""
            for checkpoint in Path("outputs/s").glob("*/checkpoints/step-*"):
                run = checkpoint.parents[1]
                for home, worker in workers.items():
                    if not (run / "summary.json").exists() and list(home.glob(f"*/*/*/s/{run.name}")):
                        return worker, run
            return None

        def kill_one():
            worker, run = wait_for(busy_worker)
            worker.kill()
            killed.append(run)

        threading.Thread(target=kill_one, daemon=True).start()
        words = [
            "sweep.trials=5",
            "sweep.confirm_seeds=1",
            "sweep.finalists=1",
            "run.checkpoint_interval=300",
        ]
        result = sweep(*TINY, RATES, *words, f"run.scheduler={address}")

    assert killed and "was lost" in capsys.readouterr().err
    assert result["trials"]["complete"] + result["trials"]["pruned"] == 5 and not result["trials"]["failed"]
    runs = [RunFolder(path.parent) for path in Path("outputs/s").glob("*/run.json")]
    assert len(runs) == 7
    for run in runs:
        assert run.summary().status == "finished" and run.model("Basic").exists()
        assert run.config()["run"]["root"] == "outputs"
    assert not any((home / "outputs").exists() for home in workers)


def test_a_scheduler_that_does_not_answer_is_named_before_any_folder_is_made(monkeypatch, capsys):
    monkeypatch.setattr("mlrl.search.workers.cluster._CONNECT_SECONDS", 0.2)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        assert main(["-m", "seed=1,2", f"run.scheduler=tcp://127.0.0.1:{unused.getsockname()[1]}"]) == 2
    assert "no Dask scheduler answers" in capsys.readouterr().err and not Path("outputs").exists()


def test_an_archive_stays_inside_its_run():
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("../beside", "")
    with pytest.raises(MlrlError, match="outside"):
        unpack(content.getvalue(), Path("run"))
    assert not Path("beside").exists()
