"""Turns Ctrl-C and SIGTERM into a request that the loop answers between two steps."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGBREAK") if hasattr(signal, name)]


@contextmanager
def deferred_interrupts(request: Callable[[], None]) -> Iterator[list[int]]:
    """The first signal calls `request`. A third gives up waiting, and raises `KeyboardInterrupt`.

    The second is let pass because wrappers such as `uv run` and `timeout` deliver one Ctrl-C twice.
    Gives a list that gathers the signals.
    """
    received: list[int] = []
    if threading.current_thread() is not threading.main_thread():
        yield received
        return

    def handle(number: int, frame: object) -> None:
        received.append(number)
        if len(received) > 2:
            raise KeyboardInterrupt
        request()

    previous = {number: signal.signal(number, handle) for number in _SIGNALS}
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
