"""The messages between the driver and its workers, and the interface of a worker pool."""

import math
from dataclasses import asdict, dataclass
from typing import Any, Protocol

from mlrl.runs.folder import RunFolder
from mlrl.utils.files import user_path

INTERRUPTED = "interrupted"
"""The stop reason that leaves a run resumable. With any other reason, the run counts as finished."""


@dataclass(frozen=True)
class Job:
    name: str
    config: dict[str, Any]
    """A run's settings as plain data. `run.root` and `run.id` name its folder."""
    provenance: dict[str, Any]
    behavior: str | None = None
    """The behavior whose progress is reported. None means the first in alphabetical order."""

    @property
    def folder(self) -> RunFolder:
        return RunFolder(user_path(self.config["run"]["root"], self.config["run"]["id"]))


@dataclass(frozen=True)
class ProgressReport:
    """Sent by a run, which then waits for the driver to answer with a stop reason or None."""

    name: str
    step: int
    max_steps: int
    seconds: float
    score: float | None = None
    """Set when the run has just been evaluated."""
    cut_note: str = ""
    """Says how many of that score's episodes were cut short, if any were."""
    max_seconds: float | None = None
    """`stop.minutes`, in seconds."""

    @property
    def fraction(self) -> float:
        """How far the run is toward the limit that it will reach first."""
        return min(max(self.step / max(self.max_steps, 1), self.seconds / (self.max_seconds or math.inf)), 1)


@dataclass(frozen=True)
class JobResult:
    """Sent when a worker is no longer running a job. The run's summary.json says how it ended."""

    name: str
    seconds: float = 0
    error: str | None = None
    """What the run raised, or how its worker died."""
    worker_died: bool = False
    storage_failed: bool = False
    """Whether a write failed, as on a full disk. The next run would fail in the same way."""
    resume_failed: bool = False
    """Whether the run has a checkpoint and failed before its next step, so that its folder is unchanged."""


def encode(message: Job | ProgressReport | JobResult) -> dict[str, Any]:
    return {"kind": type(message).__name__, **asdict(message)}


def decode(data: dict[str, Any]) -> Any:
    fields = dict(data)
    kinds = {"Job": Job, "ProgressReport": ProgressReport, "JobResult": JobResult}
    return kinds[fields.pop("kind")](**fields)


class WorkerPool(Protocol):
    @property
    def size(self) -> int:
        """How many jobs can run at once."""

    @property
    def free(self) -> bool:
        """Whether a worker could take a job now."""

    def submit(self, job: Job) -> None: ...

    def receive(self, timeout: float) -> ProgressReport | JobResult | None: ...

    def answer(self, name: str, stop_reason: str | None) -> None: ...

    def interrupt(self) -> None:
        """Take no more jobs. If the pool can, it stops the running ones without waiting for a report."""

    def close(self) -> None: ...
