import threading
from contextlib import contextmanager

import pytest
import wakepy

from mlrl.utils import keep_awake
from tests.support.mlflow import wait_for
from tests.support.runs import small_run


@pytest.fixture
def vigil(monkeypatch):
    """One of its own, for which runs are long."""
    vigil = keep_awake.Vigil(look_seconds=0.01)
    monkeypatch.setattr("mlrl.training.run.keep_awake", vigil.kept)
    return vigil


def asking(monkeypatch, vigil, running):
    real = wakepy.keep.running

    def picked(**options):
        """Another test's run may still be watched."""
        return running(real, options) if threading.current_thread() is vigil._thread else real(**options)

    monkeypatch.setattr(wakepy.keep, "running", picked)


def test_the_computer_is_kept_awake_during_a_run_and_no_longer(vigil, monkeypatch, caplog, recwarn):
    calls = []

    @contextmanager
    def running(real, options):
        with real(**options):
            calls.append("kept")
            yield
        calls.append("let go")

    asking(monkeypatch, vigil, running)
    small_run("run", "trainer.max_steps=100", listeners=[lambda event: wait_for(lambda: calls == ["kept"])])
    wait_for(lambda: calls == ["kept", "let go"])
    assert "WARNING" not in caplog.text
    assert not [each for each in recwarn if "wakepy" in each.category.__module__]


@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
def test_a_system_that_is_slow_to_answer_and_then_fails_costs_the_run_nothing(vigil, monkeypatch):
    asked, ended = threading.Event(), threading.Event()

    def running(real, options):
        asked.set()
        ended.wait()
        raise RuntimeError

    asking(monkeypatch, vigil, running)
    run = small_run("run", "trainer.max_steps=100", listeners=[lambda event: asked.wait()])
    ended.set()
    vigil._thread.join()
    assert run.summary().status == "finished"
