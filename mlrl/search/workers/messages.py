"""What passes between the driver and its workers, and what every pool of workers offers."""

from dataclasses import asdict, dataclass
from typing import Any, Protocol

from mlrl.runs.folder import RunFolder
from mlrl.utils.files import user_path

INTERRUPTED = "interrupted"
"""The answer that makes a run save and stop, to be resumed. Any other answer ends it for good."""


@dataclass(frozen=True)
class Job:
    name: str
    config: dict[str, Any]
    """A run's settings as plain data. `run.root` and `run.id` name its folder."""
    behavior: str | None = None
    """Whose progress is reported. None takes the first by name."""

    @property
    def folder(self) -> RunFolder:
        return RunFolder(user_path(self.config["run"]["root"], self.config["run"]["id"]))


@dataclass(frozen=True)
class Report:
    """A run's progress. The run waits for an answer: a reason to stop, or None."""

    name: str
    step: int
    max_steps: int
    seconds: float
    score: float | None = None
    """Set when the run has just been evaluated."""


@dataclass(frozen=True)
class Done:
    """A worker has let go of a run. The run's summary.json says how it ended."""

    name: str
    seconds: float = 0
    error: str | None = None
    """What the run raised, or how its worker died."""
    died: bool = False
    storage: bool = False
    """Whether the error is the disk's, which says nothing of the run and would befall the next one too."""


def encode(message: Job | Report | Done) -> dict[str, Any]:
    return {"kind": type(message).__name__, **asdict(message)}


def decode(data: dict[str, Any]) -> Any:
    fields = dict(data)
    return {"Job": Job, "Report": Report, "Done": Done}[fields.pop("kind")](**fields)


class Pool(Protocol):
    @property
    def size(self) -> int:
        """How many jobs can run at once."""

    @property
    def free(self) -> bool:
        """Whether a worker could take a job now."""

    def submit(self, job: Job) -> None: ...

    def receive(self, timeout: float) -> Report | Done | None: ...

    def answer(self, name: str, stop: str | None) -> None: ...

    def interrupt(self) -> None:
        """No job follows. Where it can be done, the running ones stop before their next report."""

    def close(self) -> None: ...
