import ctypes
import sys
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
import wakepy

from mlrl.utils.clock import awake_seconds, keep_awake
from tests.support.runs import small_run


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


def test_the_computer_is_kept_awake_during_a_run_and_no_longer(monkeypatch, caplog, recwarn):
    calls, real = [], wakepy.keep.running

    @contextmanager
    def running(**options):
        with real(**options):
            calls.append("requested")
            yield
        calls.append("released")

    monkeypatch.setattr(wakepy.keep, "running", running)
    small_run("run", "trainer.max_steps=100", listeners=[lambda event: calls.append("event")])
    assert calls == ["requested", *["event"] * max(len(calls) - 2, 1), "released"]
    assert "WARNING" not in caplog.text
    assert not [each for each in recwarn if "wakepy" in each.category.__module__]


@pytest.mark.parametrize("failing", ["request", "release"])
def test_errors_of_the_system_are_ignored_and_those_of_training_are_not(monkeypatch, failing):
    @contextmanager
    def running(**options):
        if failing == "release":
            yield
        raise RuntimeError

    monkeypatch.setattr(wakepy.keep, "running", running)
    with pytest.raises(KeyError), keep_awake():
        raise KeyError
