"""Helpers for sweep tests: a fake worker pool with synthetic learning curves, and subprocesses."""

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
from mlrl.search.workers.execution import execute
from mlrl.search.workers.messages import INTERRUPTED, JobResult, ProgressReport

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


def peaked(config, fraction):
    """Learns best at a rate of 1e-3."""
    top = 100 * math.exp(-((math.log10(config["trainer"]["learning_rate"]) + 3) ** 2))
    return top * fraction + np.random.default_rng(config["seed"]).normal(0, 1)


class FakePool:
    """A worker pool that trains nothing. `curve(config, fraction of the run)` returns a score or raises."""

    def __init__(self, monkeypatch):
        self.curve = peaked
        self.jobs = []
        self.now = 0.0
        """The sweep's clock, which advances by a second at each evaluation."""
        self.updates = lambda config: 8
        self.findings = lambda config: []
        self.dies = lambda job: False
        self._runs, self._answers = deque(), {}
        monkeypatch.setattr("mlrl.search.runner.ProcessPool", self._open)
        monkeypatch.setattr("mlrl.search.sweep.study.awake_seconds", lambda: self.now)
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
        if isinstance(message, ProgressReport):
            self._runs.append(run)
        return message

    def answer(self, name, stop):
        self._answers[name] = stop

    def interrupt(self):
        pass

    close = interrupt

    def _run(self, job):
        if self.dies(job):
            yield JobResult(job.name, error="the worker was killed", worker_died=True)
        folder, steps, started = job.folder, job.config["trainer"]["max_steps"], self.now
        replacement.delete_run_files(folder)
        folder.write_info()
        folder.config_path.write_text(json.dumps(job.config))  # It is YAML too, and far quicker to write.
        for evaluation in range(1, 9):
            self.now += 1 / self.size
            step = evaluation * steps // 8
            try:
                score = self.curve(job.config, evaluation / 8)
            except StorageError as error:
                folder.write_summary(RunSummary(status="failed", behaviors={}))
                yield JobResult(job.name, error=str(error), storage_failed=True)
            except RuntimeError as error:
                yield JobResult(job.name, error=str(error))
            folder.append_metrics("Basic", step, evaluation, {SCORE: score, "Losses/Value Loss": -score})
            yield ProgressReport(job.name, step, steps, evaluation, score)
            if stop := self._answers.pop(job.name):
                break
        status = "interrupted" if stop == INTERRUPTED else "finished"
        result = {"steps": step, "updates": self.updates(job.config)}
        behaviors = {"Basic": result | ({} if stop else {"score": score})}
        folder.write_summary(
            RunSummary(
                status=status,
                stop_reason=stop or "max_steps",
                seconds=evaluation,
                behaviors=behaviors,
                findings=self.findings(job.config),
            )
        )
        yield JobResult(job.name, self.now - started)


class InlinePool:
    """A worker pool that trains each job in this process, which saves the time of a worker's imports."""

    size = 1

    def __init__(self, *arguments):
        self._results = deque()

    @property
    def free(self):
        return not self._results

    def submit(self, job):
        self._results.append(execute(job, lambda report: None))

    def receive(self, timeout):
        return self._results.popleft()

    def interrupt(self):
        pass

    def close(self):
        self._results.clear()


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
    """Run `python -m COMMAND`, and kill it and its children on exit."""
    with psutil.Popen(
        [sys.executable, "-m", *command], stdout=subprocess.PIPE, text=True, **options
    ) as started:
        try:
            yield started
        finally:
            if started.poll() is None:
                for each in [*started.children(recursive=True), started]:
                    each.kill()
