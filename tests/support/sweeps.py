"""Sweeps over made-up learning curves, which train nothing, and commands in a process of their own."""

import json
import math
import subprocess
import sys
from collections import deque
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil
import yaml

from mlrl.cli.main import main
from mlrl.core.errors import StorageError
from mlrl.core.events import SCORE
from mlrl.runs import replacement
from mlrl.runs.records import RunSummary
from mlrl.search.workers.messages import INTERRUPTED, Done, Report

TINY = [
    "env=basic",
    "tuned=none",
    "trainer.max_steps=3000",
    "trainer.buffer_size=256",
    "trainer.batch_size=64",
    "network.hidden_units=32",
    "eval.max_steps=30",
]
"""A real run of a few tenths of a second, which learns at a rate near 1e-2."""
RATES = "trainer.learning_rate=tag(log, interval(1e-5, 1e-1))"


def peaked(config, share):
    """Learns best at a rate of 1e-3."""
    top = 100 * math.exp(-((math.log10(config["trainer"]["learning_rate"]) + 3) ** 2))
    return top * share + np.random.default_rng(config["seed"]).normal(0, 1)


class FakePool:
    """Stands in for the pool of workers. `curve(config, share of the run)` gives each score, or raises."""

    def __init__(self, monkeypatch):
        self.curve = peaked
        self.jobs = []
        self.now = 0.0
        """The sweep's clock, which gains a second at each evaluation."""
        self.dies = lambda job: False
        self._runs, self._answers = deque(), {}
        monkeypatch.setattr("mlrl.search.runner.ProcessPool", self._open)
        monkeypatch.setattr("mlrl.search.sweep.time_budget.awake_seconds", lambda: self.now)
        monkeypatch.setattr("mlrl.search.sweep.results.write_sweep_report", lambda report, path: path.touch())

    def _open(self, size, logs):
        self.size = size
        self._runs.clear()
        return self

    @property
    def free(self):
        return len(self._runs) < self.size

    def submit(self, job):
        self.jobs.append(job)
        self._runs.append(self._run(job))

    def receive(self, timeout):
        run = self._runs.popleft()
        message = next(run)
        if isinstance(message, Report):
            self._runs.append(run)
        return message

    def answer(self, name, stop):
        self._answers[name] = stop

    def interrupt(self):
        pass

    close = interrupt

    def _run(self, job):
        if self.dies(job):
            yield Done(job.name, error="the worker was killed", died=True)
        folder, steps, began = job.folder, job.config["trainer"]["max_steps"], self.now
        replacement.delete_run_files(folder)
        folder.write_info()
        folder.config_path.write_text(json.dumps(job.config))  # It is YAML too, and far quicker to write.
        for look in range(1, 9):
            self.now += 1 / self.size
            step = look * steps // 8
            try:
                score = self.curve(job.config, look / 8)
            except StorageError as error:
                folder.write_summary(RunSummary(status="failed", behaviors={}))
                yield Done(job.name, error=str(error), storage=True)
            except RuntimeError as error:
                yield Done(job.name, error=str(error))
            folder.append_metrics("Basic", step, look, {SCORE: score, "Losses/Value Loss": -score})
            yield Report(job.name, step, steps, look, score)
            if stop := self._answers.pop(job.name):
                break
        status = "interrupted" if stop == INTERRUPTED else "finished"
        behaviors = {"Basic": {"steps": step} | ({} if stop else {"score": score})}
        folder.write_summary(
            RunSummary(status=status, stop_reason=stop or "max_steps", seconds=look, behaviors=behaviors)
        )
        yield Done(job.name, self.now - began)


def sweep(*words, status=0):
    """Run `mlrl sweep` in this process, into outputs/s, and return its summary."""
    assert main(["sweep", "env=basic", "tuned=none", "tracking=none", "run.id=s", *words]) == status
    return summary() if Path("outputs/s/summary.json").exists() else None


def summary(run="s"):
    return json.loads(Path("outputs", run, "summary.json").read_bytes())


def best(name="best.yaml"):
    return yaml.safe_load(Path("outputs/s", name).read_bytes())


def finished_runs(parent="s"):
    """When each finished run's summary was written, by its name."""
    paths = Path("outputs", parent).glob("[!.]*/summary.json")
    return {p.parent.name: p.stat().st_mtime_ns for p in paths if b'"finished"' in p.read_bytes()}


@contextmanager
def process(*command, **options):
    """`python -m COMMAND`, killed at the end with all that it started."""
    with psutil.Popen(
        [sys.executable, "-m", *command], stdout=subprocess.PIPE, text=True, **options
    ) as started:
        try:
            yield started
        finally:
            if started.poll() is None:
                for each in [*started.children(recursive=True), started]:
                    each.kill()
