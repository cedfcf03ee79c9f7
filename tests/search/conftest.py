import pytest

from tests.support.sweeps import FakePool


@pytest.fixture
def pretence(monkeypatch):
    return FakePool(monkeypatch)
