import errno
import os
import shutil
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from mlrl.cli.main import main
from mlrl.core.errors import InputError, StorageError
from mlrl.runs.folder import RunFolder
from mlrl.runs.lookup import find_run
from mlrl.training.checkpoints.io import Checkpoints
from mlrl.utils.files import same_file_name
from tests.support.demos import demo_bytes, random_rows
from tests.support.disks import full_at, locked, refusal
from tests.support.mlagents import learn, written
from tests.support.models import agent
from tests.support.runs import SMALL, curve, resume, same_weights, small_run

SHORT = (
    "trainer.max_steps=180",
    "run.checkpoint_interval=60",
    "trainer.summary_freq=24",
    "eval.interval=0",
    "eval.max_steps=2",
    "trainer.buffer_size=64",
)


@pytest.mark.parametrize(
    ("name", "passes"),
    [("step-", 0), ("step-", 1), ("metrics.jsonl", 5), ("3DBall.onnx", 0), ("summary.json", 0)],
)
def test_a_full_disk_is_one_line_that_names_the_file_and_the_run_resumes(name, passes, monkeypatch, capsys):
    with monkeypatch.context() as patch:
        full_at(patch, name, passes)
        assert main([*SMALL, *SHORT, "run.id=run"]) == 1
    (error,) = capsys.readouterr().err.split("error: ")[1].splitlines()
    assert name in error and "cannot be written: No space left on device" in error
    run = find_run("run")
    assert bool(Checkpoints(run.checkpoints).latest()) == ((name, passes) != ("step-", 0))
    assert not list(run.path.rglob("*.partial"))
    assert run.metrics_path.read_bytes().endswith(b"\n")

    assert resume("run").summary().status == "finished" and run.model("3DBall").exists()
    if passes:
        alone = small_run("alone", *SHORT)
        assert same_weights(run, alone) and curve(run) == curve(alone)


def test_a_resume_that_cannot_write_leaves_a_finished_run_finished(monkeypatch):
    run = small_run("run", *SHORT)
    full_at(monkeypatch, "")
    with pytest.raises(StorageError, match=r"config\.yaml"):
        resume("run", "trainer.max_steps=240")
    assert run.summary().status == "finished" and run.config()["trainer"]["max_steps"] == 180


@pytest.mark.parametrize("words", [["run.id=run"], []])
def test_a_read_only_root_is_bad_input(words, monkeypatch, capsys):
    def mkdir(*_, **__):
        raise refusal(errno.EROFS)

    monkeypatch.setattr(Path, "mkdir", mkdir)
    assert main([*SMALL, *words]) == 2
    assert "cannot be written: Read-only file system. run.root" in capsys.readouterr().err


def test_an_old_checkpoint_that_a_reader_holds_goes_later(monkeypatch):
    locked(monkeypatch, "unlink", times=1, name="step-000000000060.pt")
    locked(monkeypatch, "unlink", times=2, name="step-000000000120.pt")
    run = small_run("run", *SHORT, "trainer.max_steps=300", "run.keep_checkpoints=1")
    assert [path.stem[-4:] for path in Checkpoints(run.checkpoints).paths()] == ["0300"]


def test_one_wrong_byte_among_the_weights_is_damage(caplog):
    run = small_run("run", *SHORT)
    saved = Checkpoints(run.checkpoints)
    weights = next(
        each
        for each in saved.latest()["trainees"]["3DBall"]["learners"]["algorithm"].values()
        if torch.is_tensor(each) and each.numel() > 99
    )
    content = bytearray(saved.paths()[-1].read_bytes())
    content[content.index(weights.numpy().tobytes()[:16])] ^= 1
    saved.paths()[-1].write_bytes(content)

    assert saved.latest()["trainees"]["3DBall"]["step"] == 120
    assert "step-000000000180.pt is damaged. Using step-000000000120.pt" in caplog.text


