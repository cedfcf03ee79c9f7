"""A run whose network cannot be exported."""

import json
from pathlib import Path

import pytest
from torch import nn

from mlrl.cli.main import main
from mlrl.core.settings import settings
from mlrl.envs.builtin.basic import BasicSettings
from mlrl.envs.unity.settings import UnitySettings
from mlrl.networks import NETWORKS
from mlrl.networks.body import NetworkSettings

TINY = "env=basic network=sorted tracking=none trainer.max_steps=64 trainer.buffer_size=32 eval.episodes=2"


class Sort(nn.Module):
    def forward(self, features):
        return features.sort().values


@settings
class SortedSettings(NetworkSettings):
    name: str = "sorted"

    def build(self, sensors, extra_inputs=0):
        body = super().build(sensors, extra_inputs)
        body.layers.append(Sort())
        return body


@pytest.fixture(autouse=True)
def _plugin(monkeypatch):
    monkeypatch.setitem(NETWORKS._classes, "sorted", SortedSettings)


def run(command):
    return main(command.split())


def test_it_is_trained_scored_resumed_evaluated_and_compared(capsys):
    assert run(f"{TINY} run.id=a run.ship=last") == run(f"{TINY} run.id=b seed=2") == 0
    assert run("run.id=a run.resume=true trainer.max_steps=128") == 0
    assert capsys.readouterr().err.count("gets no ONNX model: Sort uses torch's `sort`") == 3

    (result,) = json.loads(Path("outputs/a/summary.json").read_text())["behaviors"].values()
    assert result["steps"] >= 128 and result["score_episodes"] == 2 and not result.get("model")
    assert not list(Path("outputs").rglob("*.onnx"))
    assert run("eval a") == run("compare a b") == 0
    assert run("export a") == 1 and "`sort`" in capsys.readouterr().err


def test_a_unity_run_is_refused_before_it_trains(monkeypatch, capsys):
    monkeypatch.setattr(UnitySettings, "build", lambda self, seed, logs=None: BasicSettings().build(seed))
    assert run(TINY.replace("basic", "unity")) == 2
    assert "Unity needs an ONNX model of Basic, but Sort uses torch's `sort`" in capsys.readouterr().err
    assert not list(Path().rglob("*.pt"))
