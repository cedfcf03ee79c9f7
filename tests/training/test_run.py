import json

import numpy as np
import pytest

from mlrl.core import events
from mlrl.core.errors import InputError, NonFiniteError
from mlrl.core.events import REWARD, SCORE, Stop
from mlrl.envs.builtin.ball import BallSettings
from mlrl.runs.folder import RunFolder
from mlrl.runs.lookup import find_run
from mlrl.training.checkpoints.io import Checkpoints
from mlrl.training.checkpoints.saved_run import SavedRun
from mlrl.training.run import train
from tests.support.runs import (
    SMALL,
    curve,
    finished_run,
    resume,
    same_weights,
    settings_of,
    small_run,
    weights,
)


def scores(folder):
    return {line.step: line.metrics[SCORE] for line in folder.metrics() if SCORE in line.metrics}


def test_a_run_leaves_its_files_and_tells_its_listeners():
    received = []
    run = small_run("first", listeners=[received.append])

    assert {"config.yaml", "metrics.jsonl", "summary.json", "3DBall.onnx", "checkpoints", "logs"} <= {
        path.name for path in run.path.iterdir()
    }
    summary = json.loads(run.summary_path.read_text())
    assert (summary["status"], summary["stop_reason"]) == ("finished", "max_steps")
    assert summary["behaviors"]["3DBall"]["steps"] == 2004
    assert summary["behaviors"]["3DBall"]["score_episodes"] == 4
    assert {REWARD, "Losses/Policy Loss", "Policy/Entropy"} <= run.metrics()[-2].metrics.keys()
    assert (type(received[0]), type(received[-1])) == (events.Started, events.Ended)
    assert {events.Summary, events.Evaluated, events.Checkpointed} <= set(map(type, received))


@pytest.mark.slow
def test_the_same_seed_gives_the_same_run_with_or_without_evaluations():
    first, second = small_run("first", "seed=3"), small_run("second", "seed=3")
    assert same_weights(first, second) and curve(first) == curve(second)
    assert same_weights(first, small_run("evaluated", "seed=3", "eval.interval=300"))
    assert not same_weights(first, small_run("other", "seed=4"))


@pytest.mark.slow
def test_the_saved_config_runs_it_again():
    from mlrl.config.compose import Request, compose

    first = small_run("first", "curriculum=3dball_random", "seed=5")
    again = train(compose(Request(["run.id=again"], first.path, "config")))
    assert same_weights(first, RunFolder(again.folder))


@pytest.mark.slow
def test_the_best_policy_is_exported_and_scored_on_new_episodes():
    """Returns come in tenths, so means of a few episodes are often equal by chance."""
    run = small_run("run", "eval.interval=250", "eval.episodes=60", "trainer.learning_rate=0.3")
    behavior, evaluations = run.summary().behaviors["3DBall"], scores(run)

    assert evaluations[behavior.model_step] == max(evaluations.values())
    assert behavior.model_step < behavior.steps
    assert behavior.score not in evaluations.values()


@pytest.mark.parametrize(
    ("override", "reason"),
    [("stop.score=0.1", "score"), ("stop.patience=2", "patience"), ("stop.minutes=0.001", "minutes")],
)
def test_each_way_to_stop_is_recorded(override, reason):
    run = small_run("run", "trainer.max_steps=1e9", "trainer.learning_rate=0", "eval.interval=300", override)
    assert (run.summary().status, run.summary().stop_reason) == ("finished", reason)
    assert run.model("3DBall").exists()


def test_a_listener_can_stop_the_run():
    def prune(event):
        return Stop("pruned", evaluate=False) if isinstance(event, events.Summary) else None

    summary = small_run("run", listeners=[prune]).summary().as_dict()
    assert summary["stop_reason"] == "pruned"
    assert summary["behaviors"]["3DBall"]["steps"] == 408 and "score" not in summary["behaviors"]["3DBall"]


def test_an_existing_run_is_kept_unless_forced():
    run = finished_run("run")
    before = run.summary_path.read_bytes()
    with pytest.raises(InputError, match=r"exists.*run\.resume=true.*run\.force=true"):
        small_run("run", "seed=1")
    with pytest.raises(InputError, match="'absent' is not an mlrl run"):
        small_run("run", "run.force=true", "run.init_from=absent")
    assert run.summary_path.read_bytes() == before

    small_run("run", "run.force=true", "trainer.max_steps=600")
    assert [path.name for path in Checkpoints(run.checkpoints).paths()] == ["step-000000000600.pt"]


def test_force_spares_a_folder_that_no_run_made(tmp_path):
    (tmp_path / "outputs/notes").mkdir(parents=True)
    (tmp_path / "outputs/notes/thesis.txt").write_text("mine")
    with pytest.raises(InputError, match="files that no run made"):
        small_run("notes", "run.force=true")
    assert [path.name for path in (tmp_path / "outputs/notes").iterdir()] == ["thesis.txt"]


@pytest.mark.slow
def test_two_processes_cannot_own_one_run():
    run = finished_run("run")
    with run.lock(), pytest.raises(InputError, match="in use"):
        resume("run")


def test_runs_without_an_id_get_their_own_folders():
    settings = settings_of(*SMALL, "trainer.max_steps=0")
    assert train(settings).folder != train(settings).folder


def test_init_from_loads_what_fits_and_lists_the_rest(caplog):
    teacher = finished_run("teacher")
    pupil = small_run("pupil", "run.init_from=teacher", "network.num_layers=3", "trainer.max_steps=0")

    first_layer = "3DBall.policy.body.layers.0.weight"
    assert weights(pupil)[first_layer].equal(weights(teacher)[first_layer])
    assert "policy.body.layers.4.weight was not saved" in caplog.text
    assert not weights(pupil)["3DBall.optimizer.steps"].any()


def test_a_loss_that_is_not_finite_is_named_and_never_saved():
    with pytest.raises(NonFiniteError, match=r"3DBall: 'Losses/.* Loss' became"):
        small_run("run", "reward_signal.extrinsic.strength=1e30", "run.checkpoint_interval=100")

    run = find_run("run")
    assert run.summary().status == "failed"
    assert all(values.isfinite().all() for values in weights(run).values())


def test_a_sensor_that_turns_nan_is_named_and_the_run_can_go_on(monkeypatch):
    task = BallSettings.task
    observe = task.observe
    with monkeypatch.context() as patch:
        patch.setattr(
            task, "observe", lambda game: (observe(game)[0] * (np.nan if game.rng.random() < 0.01 else 1),)
        )
        with pytest.raises(NonFiniteError, match=r"3DBall: sensor 0.* gave nan"):
            small_run("run", "trainer.max_steps=20000", "eval.interval=0")

    failed_at = find_run("run").summary().behaviors["3DBall"].steps
    assert SavedRun.open("run").state["trainees"]["3DBall"]["step"] == failed_at > 0
    assert resume("run", f"trainer.max_steps={failed_at + 600}").summary().status == "finished"


def test_an_export_fault_ends_the_run_before_its_first_step(monkeypatch):
    from mlrl.export import graph

    monkeypatch.setattr(graph.Graph, "constant_output", lambda *_: None)
    monkeypatch.setattr("mlrl.envs.base.EnvSettings.needs_model", True)  # As in Unity.
    with pytest.raises(Exception, match="Unity would not load"):
        small_run("run")
    assert find_run("run").metrics() == []
