"""Turns Ctrl-C and SIGTERM into a request that the loop answers between two steps."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGBREAK") if hasattr(signal, name)]


@contextmanager
def deferred_interrupts(request: Callable[[], None]) -> Iterator[None]:
    """The first signal calls `request`. A third gives up waiting, and raises `KeyboardInterrupt`.

    The second is let pass because wrappers such as `uv run` and `timeout` deliver one Ctrl-C twice.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    received = 0

    def handle(number: int, frame: object) -> None:
        nonlocal received
        received += 1
        if received > 2:
            raise KeyboardInterrupt
        request()

    previous = {number: signal.signal(number, handle) for number in _SIGNALS}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