@pytest.mark.parametrize(
    "files",
    [
        {"run.json": '{"experiment": 1}'},
        {"run.json": '{"format": 1, "experiment": 1}', "a.txt": ""},
        {"run.json": "[", "a.txt": ""},
        {"run_logs/monday.log": ""},
        {"run_logs/.keep": "", ".env": ""},
    ],
)
def test_force_spares_a_folder_that_only_looks_like_a_run(files):
    for name, text in files.items():
        Path("outputs/mine", name).parent.mkdir(parents=True, exist_ok=True)
        Path("outputs/mine", name).write_text(text)
    with pytest.raises(InputError, match="files that no run made"):
        small_run("mine", "run.force=true")
    assert {name: Path("outputs/mine", name).read_text() for name in files} == files


def test_force_spares_another_run_inside_the_folder():
    small_run("first", "trainer.max_steps=0")
    inner = small_run("first/retry", "trainer.max_steps=0")
    with pytest.raises(InputError, match="holds another run"):
        small_run("first", "run.force=true")
    assert inner.exists()


def test_force_replaces_what_ml_agents_left_when_killed_early():
    Path("outputs/old/run_logs").mkdir(parents=True)
    for name in ("Ball/events.out.tfevents.1.host", ".DS_Store"):
        written("", f"outputs/old/{name}")
    assert not (small_run("old", "run.force=true", "trainer.max_steps=0").path / "Ball").exists()


@pytest.mark.skipif(os.name == "nt", reason="Windows restricts links")
def test_force_removes_a_link_and_not_what_it_points_to():
    run = small_run("run", *SHORT)
    shutil.move(run.checkpoints, "elsewhere")
    run.checkpoints.symlink_to(Path("elsewhere").resolve())
    small_run("run", "run.force=true", "trainer.max_steps=0")
    assert Checkpoints(Path("elsewhere")).paths() and not run.checkpoints.is_symlink()


@pytest.mark.parametrize("run_id", ["..", "../out", "a/../../out", "/tmp/out", r"a\..\..", "C:out", "nul"])
def test_no_id_leaves_the_root(run_id):
    with pytest.raises(InputError, match="cannot name a folder"):
        small_run(run_id)


@pytest.mark.parametrize("names", [("Red/Left", "Red:Left"), ("Red", "Red-best")])
def test_two_behaviors_never_share_a_model_file(names, capsys):
    spec, behaviors = agent(3, continuous=1), {}
    for number, name in enumerate(names):
        Path(f"{number}.demo").write_bytes(demo_bytes(spec, *random_rows(spec, 20), behavior=name))
        cloning = {"demo_path": f"{number}.demo"}
        behaviors[name] = {"trainer_type": "bc", "max_steps": 64, "behavioral_cloning": cloning}
    assert learn("--set run.ship=last", config={"behaviors": behaviors}, game="none") == 2
    assert "'{}' and '{}' would be saved in the same file".format(*names) in capsys.readouterr().err
    assert not list(Path().rglob("*.onnx"))


@pytest.mark.parametrize(("system", "same"), [("linux", False), ("win32", True), ("darwin", True)])
def test_case_parts_two_files_only_on_linux(system, same, monkeypatch):
    monkeypatch.setattr("mlrl.utils.files.sys", SimpleNamespace(platform=system))
    assert same_file_name("Ball", "ball") == same


def test_a_look_at_a_runs_lock_does_not_refuse_its_resume(monkeypatch):
    monkeypatch.setattr("mlrl.runs.folder._LOCK_SECONDS", 60)
    folder, looking = RunFolder(Path("run")), threading.Event()
    folder.write_info()

    def look():
        with folder.lock():
            looking.set()
            time.sleep(0.2)

    threading.Thread(target=look).start()
    looking.wait()
    with folder.lock():
        assert folder.in_use()
    assert not folder.in_use()


def test_tensorboards_events_on_a_full_disk_are_one_line_too(monkeypatch, capsys):
    with monkeypatch.context() as patch:
        full_at(patch, "tfevents", passes=2)
        assert learn() == 1
    (error,) = capsys.readouterr().err.split("error: ")[1].splitlines()
    assert "tfevents" in error and "No space left on device" in error
    assert learn("--resume") == 0
