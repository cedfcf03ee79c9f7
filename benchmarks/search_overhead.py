"""Measures the overhead of a sweep. Run it on an idle machine.

    python benchmarks/search_overhead.py [workers] [long] [eight]

workers  trials an hour with one worker and with two, and the CPU time of each process, in under two minutes
long     the speed and memory use over 1,000 tiny trials, without MLflow
eight    eight workers on an empty store
"""

import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from mlrl.runs.folder import RunFolder

TINY = "env=basic trainer.max_steps=192 trainer.buffer_size=128 trainer.num_epoch=1 eval.max_steps=1"
BALL = "env=3dball trainer.max_steps=50000 eval.max_steps=100"
ROLES = {"mlrl.search.workers.worker": "workers", "mlrl.tracking.worker": "MLflow"}


class Sample(NamedTuple):
    seconds: float
    cpu_seconds: Counter[str]
    """For the driver, the workers together, and the process that uploads to MLflow."""
    trials: int
    megabytes: float
    uploading: bool
    """Whether MLflow has started up and received the first trial."""


def sample(driver: psutil.Process, folder: RunFolder, seconds: float, trials: int) -> Sample:
    cpu, memory = Counter[str](), 0
    for each in [driver, *driver.children()]:
        with suppress(psutil.Error):  # The workers exit after the last trial.
            cpu[ROLES.get(each.cmdline()[-1], "driver")] += sum(each.cpu_times()[:2])
            memory += each.memory_info().rss
    first = RunFolder(folder.path / "trial-0").summary()
    return Sample(seconds, cpu, trials, memory / 1e6, bool(first and first.mlflow_run_id))


def sweep(overrides: str, trials: int) -> tuple[float, float, list[Sample]]:
    """Return the command's duration, the time that its trials trained, and a sample after each trial."""
    with tempfile.TemporaryDirectory() as root:
        words = f"{overrides} sweep.trials={trials} sweep.pruner=none sweep.confirm_seeds=0 run.id=sweep"
        command = [sys.executable, "-m", "mlrl", "sweep", "learning_rate", *words.split(), f"run.root={root}"]
        folder, started, samples = RunFolder(Path(root, "sweep")), time.monotonic(), []
        with psutil.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            for line in process.stdout:
                if line.startswith("trial-"):
                    samples.append(sample(process, folder, time.monotonic() - started, len(samples) + 1))
        seconds = time.monotonic() - started
        summaries = [run.summary() for run in folder.runs()]
    assert process.returncode == 0 and [each.status for each in summaries] == ["finished"] * trials
    assert "tracking=none" in overrides or all(each.mlflow_run_id for each in summaries)
    return seconds, sum(each.seconds for each in summaries), samples


def workers(trials_each: int = 14) -> None:
    """The steady rate runs from when MLflow has started up until the last full round of trials."""
    steady, whole = [], []
    for count in (1, 2):
        seconds, training, samples = sweep(f"{BALL} run.workers={count}", trials := count * trials_each)
        rounds = samples[count - 1 :: count]
        first, last = next(each for each in rounds if each.uploading), rounds[-2]
        measured = last.trials - first.trials
        steady.append(rate := measured / (last.seconds - first.seconds))
        whole.append(trials / seconds)
        cpu = {role: (total - first.cpu_seconds[role]) / measured for role, total in last.cpu_seconds.items()}
        startup = {role: total - first.trials * cpu[role] for role, total in first.cpu_seconds.items()}
        print(f"Workers: {count}. {3600 * rate:.0f} trials an hour, over {measured} trials.")
        print(f"  A trial holds its worker for {count / rate:.2f} s and trains {training / trials:.2f} s.")
        for title, times in {"a trial": cpu, "to start": startup}.items():
            print(f"  CPU seconds {title}: {', '.join(f'{role} {each:.2f}' for role, each in times.items())}")
        print(f"  The command takes {seconds:.0f} s, {seconds - samples[-1].seconds:.1f} s after its trials.")
    print(f"Two workers give {steady[1] / steady[0]:.2f} times the trials of one.")
    print(f"With the start and the report, it is {whole[1] / whole[0]:.2f} times.")


def long(trials: int = 1000, stretch: int = 200) -> None:
    seconds, _, samples = sweep(f"{TINY} tracking=none", trials)
    for first, last in zip(samples[::stretch], samples[stretch - 1 :: stretch], strict=True):
        per_trial = (last.cpu_seconds.total() - first.cpu_seconds.total()) / (last.trials - first.trials)
        print(f"Trials {first.trials} to {last.trials}: {per_trial:.2f} CPU s each, {last.megabytes:.0f} MB")
    print(f"Report: {seconds - samples[-1].seconds:.0f} s")


def eight(trials: int = 32) -> None:
    sweep(f"{TINY} run.workers=8", trials)
    print(f"Eight workers finished {trials} trials, and MLflow has them all.")


if __name__ == "__main__":
    parts = {"workers": workers, "long": long, "eight": eight}
    for name in sys.argv[1:] or parts:
        parts[name]()
