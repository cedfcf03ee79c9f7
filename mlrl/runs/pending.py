"""Defers the writes of a resumed or forced run, so that a failed start leaves its folder unchanged."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from mlrl.core.events import Event, Listener
from mlrl.runs.folder import RunFolder
from mlrl.utils.files import write_bytes


class DeferredListener(ABC):
    """A listener that writes to the run folder or to MLflow, so its events are deferred too."""

    @abstractmethod
    def __call__(self, event: Event) -> None: ...


@dataclass
class Backlog:
    """Queues writes while `holding`, and runs them in order on `release`."""

    holding: bool
    _writes: deque[Callable[[], object]] = field(default_factory=deque)

    def add(self, write: Callable[[], object]) -> None:
        if self.holding:
            self._writes.append(write)
        else:
            write()

    def listener(self, listener: Listener) -> Listener:
        """Queue the events of a `DeferredListener`. Any other listener is returned as it is."""
        if isinstance(listener, DeferredListener):
            return lambda event: self.add(partial(listener, event))
        return listener

    def release(self) -> None:
        self.holding = False
        while self._writes:
            self._writes.popleft()()


@dataclass(frozen=True)
class PendingFolder(RunFolder):
    """A run folder that queues metrics, and keeps models in `scratch`, until it is released."""

    backlog: Backlog
    scratch: Path

    def append_metrics(self, behavior: str, step: int, seconds: float, metrics: Mapping[str, float]) -> None:
        self.backlog.add(partial(super().append_metrics, behavior, step, seconds, metrics))

    def model(self, behavior: str, suffix: str = "") -> Path:
        path = super().model(behavior, suffix)
        return self.scratch / path.name if self.backlog.holding else path

    def release(self) -> None:
        self.backlog.release()
        for model in self.scratch.glob("*.onnx"):
            write_bytes(self.path / model.name, model.read_bytes())
