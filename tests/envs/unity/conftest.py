from contextlib import ExitStack

import pytest

from mlrl.envs.unity import environment
from mlrl.envs.unity.settings import UnitySettings
from tests.support.players import free_port
from tests.support.wire import Game


@pytest.fixture(autouse=True)
def _brisk_frames(monkeypatch):
    monkeypatch.setattr(environment, "_WAIT_SECONDS", 0.01)


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def start(cleanup, tmp_path):
    """Builds `env=unity` with seed 7."""

    def start(path=None, **keys):
        settings = UnitySettings(path=path and str(path), **keys)
        env = cleanup.enter_context(settings.build(7, tmp_path / "logs"))
        env.reset()
        return env

    return start


@pytest.fixture
def port():
    return free_port()


@pytest.fixture
def dial(cleanup, port):
    """Opens another connection to an environment on `port`."""

    def dial(env, **options):
        game = Game(env, port, **options)
        cleanup.enter_context(game.channel)
        return game

    return dial


@pytest.fixture
def game(start, dial, port):
    """An Editor that has shaken hands."""
    game = dial(start(port=port))
    game.connect()
    return game
