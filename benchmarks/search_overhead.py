"""Measures the overhead of a sweep. Run it on an idle machine.

    python benchmarks/search_overhead.py [workers] [long] [eight]

workers  trials an hour with one worker and with two, and the overhead of a trial
long     the speed and memory use over 1,000 tiny trials, without MLflow
eight    eight workers on an empty store
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import psutil

from mlrl.runs.folder import RunFolder

TINY = "env=basic trainer.max_steps=192 trainer.buffer_size=128 trainer.num_epoch=1 eval.max_steps=1"
BALL = "env=3dball trainer.max_steps=50000 eval.max_steps=100"


class Sample(NamedTuple):
    seconds: float
    cpu_seconds: float
    trials: int
    megabytes: float


def sweep(overrides: str, trials: int) -> tuple[float, float, list[Sample]]:
    """Return the command's duration, the time that its trials trained, and a sample after each trial."""
    with tempfile.TemporaryDirectory() as root:
        words = f"{overrides} sweep.trials={trials} sweep.pruner=none sweep.confirm_seeds=0 run.id=sweep"
        command = [sys.executable, "-m", "mlrl", "sweep", "learning_rate", *words.split(), f"run.root={root}"]
        started, samples = time.monotonic(), []
        with psutil.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            for line in process.stdout:
                if line.startswith("trial-"):
                    processes = [process, *process.children()]
                    memory = sum(each.memory_info().rss for each in processes)
                    cpu = sum(sum(each.cpu_times()[:2]) for each in processes)
                    samples.append(Sample(time.monotonic() - started, cpu, len(samples) + 1, memory / 1e6))
        seconds = time.monotonic() - started
        summaries = [run.summary() for run in RunFolder(Path(root, "sweep")).runs()]
    assert process.returncode == 0 and [each.status for each in summaries] == ["finished"] * trials
    assert "tracking=none" in overrides or all(each.mlflow_run_id for each in summaries)
    return seconds, sum(each.seconds for each in summaries), samples


def workers(trials: int = 12) -> None:
    """To leave out the startup, time is measured from the end of the second trial to the end of the last."""
    durations = []
    for count in (1, 2):
        _, training, samples = sweep(f"{BALL} run.workers={count}", trials)
        durations.append(per_trial := (samples[-1].seconds - samples[1].seconds) / (trials - 2))
        overhead = count * per_trial - training / trials
        print(f"Workers: {count}. {3600 / per_trial:.0f} trials an hour, {overhead:.2f} s of overhead each.")
    print(f"Two workers give {durations[0] / durations[1]:.2f} times the trials of one.")


def long(trials: int = 1000, stretch: int = 200) -> None:
    seconds, _, samples = sweep(f"{TINY} tracking=none", trials)
    for first, last in zip(samples[::stretch], samples[stretch - 1 :: stretch], strict=True):
        per_trial = (last.cpu_seconds - first.cpu_seconds) / (last.trials - first.trials)
        print(f"Trials {first.trials} to {last.trials}: {per_trial:.2f} CPU s each, {last.megabytes:.0f} MB")
    print(f"Report: {seconds - samples[-1].seconds:.0f} s")


def eight(trials: int = 32) -> None:
    sweep(f"{TINY} run.workers=8", trials)
    print(f"Eight workers finished {trials} trials, and MLflow has them all.")


if __name__ == "__main__":
    parts = {"workers": workers, "long": long, "eight": eight}
    for name in sys.argv[1:] or parts:
        parts[name]()
