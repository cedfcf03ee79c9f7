"""Whole runs and recordings, for the tests of reward signals and cloning."""

import json
from pathlib import Path

from mlrl import job
from mlrl.cli.main import main
from mlrl.config.compose import Request, compose


def train(name, *overrides):
    """Trains outputs/NAME, and returns its behaviors' part of the summary."""
    return job.run(compose(Request([f"run.id={name}", "tracking=none", *overrides]))).as_dict()["behaviors"]


def report(capsys, *arguments):
    capsys.readouterr()
    assert main([*map(str, arguments), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def metrics(name):
    lines = Path("outputs", name, "metrics.jsonl").read_text().splitlines()
    return [json.loads(line)["metrics"] for line in lines]
