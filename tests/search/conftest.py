import pytest

from tests.support.sweeps import Pretence


@pytest.fixture
def pretence(monkeypatch):
    return Pretence(monkeypatch)
