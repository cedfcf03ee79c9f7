"""Trains one run through mlrl's public interface, and keeps its learning curve."""

import json
import sys
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from zlib import crc32

from hobby_games import HobbySettings

import mlrl
from mlrl.core.events import Summary
from untuned.curves import Curve

CONFIGS = {
    "general": ("tuned=general",),
    "none": ("tuned=none",),
    "tutorial": ("tuned=none", "network.normalize=true", "trainer.batch_size=64", "trainer.buffer_size=2048"),
    "tuned": ("tuned=auto",),
}
_COMMON = ("tracking=none", "run.threads=1", "eval.interval=0", "trainer.summary_freq=1000")


@dataclass(frozen=True)
class Job:
    name: str
    seed: int
    overrides: Sequence[str]
    steps: int
    threshold: float | None = None
    """The run stops once its training return has held this."""
    test_episodes: int = 0
    """Episodes on which the last policy is scored."""


@dataclass(frozen=True)
class Result:
    curve: Curve
    score: float | None
    seconds: float
    """CPU time."""
    overrides: list[str]
    ran_to_end: bool


@dataclass(frozen=True)
class Experiment:
    """A config with its extra overrides. Its results are one JSON file for each job."""

    out: Path
    config: str
    overrides: tuple[str, ...] = ()
    tag: str | None = None
    cap: int | None = None

    @property
    def name(self) -> str:
        return ",".join(filter(None, (self.config, self.tag, *self.overrides)))

    def result(self, job: Job) -> Result | None:
        """None unless the job has been run as it now is, and far enough."""
        if not self._path(job).exists():
            return None
        stored = json.loads(self._path(job).read_text())
        result = Result(**stored | {"curve": Curve(**stored["curve"])})
        far_enough = result.ran_to_end or self._over(job, result.curve)
        return result if far_enough and result.overrides == self._overrides(job) else None

    def run(self, job: Job) -> None:
        if self.result(job):
            return
        curve, start = Curve(), time.process_time()

        def record(event: object) -> mlrl.Stop | None:
            if isinstance(event, Summary) and event.step > curve.steps:
                curve.points.append((event.step, len(event.returns), sum(event.returns)))
                if self._over(job, curve):
                    return mlrl.Stop("measured", evaluate=False)
            return None

        mlrl.register("hobby", HobbySettings)
        with (
            TemporaryDirectory() as root,
            mlrl.Trainer(*self._overrides(job), f"run.root='{root}'", listeners=[record]) as trainer,
        ):
            status = trainer.train()
            score = trainer.test(episodes=job.test_episodes).score if job.test_episodes else None
        seconds = time.process_time() - start
        result = Result(curve, score, seconds, self._overrides(job), status.step >= status.max_steps)
        partial = self._path(job).with_suffix(".partial")
        partial.parent.mkdir(parents=True, exist_ok=True)
        partial.write_text(json.dumps(asdict(result)))
        partial.replace(self._path(job))
        tenths = " ".join("-" if mean is None else f"{mean:.4g}" for mean in curve.tenths())
        cost = f"{curve.steps:,} steps, {seconds:.0f} s"
        print(f"{self.name} {job.name} seed {job.seed}: {cost}, returns {tenths}", file=sys.stderr)

    def _over(self, job: Job, curve: Curve) -> bool:
        if curve.steps >= min(job.steps, self.cap or job.steps):
            return True
        return job.threshold is not None and curve.steps_to(job.threshold) is not None

    def _overrides(self, job: Job) -> list[str]:
        own = (*job.overrides, f"seed={job.seed}", f"trainer.max_steps={job.steps}")
        return [*CONFIGS[self.config], *_COMMON, *own, *self.overrides]

    def _path(self, job: Job) -> Path:
        extras = [self.tag, *self.overrides]
        suffix = f"-{crc32(json.dumps(extras).encode()):08x}" if any(extras) else ""
        return self.out / f"{self.config}{suffix}" / f"{job.name}-{job.seed}.json"
