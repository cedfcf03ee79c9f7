"""A thread in which an evaluation plays while training goes on."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from threading import Event, current_thread
from typing import TypeVar

T = TypeVar("T")
_POLL_SECONDS = 0.05
_NAME = "mlrl-evaluation"


class _Cancelled(Exception):
    pass


class EvaluationThread:
    """Runs one function at a time. `on_frame` may raise to interrupt, and is called only by the trainer."""

    def __init__(self, on_frame: Callable[[], None]) -> None:
        self._on_frame = on_frame
        self._cancelled = Event()
        self._executor: ThreadPoolExecutor | None = None

    def start(self, play: Callable[[], T]) -> Future[T]:
        self._executor = self._executor or ThreadPoolExecutor(1, _NAME)
        return self._executor.submit(play)

    def on_frame(self) -> None:
        """Call this at each frame of an evaluation, whichever thread plays it."""
        if not current_thread().name.startswith(_NAME):
            self._on_frame()
        elif self._cancelled.is_set():
            raise _Cancelled

    def wait(self, future: Future[T]) -> None:
        while not wait([future], _POLL_SECONDS).done:
            self._on_frame()

    def cancel(self) -> None:
        """End the function at its next frame, and return once it has left the game alone."""
        if self._executor:
            self._cancelled.set()
            self._executor.shutdown()
            self._executor = None
            self._cancelled.clear()
