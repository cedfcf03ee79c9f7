"""A monotonic clock that stops while the computer sleeps, as `time.monotonic` does except on Windows."""

import ctypes
import sys
import time


def awake_seconds() -> float:
    """Seconds since an arbitrary starting point."""
    if sys.platform != "win32":
        return time.monotonic()
    ticks = ctypes.c_uint64()
    ctypes.windll.kernelbase.QueryUnbiasedInterruptTimePrecise(ctypes.byref(ticks))
    return ticks.value / 1e7
