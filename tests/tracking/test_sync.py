import math
import shutil
import socket
from pathlib import Path

import pytest
from sqlalchemy import make_url

from mlrl.cli.main import main
from mlrl.core.events import REWARD
from mlrl.runs.records import Finding, RunSummary
from mlrl.tracking.entities import FINAL_CUT, FINAL_SCORE
from mlrl.tracking.mirror import Mirror
from mlrl.tracking.store import Store
from mlrl.tracking.sync import close_abandoned
from tests.support.mlflow import artifacts, curve, end_run, runs, start_run, train, with_store


@pytest.fixture
def root():
    return with_store()


def mirror_of(root, folder):
    store = Store(root)
    return Mirror(store, store.experiment_id("mlrl"), folder.path)


def test_an_untracked_run_is_uploaded_once(root, capsys):
    folder = end_run(train(start_run(root / "a", tracking={"name": "none"}), range(1, 1201)))
    assert main(["sync", "a"]) == 0
    assert "Updated 1 run" in capsys.readouterr().out
    assert main(["sync", "a"]) == 0
    assert "is up to date" in capsys.readouterr().out
    run = runs(root)["a"]
    assert run.info.status == "FINISHED"
    assert run.info.end_time - run.info.start_time == 2500
    assert run.data.params == {"seed": "7", "trainer.learning_rate": "0.001"}
    assert run.data.tags["version.torch"] == "2.6.0"
    assert run.data.metrics[FINAL_SCORE] == 99
    assert curve(root, run) == [(step, step) for step in range(1, 1201)]
    assert artifacts(root, run) == {"config.yaml", "summary.json", "Ball.onnx", "learning_curve.png"}
    assert folder.summary().mlflow_run_id == run.info.run_id
    assert list(Path.cwd().iterdir()) == [root]


@pytest.mark.parametrize(("status", "shown"), [("interrupted", "KILLED"), ("failed", "FAILED")])
def test_the_status_is_true(root, status, shown):
    end_run(start_run(root / "a"), status, score=None)
    assert main(["sync", "a"]) == 0
    run = runs(root)["a"]
    assert (run.info.status, run.data.tags["mlrl.status"]) == (shown, status)


def test_a_run_without_a_summary_is_running_only_while_it_is_locked(root):
    with start_run(root / "a").lock():
        main(["sync", "a"])
    assert runs(root)["a"].info.status == "RUNNING"
    main(["sync", "a"])
    assert runs(root)["a"].info.status == "KILLED"


def test_a_resumed_run_is_the_same_run_with_one_curve(root):
    folder = train(start_run(root / "a"), [10, 20, 30])
    mirror_of(root, folder).upload(running=False)
    folder.metrics_path.write_bytes(folder.metrics_path.read_bytes().splitlines(keepends=True)[0])
    start_run(folder.path, trainer={"learning_rate": 0.5})
    mirror = mirror_of(root, folder)
    mirror.upload(running=True)
    assert runs(root)["a"].info.status == "RUNNING"
    end_run(train(folder, [20, 25, 30, 40], reward=lambda step: -step))
    mirror.upload(running=False)
    run = runs(root)["a"]
    assert curve(root, run) == [(10, 10), (20, 20), (30, 30), (40, -40)]
    assert run.data.params["trainer.learning_rate"] == "0.001"
    assert run.data.tags["resumed.trainer.learning_rate"] == "0.5"

    mirror_of(root, start_run(folder.path)).upload(running=True)
    assert runs(root)["a"].data.tags["resumed.trainer.learning_rate"] == "0.001"


@pytest.mark.parametrize("steps", [30, 20])
def test_the_final_score_and_the_model_follow_a_resume_that_adds_no_steps(root, steps, capsys):
    folder = train(start_run(root / "a"), [10, 20, 30])
    for end, score, cut in ((30, 99, 0), (steps, 5, 3), (steps, 99, 0)):
        model = f"scores {score}".encode()
        end_run(folder, steps=end, score=score, cut=cut, model=model)
        assert main(["sync", "a"]) == 0
        run = runs(root)["a"]
        assert (run.data.metrics[FINAL_SCORE], run.data.metrics.get(FINAL_CUT, 0)) == (score, cut)
        uploaded = Store(root).client.download_artifacts(run.info.run_id, "Ball.onnx", ".")
        assert Path(uploaded).read_bytes() == model
    capsys.readouterr()
    assert main(["sync", "a"]) == 0
    assert "is up to date" in capsys.readouterr().out


def test_a_late_second_behavior_gives_both_their_whole_curves(root):
    folder = train(start_run(root / "a"), [10, 20], "Striker?team=0")
    mirror = mirror_of(root, folder)
    mirror.upload(running=True)
    train(folder, [5], "Goalie", reward=lambda step: math.nan)
    mirror.upload(running=True)
    run = runs(root)["a"]
    assert curve(root, run, f"Striker_team_0/{REWARD}") == [(10, 10), (20, 20)]
    assert math.isnan(run.data.metrics[f"Goalie/{REWARD}"])


