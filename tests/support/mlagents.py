"""Writing ML-Agents configs in tests."""

import json
from pathlib import Path

import yaml

from mlrl.cli.main import main
from mlrl.mlagents.config import load


def written(content, name="config.yaml"):
    """The path of a new file that holds this text or data."""
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else yaml.safe_dump(content), encoding="utf-8")
    return path


def resolved(content):
    return load(written(content)).data


def behavior(content):
    """The resolved settings of a behavior that is written as this text."""
    return resolved(f"behaviors:\n  A: {content}")["behaviors"]["A"]


SMALL = """
behaviors:
  Basic:
    hyperparameters: {batch_size: 64, buffer_size: 128, num_epoch: 1}
    network_settings: {hidden_units: 8, normalize: true}
    max_steps: 600
    summary_freq: 200
"""
QUICK = ("--set", "tracking=none", "--set", "eval.interval=0", "--set", "eval.episodes=2")
"""Flags that spare a test MLflow and most evaluation."""


def learn(line="", *more, config=SMALL, game="basic"):
    """The exit status of `mlrl learn`, on a built-in game with no player between unless `game` is None."""
    env = ("--set", f"env={game}") if game else ()
    file = config if isinstance(config, Path) else written(config)
    return main(["learn", str(file), *QUICK, *env, *line.split(), *map(str, more)])


def summary(run="ppo"):
    return json.loads(Path("results", run, "summary.json").read_bytes())


def status(run="ppo"):
    return json.loads(Path("results", run, "run_logs", "training_status.json").read_bytes())


def stock_run(unity_files, run="old"):
    """A copy of a run that ML-Agents trained on 3DBall in real Unity, for a test to change."""
    source, target = unity_files / "runs/3dball_0.30", Path("results", run)
    for file in filter(Path.is_file, source.rglob("*")):
        (copy := target / file.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(file.read_bytes())
    return target
