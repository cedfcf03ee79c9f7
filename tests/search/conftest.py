import pytest

from tests.support.sweeps import FakePool


@pytest.fixture
def pool(monkeypatch):
    """Replaces the worker processes with a `FakePool`."""
    return FakePool(monkeypatch)
