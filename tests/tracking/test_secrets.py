"""A password reaches no output and no file, whatever the command and however it is mistyped."""

import socket
from pathlib import Path

import pytest

from mlrl.cli.main import main
from mlrl.tracking.uploader import Uploader
from tests.support.mlagents import SMALL as CONFIG
from tests.support.mlagents import written
from tests.support.runs import SMALL
from tests.support.sweeps import RATES, Pretence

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
    Pretence(monkeypatch)
    monkeypatch.setattr(Uploader, "_start", lambda uploader: None)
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
