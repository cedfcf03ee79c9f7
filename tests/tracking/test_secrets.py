"""A password reaches no output and no file, whatever the command and however it is mistyped."""

import socket
from contextlib import suppress
from pathlib import Path
from unittest.mock import Mock

import gymnasium
import pytest
from gymnasium.envs.classic_control import CartPoleEnv

from mlrl.cli.main import main
from mlrl.runs.lookup import find_run
from mlrl.utils.redaction import redact_config, restore_secrets
from tests.support.mlagents import SMALL as CONFIG
from tests.support.mlagents import written
from tests.support.runs import SMALL
from tests.support.sweeps import RATES, FakePool

TINY = " ".join([*SMALL, "trainer.max_steps=50", "run.id=run"])
SWEEP = f"sweep env=basic tuned=none run.id=run {RATES.replace(' ', '')} sweep.trials=2 sweep.confirm_seeds=0"
LEARN = "learn config.yaml --set env=basic --set eval.episodes=1 --set trainer.max_steps=50"


@pytest.mark.parametrize(
    ("line", "status"),
    [
        (f"{TINY} tracking.uri=URI", 0),
        ("--cfg job tracking.uri=URI", 0),
        (f"{SWEEP} tracking.uri=URI", 0),
        (f"{SWEEP} tracked.yaml", 0),
        (f"{LEARN} --debug --set tracking.uri=URI", 0),
        (f"{LEARN} --dry-run --set tracking.uri=URI", 0),
        ("tracking.url=URI", 2),
        ("tracking=URI", 2),
        ("seed=URI", 2),
        ("URI", 2),
        ("--uri URI", 2),
        ("-m seed=1,2 tracking.url=URI", 2),
        ("sync URI", 2),
        ("ui --uri=URI", 2),
        ("-cd . -cn broken", 2),
    ],
)
def test_no_password_is_shown_or_saved(line, status, monkeypatch, capsys):
    FakePool(monkeypatch)
    monkeypatch.setattr("mlrl.tracking.uploader.start_module", Mock(side_effect=OSError("no worker")))
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        uri = f"http://ada:hunter2@127.0.0.1:{closed.getsockname()[1]}"
        given = [
            written(CONFIG),
            written({"overrides": [f"tracking.uri={uri}"]}, "tracked.yaml"),
            written(f'tracking:\n  uri: "{uri}\n', "broken.yaml"),
        ]
        assert main(line.replace("URI", uri).split()) == status
    assert "hunter2" not in "".join(capsys.readouterr())
    files = [path for path in Path().rglob("*") if path.is_file() and path not in given]
    assert not [path for path in files if b"hunter2" in path.read_bytes()]


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ({"args": ["--api-token=a b,c", "--level=3"]}, {"args": ["--api-token=***", "--level=3"]}),
        ({"args": ["-password", "x", "-fast", "y"]}, {"args": ["-password", "***", "-fast", "y"]}),
        ({"args": ["-fast -authToken x -n 2"]}, {"args": ["-fast -authToken *** -n 2"]}),
        ({"args": ["--server=wss://ada:x@host/"]}, {"args": ["--server=wss://host/"]}),
        (
            {"kwargs": {"login": {"apiKey": 1234, "user": "a"}}},
            {"kwargs": {"login": {"apiKey": "***", "user": "a"}}},
        ),
        ({"env.kwargs.token": "x,y"}, {"env.kwargs.token": "***"}),
        ({"env.args": "[-password,x,--secret=y]"}, {"env.args": "[-password,***,--secret=***]"}),
        ({"env.kwargs": "{size: 3, token: 'x y'}"}, {"env.kwargs": "{size: 3, token: ***}"}),
    ],
)
def test_a_games_secret_is_hidden_and_can_be_put_back(given, shown):
    assert redact_config(given) == shown == redact_config(shown)
    assert restore_secrets(shown, given) == given


def test_ordinary_settings_are_not_taken_for_secrets():
    kwargs = {"max_tokens": 9, "passengers": 2, "obs_key": "pixels", "has_key": True, "monkey": 1}
    config = {"env": {"kwargs": kwargs, "args": ["-keys", "3"]}, "curriculum": {"key": 1.0}}
    assert redact_config(config) == config


class Online(CartPoleEnv):
    down = False

    def __init__(self, login, **kwargs):
        assert login["password"].startswith("hunter2")
        super().__init__()
        self.password, self.steps = login["password"], 0

    def step(self, action):
        self.steps += 1
        if self.down and self.steps > 20:
            raise ConnectionError(f"the server refused {self.password}")
        return super().step(action)


@pytest.mark.slow
def test_a_games_secret_reaches_neither_mlflow_a_report_nor_a_checkpoint(monkeypatch, capsys):
    monkeypatch.setitem(
        gymnasium.registry, "Online-v0", gymnasium.envs.registration.EnvSpec("Online-v0", Online)
    )
    game = [*TINY.split(), "env=gym", "env.id=Online-v0", "env.num_envs=1", "eval.episodes=1"]
    for name in ("a", "b"):
        assert main([*game, f"run.id=all/{name}", f"env.kwargs.login.password=hunter2{name}"]) == 0
    assert main(["compare", "all/a", "all/b", "--html", "report.html"]) == 0
    assert main(["eval", "all/a"]) == 0
    assert main(["run.id=all/a", "run.resume=true", "trainer.max_steps=80"]) == 0
    assert "checkpoint: env" not in capsys.readouterr().err

    monkeypatch.setattr(Online, "down", True)
    with suppress(ConnectionError):
        main(["run.id=all/a", "run.resume=true", "trainer.max_steps=500"])
    assert "the server refused ***" in find_run("all/a").summary().error
    assert main(["sync", "all/a"]) == 0
    files = [path for path in Path().rglob("*") if path.is_file()]
    assert sum(path.name == "config.yaml" for path in files) == 3
    leaks = {path.as_posix() for path in files if b"hunter2" in path.read_bytes()}
    assert leaks == {"outputs/all/a/config.yaml", "outputs/all/b/config.yaml"}


def test_a_varied_secret_is_not_in_the_progress_lines(monkeypatch, capsys):
    FakePool(monkeypatch)
    varied = "+env.kwargs.token=hunter2a,hunter2b"
    assert main(["-m", "env=gym", "env.id=CartPole-v1", varied, "tracking=none"]) == 0
    shown = "".join(capsys.readouterr())
    assert "token=***" in shown and "hunter2" not in shown
