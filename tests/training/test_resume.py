import os
import shutil
import signal

import pytest

from mlrl.core.errors import InputError
from mlrl.core.events import Evaluated
from mlrl.runs.folder import RunFolder
from mlrl.runs.lookup import find_run
from mlrl.training.checkpoints import io
from mlrl.training.checkpoints.io import Checkpoints
from mlrl.training.checkpoints.saved_run import SavedRun
from tests.support.runs import (
    SMALL,
    curve,
    finished_run,
    interrupt_at,
    resume,
    same_weights,
    small_run,
    start,
    wait_for_step,
)


def snapshot(folder):
    return {
        path: path.read_bytes() for path in folder.path.rglob("*") if path.is_file() and path.name != ".lock"
    }


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt", reason="Windows cannot send these to one process")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_and_exports(number, tmp_path):
    process, run = start(*SMALL, "trainer.max_steps=1e9", "run.id=run"), RunFolder(tmp_path / "outputs/run")
    wait_for_step(process, run.path, 800)
    process.send_signal(number)
    output = process.communicate()[0]

    assert process.returncode == 130 and "mlrl run.id=run run.resume=true" in output
    assert run.summary().status == "interrupted" and run.model("3DBall").exists()
    assert SavedRun.open("run").state["trainees"]["3DBall"]["step"] == run.summary().behaviors["3DBall"].steps


@pytest.mark.slow
@pytest.mark.parametrize(
    "overrides",
    [
        (),
        ("env=basic",),
        ("network=lstm", "network.memory.sequence_length=8", "network.memory.memory_size=8"),
    ],
)
def test_interruptions_change_nothing(overrides):
    run = small_run("run", *overrides, listeners=[interrupt_at(500)])
    resume("run", listeners=[interrupt_at(600, Evaluated)])
    resume("run")
    alone = small_run("alone", *overrides)
    assert same_weights(run, alone) and curve(run) == curve(alone)


@pytest.mark.slow
def test_a_finished_run_goes_on_with_changed_settings(caplog):
    run = finished_run("run")
    before = curve(run)
    resume("run", "trainer.max_steps=4000", "trainer.learning_rate=1e-2", "env.agents=5")

    assert curve(run)[: len(before)] == before
    assert run.summary().behaviors["3DBall"].steps >= 4000
    later = [line for line in curve(run)[len(before) :] if "Policy/Learning Rate" in line.metrics]
    assert later[0].metrics["Policy/Learning Rate"] == pytest.approx(1e-2 * (1 - 2200 / 4000), rel=0.1)
    assert "trainer.max_steps was 2000, is now 4000" in caplog.text
    assert run.config()["trainer"]["max_steps"] == 4000 and not run.config()["run"]["resume"]


def test_a_game_that_cannot_be_saved_resumes_with_new_episodes():
    run = small_run("run", "env=gym", "env.id=CartPole-v1", "env.num_envs=4", listeners=[interrupt_at(500)])
    assert resume("run").summary().behaviors["CartPole-v1"].steps == 2000
    steps = [line.step for line in run.metrics()]
    assert steps == sorted(steps)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("network.hidden_units=32", r"was \[16, 8\], and is now \[32, 8\]"),
        ("env=basic", "has no such behavior"),
    ],
)
def test_a_refused_resume_changes_no_file(override, message):
    run = finished_run("run")
    before = snapshot(run)
    with pytest.raises(InputError, match=message):
        resume("run", override)
    assert snapshot(run) == before


def test_resuming_nothing_names_the_nearest_run(tmp_path):
    finished_run("balance")
    with pytest.raises(InputError, match="Did you mean 'balance'"):
        resume("balanse")
    assert [path.name for path in (tmp_path / "outputs").iterdir()] == ["balance"]


def test_a_copy_resumes_where_it_lies_and_spares_its_original():
    original = small_run("run", "run.root=scratch", "trainer.max_steps=100")
    before = snapshot(original)
    shutil.copytree(original.path, "outputs/run")
    resume("run", "trainer.max_steps=240")
    assert snapshot(original) == before
    assert find_run("run").summary().behaviors["3DBall"].steps == 240


@pytest.mark.parametrize("kind", ["sweep", "multirun"])
def test_a_sweep_or_multirun_is_not_resumed_as_one_run(kind, tmp_path):
    folder = RunFolder(tmp_path / "outputs/many")
    folder.write_info(kind=kind)
    folder.write_config({"sweep": {"trials": 3}, "varied": {}})
    with pytest.raises(InputError, match=f"is a {kind}. Resume it with the command that started it"):
        resume("many")


@pytest.mark.slow
def test_reset_drops_the_best_policy():
    def best_step():
        return SavedRun.open("run").state["judge"]["standings"]["3DBall"]["best_step"]

    small_run("run", "eval.interval=250", "trainer.learning_rate=0.3")
    assert best_step() < 2000
    resume("run", "run.reset=[best]", "trainer.max_steps=2100")
    assert best_step() == 2100


@pytest.mark.slow
def test_a_damaged_checkpoint_falls_back_to_the_one_before(caplog):
    run = small_run("run", "run.checkpoint_interval=900")
    latest = Checkpoints(run.checkpoints).paths()[-1]
    latest.write_bytes(latest.read_bytes()[:1000])

    resume("run")
    assert "is damaged. Using step-000000001800.pt" in caplog.text
    assert same_weights(run, finished_run("alone"))


def test_only_the_newest_checkpoints_are_kept():
    run = small_run("run", "run.checkpoint_interval=300", "run.keep_checkpoints=2")
    assert [path.stem[-4:] for path in Checkpoints(run.checkpoints).paths()] == ["1800", "2004"]


def test_a_checkpoint_from_a_newer_release_is_refused(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(io, "FORMAT", io.FORMAT + 1)
        small_run("run")
    with pytest.raises(InputError, match="from a newer mlrl"):
        resume("run")


def test_loading_a_checkpoint_runs_no_code(tmp_path):
    import torch

    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"mlrl_checkpoint": 1, "config": Payload()}, tmp_path / "gift.pt")
    with pytest.raises(InputError, match=r"gift\.pt"):
        small_run("run", "run.init_from=gift.pt")
    assert not (tmp_path / "ran").exists()
