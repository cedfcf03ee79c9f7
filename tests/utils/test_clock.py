import ctypes
import sys
from types import SimpleNamespace

from mlrl.utils.clock import awake_seconds


def test_windows_uses_the_interrupt_time_that_leaves_out_sleep(monkeypatch):
    @ctypes.CFUNCTYPE(None, ctypes.POINTER(ctypes.c_uint64))
    def query(ticks):
        ticks[0] = 36_005_000_000  # In units of 100 ns, and too large for 32 bits.

    windll = SimpleNamespace(kernelbase=SimpleNamespace(QueryUnbiasedInterruptTimePrecise=query))
    with monkeypatch.context() as windows:
        windows.setattr(ctypes, "windll", windll, raising=False)
        windows.setattr(sys, "platform", "win32")
        seconds = awake_seconds()
    assert seconds == 3600.5
