"""Turns Ctrl-C and SIGTERM into a stop request that the training loop handles between steps."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGBREAK") if hasattr(signal, name)]


@contextmanager
def deferred_interrupts(request: Callable[[], None] = lambda: None) -> Iterator[list[int]]:
    """Call `request` on the first two signals, and raise `KeyboardInterrupt` on the third.

    The second is tolerated because wrappers such as `uv run` and `timeout` deliver one Ctrl-C twice. Yields
    the list of signals received.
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