def test_a_sweep_brings_its_trials_and_a_damaged_one_spoils_no_other(root, capsys):
    sweep = start_run(root / "sweep", kind="sweep", tracking={"experiment": "tuning"})
    finding = Finding(id="no_reward", severity="error", behavior="Ball", message="")
    sweep.write_summary(RunSummary(status="finished", verdict="better", findings=[finding]))
    (sweep.path / "report.html").write_text("<p>")
    for name in "012":
        start_run(sweep.path / "trials" / name, tracking={"name": "none"}).write_summary(
            RunSummary(status="finished")
        )
    (sweep.path / "trials/1/metrics.jsonl").write_text("{cut\n")
    assert main(["sync", "sweep/trials/2"]) == 0
    assert runs(root, "tuning").keys() == {"sweep", "2"}
    assert main(["sync", "sweep"]) == 2
    assert "metrics.jsonl is damaged" in capsys.readouterr().err
    found = runs(root, "tuning")
    assert {found[name].data.tags["mlflow.parentRunId"] for name in "02"} == {found["sweep"].info.run_id}
    assert found["sweep"].data.tags["mlrl.verdict"] == "better"
    assert found["sweep"].data.tags["mlrl.findings"] == "no_reward"
    assert artifacts(root, found["sweep"]) == {"config.yaml", "summary.json", "report.html"}


def test_a_moved_outputs_folder_keeps_its_runs_and_artifacts(root):
    end_run(start_run(root / "a"))
    main(["sync", "a"])
    moved = shutil.copytree(root, root.with_name("mové 50%20 #1"))
    shutil.rmtree(root / "mlflow-artifacts")
    end_run(start_run(moved / "b"))
    assert main(["sync", str(moved / "a")]) == main(["sync", str(moved / "b")]) == 0
    assert [artifacts(moved, run) >= {"Ball.onnx"} for run in runs(moved).values()] == [True, True]
    assert len(list(moved.glob("mlflow-artifacts/*/artifacts/Ball.onnx"))) == 2
    assert {path.name for path in Path.cwd().iterdir()} == {root.name, moved.name}
    assert not (root / "mlflow-artifacts").exists()


def test_a_copied_run_is_a_new_run_and_a_renamed_one_is_not(root):
    start_run(root / "a")
    main(["sync", "a"])
    shutil.copytree(root / "a", root / "copy")
    main(["sync", "copy"])
    (root / "a").rename(root / "renamed")
    main(["sync", "renamed"])
    assert {run.data.tags["mlrl.folder"] for run in runs(root).values()} == {"copy", "renamed"}
    assert len(runs(root)) == 2


def test_a_run_deleted_in_mlflow_is_uploaded_again_but_a_deleted_experiment_is_named(root, capsys):
    train(start_run(root / "a"), [10])
    main(["sync", "a"])
    client, run = Store(root).client, runs(root)["a"]
    client.delete_run(run.info.run_id)
    main(["sync", "a"])
    assert curve(root, runs(root)["a"]) == [(10, 10)]
    client.delete_experiment(run.info.experiment_id)
    assert main(["sync", "a"]) == 1
    assert "the experiment 'mlrl' was deleted" in capsys.readouterr().err
    assert main(["sync", "a", "--experiment", "other"]) == 0


def test_abandoned_runs_are_closed_and_live_ones_are_not(root):
    folders = {name: start_run(root / name) for name in ("live", "dead", "gone")}
    for folder in folders.values():
        mirror_of(root, folder).upload(running=True)
    train(folders["dead"], [10])
    shutil.rmtree(root / "gone")
    store = Store(root)
    with folders["live"].lock():
        close_abandoned(store, [store.experiment_id("mlrl")])
    found = runs(root)
    assert [found[name].info.status for name in folders] == ["RUNNING", "KILLED", "KILLED"]
    assert curve(root, found["dead"]) == [(10, 10)]


def test_a_server_that_is_down_is_one_line_without_the_password(root, capsys):
    start_run(root / "a")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{closed.getsockname()[1]}"
        assert main(["sync", "a", "--uri", f"http://ada:hunter2@{host}"]) == 1
    message = capsys.readouterr().err
    assert message.startswith(f"error: could not upload to http://{host}: ")
    assert message.count("\n") == 1
    assert "hunter2" not in message


def test_a_run_whose_id_has_folders_goes_to_the_store_of_its_root(root):
    end_run(train(start_run(root / "march/a", run={"id": "march/a"}), [1]))
    assert main(["sync", "march/a"]) == 0
    assert list(runs(root)) == ["a"] and not (root / "march/mlflow.db").exists()


def test_a_slow_upload_does_not_bring_back_the_summary_of_a_run_that_was_resumed(root):
    folder = end_run(train(start_run(root / "a"), [10]), "interrupted")
    store = Store(root)
    slow = Mirror(store, store.experiment_id("mlrl"), folder.path, on_progress=lambda: end_run(folder))
    slow._send_files = lambda digest: ""
    slow.upload(running=False)
    assert folder.summary().status == "finished"


@pytest.mark.slow
@pytest.mark.parametrize("name", ["My Game", "100% é"])
def test_the_store_makes_no_folder_with_an_escaped_name(name):
    """MLflow 3.10 makes the folders of the URI as they are written, so a plain name must stay plain."""
    database = Path(name, "mlflow.db").absolute()
    uri = Store(Path(name)).uri
    assert make_url(uri).database == database.as_posix() and database.exists()
    assert name in uri and [path.name for path in Path.cwd().iterdir()] == [name]
