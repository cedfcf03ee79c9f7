import json
import runpy
import subprocess
import sys
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path

import pytest
import yaml

from mlrl import InputError, Trainer, register
from mlrl.cli.main import main
from mlrl.config.registries import REGISTRIES
from tests.support.extension import ENTRY_POINTS, EXAMPLES, EXTENSION, register_extension


@pytest.mark.slow
def test_the_quickstart_stops_early_and_pushes_the_cart_under_the_pole(capsys):
    runpy.run_path(str(EXAMPLES / "quickstart.py"))
    stopped, acted = capsys.readouterr().out.splitlines()
    assert stopped.startswith("good enough after") and acted == "action: 1"


@pytest.mark.slow
def test_a_dict_of_settings_needs_no_hydra():
    config = {"env": "basic", "tracking": {"name": "none"}}
    code = (
        "import sys, mlrl; assert 'torch' not in sys.modules; sys.modules['hydra'] = None\n"
        f"with mlrl.Trainer({config}) as trainer: print(trainer.train(12).step)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "12"


@pytest.fixture
def registered(monkeypatch):
    register_extension(monkeypatch)


@pytest.mark.slow
@pytest.mark.parametrize(("strength", "score"), [(1, 1), (-1, 0)])
def test_the_parts_train_together_and_the_reward_signal_steers(registered, strength, score):
    words = yaml.safe_load((EXTENSION / "sweep.yaml").read_text())["overrides"]
    own = [
        f"reward_signal.progress.strength={strength}",
        "network.layer_norm=true",
        "listener.scores.file=a.csv",
    ]
    short = ["trainer.max_steps=3000", "eval.interval=1500", "eval.deterministic=false", "tracking=none"]
    with Trainer(words, own, short) as trainer:
        trainer.train()
    last = (trainer.folder / "a.csv").read_text().splitlines()[-1].split(",")
    assert last[:2] == ["Corridor", "3000"] and float(last[2]) == pytest.approx(score, abs=0.2)
    assert (trainer.folder / "Corridor.onnx").exists()


def test_a_registered_part_checks_its_keys(registered, capsys):
    assert main(["env=corridor", "env.lenght=3"]) == 2
    assert "Did you mean 'length'" in capsys.readouterr().err


def test_only_settings_can_be_registered_and_not_over_our_own(registered):
    with pytest.raises(InputError, match="no subclass of any of TrainerSettings"):
        register("mine", dict)
    with pytest.raises(InputError, match="trainer=ppo is one of mlrl's own"):
        register("ppo", REGISTRIES["trainer"].find("elite"))


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """The metadata is what pip writes for the package."""
    info = tmp_path / "site" / "my_parts-0.1.0.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: my-parts\nVersion: 0.1.0\n")
    with (info / "entry_points.txt").open("w") as file:
        for group, points in ENTRY_POINTS.items():
            print(f"[{group}]", *(f"{name} = {place}" for name, place in points.items()), sep="\n", file=file)
    for folder in (info.parent, EXTENSION):
        monkeypatch.syspath_prepend(folder)
    monkeypatch.setattr("mlrl.core.registry._entry_points", cache(lambda group: entry_points(group=group)))


@pytest.mark.slow
def test_the_installed_package_is_swept(installed):
    short = (
        "sweep.trials=2 sweep.trial_steps=300 sweep.confirm_seeds=0 eval.episodes=2 tracking=none run.id=s"
    )
    assert main(["sweep", str(EXTENSION / "sweep.yaml"), *short.split()]) == 0
    trials = json.loads(Path("outputs/s/summary.json").read_text())["trials"]
    assert (trials["complete"] + trials["pruned"], trials["failed"]) == (2, 0)
    first, second = (yaml.safe_load(Path(f"outputs/s/trial-{n}/config.yaml").read_text()) for n in (0, 1))
    assert first["trainer"]["elite_share"] == 0.25 != second["trainer"]["elite_share"]
    assert Path("outputs/s/trial-1/scores.csv").exists()
