from contextlib import contextmanager

import pytest
import wakepy

from mlrl.utils.keep_awake import keep_awake
from tests.support.runs import small_run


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
