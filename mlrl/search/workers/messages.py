"""The messages between the driver and its workers, and the interface of a worker pool."""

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


def encode(message: Job | ProgressReport | JobResult) -> dict[str, Any]:
    return {"kind": type(message).__name__, **asdict(message)}


def decode(data: dict[str, Any]) -> Any:
    fields = dict(data)
    return {"Job": Job, "ProgressReport": ProgressReport, "JobResult": JobResult}[fields.pop("kind")](
        **fields
    )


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
