"""Deals with the computer's sleep: a clock that leaves it out, and a request to stay awake."""

import ctypes
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress


def awake_seconds() -> float:
    """A monotonic clock that stops while the computer sleeps, as `time.monotonic` does except on Windows."""
    if sys.platform != "win32":
        return time.monotonic()
    ticks = ctypes.c_uint64()
    ctypes.windll.kernelbase.QueryUnbiasedInterruptTimePrecise(ctypes.byref(ticks))
    return ticks.value / 1e7


@contextmanager
def keep_awake() -> Iterator[None]:
    """Stop the computer from sleeping automatically. The screen can still turn off.

    Errors from the operating system are ignored, because they must not end a run.
    """
    request = ExitStack()
    with suppress(Exception):
        from wakepy import keep

        request.enter_context(keep.running(on_fail="pass"))
    try:
        yield
    finally:
        with suppress(Exception):
            request.close()
