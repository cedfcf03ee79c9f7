"""Small training runs, in this process or in one that can be killed."""

import subprocess
import sys
import time
from contextlib import chdir
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from mlrl.config.compose import Request, compose
from mlrl.core.events import Stop, Summary
from mlrl.runs.folder import RunFolder
from mlrl.training.checkpoints.saved_run import SavedRun
from mlrl.training.run import train
from mlrl.utils.files import write_bytes

SMALL = (
    "tracking=none",
    "tuned=none",
    "trainer.max_steps=2000",
    "trainer.summary_freq=400",
    "trainer.buffer_size=256",
    "trainer.batch_size=64",
    "trainer.num_epoch=1",
    "network.hidden_units=16",
    "network.normalize=true",
    "eval.episodes=4",
    "eval.max_steps=50",
)
SMALL_SAC = (
    "trainer=sac",
    *(word for word in SMALL if "num_epoch" not in word),
    "trainer.steps_per_update=24",
)


def settings_of(*overrides):
    return compose(Request(overrides), quiet=True)


def small_run(run_id, *overrides, listeners=()):
    """Trains on 3dball unless told otherwise, and returns the run's folder."""
    return RunFolder(train(settings_of(*SMALL, f"run.id={run_id}", *overrides), listeners).folder)


@cache
def _finished_files():
    with TemporaryDirectory(ignore_cleanup_errors=True) as root, chdir(root):
        folder = small_run("run").path
        return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def finished_run(run_id):
    """A copy of `small_run("run")`, which is trained only once."""
    folder = Path("outputs", run_id)
    for name, content in _finished_files().items():
        write_bytes(folder / name, content)
    return RunFolder(folder)


def resume(run_id, *overrides, listeners=()):
    return RunFolder(train(settings_of(f"run.id={run_id}", "run.resume=true", *overrides), listeners).folder)


def interrupt_at(step, kind=Summary):
    return lambda event: (
        Stop("interrupted", "interrupted") if isinstance(event, kind) and event.step > step else None
    )


class Killed(BaseException):
    """Like a kill, it leaves no chance to save."""


def kill_at(step):
    def kill(event):
        if isinstance(event, Summary) and event.step > step:
            raise Killed

    return kill


def weights(folder):
    """Every tensor that the algorithms hold, optimisers included."""
    saved = SavedRun.open(folder.path)
    return {
        f"{behavior}.{key}": value
        for behavior in saved.behaviors
        for key, value in saved.weights(behavior).items()
        if isinstance(value, torch.Tensor)
    }


def same_weights(first, second):
    ours, theirs = weights(first), weights(second)
    return ours.keys() == theirs.keys() and all(torch.equal(ours[key], theirs[key]) for key in ours)


def curve(folder):
    """metrics.jsonl without its clock."""
    return [line.replace(seconds=0) for line in folder.metrics()]


def start(*arguments):
    command = [sys.executable, "-m", "mlrl", *arguments]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def wait_for_step(process, folder: Path, step):
    """Until a run in another process has logged this step."""
    while not any(line.step >= step for line in RunFolder(folder).metrics()):
        assert process.poll() is None, process.communicate()[0]
        time.sleep(0.01)
