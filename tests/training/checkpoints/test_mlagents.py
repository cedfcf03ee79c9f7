"""Starting and resuming from what ML-Agents wrote. benchmarks/peer_weights.py compares the other networks."""

import json
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch

from mlrl.core.specs import ActionSpec, BehaviorSpec, Sensor
from mlrl.runs.folder import RunFolder
from mlrl.training.behavior import BehaviorTrainer
from mlrl.training.checkpoints import io
from mlrl.training.checkpoints.mlagents_shapes import saved_spec
from mlrl.training.checkpoints.warm_start import WarmStart
from mlrl.training.settings import training_settings
from tests.support.mlagents import learn, status, stock_run, summary

STEP = 511_255
BALL = """
behaviors:
  3DBall:
    hyperparameters: {batch_size: 64, buffer_size: 256}
    network_settings: {normalize: true}
    checkpoint_interval: 200
    keep_checkpoints: 1
    max_steps: %d
"""
LESSONS = """
environment_parameters:
  mass:
    curriculum:
      - {name: Light, value: 1, completion_criteria: {behavior: 3DBall, threshold: 1000}}
      - {name: Heavy, value: 2}
"""


def ball(line, steps=0, more=""):
    return learn(f"--seed 1 {line}", config=BALL % steps + more, game="3dball")


def checkpoints(folder):
    return {path: path.read_bytes() for path in folder.glob("3DBall/*") if path.suffix in (".pt", ".onnx")}


def likeliest_actions(model):
    obs = np.random.default_rng(0).normal(size=(20, 8)).astype(np.float32)
    return onnxruntime.InferenceSession(model).run(["deterministic_continuous_actions"], {"obs_0": obs})[0]


@pytest.mark.slow
def test_initializing_gives_the_policy_that_ml_agents_exported(unity_files, capsys):
    real = unity_files / "runs/3dball_0.30"
    assert ball(f"--initialize-from {real} --set eval.episodes=12") == 0
    assert "do not fit" not in capsys.readouterr().err
    facts = summary()["behaviors"]["3DBall"]
    assert facts["steps"] == 0 and facts["score"] >= 90
    theirs = likeliest_actions(real / "3DBall/3DBall-511255.onnx")
    assert likeliest_actions("results/ppo/3DBall.onnx") == pytest.approx(theirs, abs=1e-5)


def test_resuming_goes_on_from_its_step_and_lesson_and_keeps_its_checkpoints(unity_files):
    folder = stock_run(unity_files)
    (folder / "run_logs/training_status.json").write_text(
        json.dumps(status("old") | {"mass": {"lesson_num": 1}})
    )
    before = checkpoints(folder)
    for more in (0, 500, 1000):
        assert ball("--run-id old --resume --set eval.max_steps=50", STEP + more, LESSONS) == 0
        facts = summary("old")
        assert STEP + more <= facts["behaviors"]["3DBall"]["steps"] < STEP + more + 50
        assert facts["lessons"] == {"mass": 1}
        assert facts["behaviors"]["3DBall"]["score"] > 4.5
        assert before.items() <= checkpoints(folder).items()
    assert facts["behaviors"]["3DBall"]["updates"] >= 2
    assert len(checkpoints(folder)) == len(before) + 2
    assert STEP in [record["steps"] for record in status("old")["3DBall"]["checkpoints"]]


def test_resuming_keeps_its_elo(unity_files):
    file = stock_run(unity_files) / "run_logs/training_status.json"
    file.write_text(json.dumps({"3DBall": {"elo": 1534.5}}))
    assert ball("--run-id old --resume --set eval.max_steps=5", STEP + 50, "    self_play: {}") == 0
    assert RunFolder(Path("results/old")).metrics()[-1].metrics["Self-play/ELO"] == 1534.5
    assert status("old")["3DBall"]["elo"] == 1534.5


@pytest.mark.parametrize("change", ["hidden_units=64", "num_layers=1", "normalize=false"])
def test_resuming_with_another_network_is_refused(unity_files, capsys, change):
    before = checkpoints(folder := stock_run(unity_files))
    assert ball(f"--run-id old --resume --set network.{change}", STEP + 100) == 2
    assert "Start a new run with --initialize-from" in capsys.readouterr().err
    assert checkpoints(folder) == before
    assert ball("--run-id old --resume --set eval.max_steps=5", STEP + 100) == 0
    assert summary("old")["behaviors"]["3DBall"]["steps"] > STEP


def test_its_folder_needs_resume_or_force(unity_files, capsys):
    folder = stock_run(unity_files)
    assert ball("--run-id old") == 2
    assert "Go on with --resume, replace it with --force" in capsys.readouterr().err
    assert ball("--run-id old --force") == 0
    assert not (folder / "3DBall/3DBall-511255.onnx").exists()


@pytest.mark.parametrize("flags", ["--run-id old --resume", "--initialize-from old"])
def test_a_folder_with_no_checkpoint_is_refused(unity_files, capsys, flags):
    (stock_run(unity_files) / "3DBall/checkpoint.pt").unlink()
    assert ball(flags) == 2
    assert "<Behavior>/checkpoint.pt" in capsys.readouterr().err


class _Touches:
    def __reduce__(self):
        return Path.touch, (Path("ran"),)


@pytest.mark.parametrize("content", [{"Policy": _Touches()}, {"other": {}}, [1]])
def test_another_file_is_refused_without_running_code(capsys, content):
    torch.save(content, "other.pt")
    assert ball("--set trainer.init_path=other.pt") == 2
    assert "other.pt" in capsys.readouterr().err
    assert not Path("ran").exists()


def test_branches_are_joined_and_each_signal_finds_its_value_head():
    def layer(name, outputs, inputs, value):
        return {f"{name}.weight": torch.full((outputs, inputs), value), f"{name}.bias": torch.zeros(outputs)}

    body, branch = (
        layer("network_body.linear_encoder.seq_layers.0", 4, 5, 0.5),
        "_discrete_distribution.branches",
    )
    policy = layer(f"action_model.{branch}.0", 3, 4, 1.0) | layer(f"action_model.{branch}.1", 2, 4, 2.0)
    critic = layer("value_heads.value_heads.rnd", 1, 4, 3.0) | layer(
        "value_heads.value_heads.extrinsic", 1, 4, 4.0
    )
    torch.save({"Policy": body | policy, "Optimizer:critic": body | critic}, "old.pt")
    settings = training_settings(
        {
            "trainer": {"init_path": "old.pt"},
            "network": {"hidden_units": 4, "num_layers": 1},
            "reward_signal": ["extrinsic", "rnd"],
        }
    )

    def started(branches):
        trainer = BehaviorTrainer(
            "A", BehaviorSpec((Sensor((5,)),), ActionSpec(branches=branches)), settings, 1
        )
        WarmStart(settings, restored=False).apply(trainer)
        return trainer.algorithm

    algorithm = started((3, 2))
    assert algorithm.policy.logits.weight[:, 0].tolist() == [1, 1, 1, 2, 2]
    assert algorithm.critic.heads.weight[:, 0].tolist() == [4, 3]
    swapped = started((2, 3)).policy
    assert swapped.logits.weight.abs().max() < 1 and (swapped.body.layers[0].weight == 0.5).all()


@pytest.mark.parametrize("normalize", [True, False])
@pytest.mark.parametrize(
    ("sensors", "known"),
    [
        ([Sensor((11,), "VectorSensor_size11")], lambda obs: obs[0][:, :8]),
        ([Sensor((5,), "RayPerceptionSensor"), Sensor((8,), "VectorSensor_size8")], lambda obs: obs[1]),
        (
            [Sensor((12,), "StackingSensor_size2_VectorSensor_size6")],
            lambda obs: obs[0][:, [0, 1, 2, 3, 6, 7, 8, 9]],
        ),
    ],
    ids=["longer", "a new sensor", "stacked"],
)
def test_its_policy_acts_as_before_in_a_game_that_has_grown(unity_files, caplog, sensors, known, normalize):
    saved = io.read(unity_files / "runs/3dball_0.30/3DBall/checkpoint.pt")
    kept = {name: saved[name] for name in ("Policy", "Optimizer:critic")}
    torch.save(
        {
            name: {k: v for k, v in each.items() if normalize or "normalizer" not in k}
            for name, each in kept.items()
        },
        "old.pt",
    )
    settings = training_settings({"trainer": {"init_path": "old.pt"}, "network": {"normalize": normalize}})

    def mean_action(sensors, continuous, obs):
        trainer = BehaviorTrainer("A", BehaviorSpec(tuple(sensors), ActionSpec(continuous)), settings, 1)
        WarmStart(settings, restored=False).apply(trainer)
        return trainer.algorithm.policy(obs, torch.ones(9, 0), torch.zeros(9, 0))[0].mean

    obs = [torch.randn(9, *sensor.shape) for sensor in sensors]
    before, now = mean_action([Sensor((8,))], 2, [known(obs)]), mean_action(sensors, 3, obs)
    torch.testing.assert_close(now, torch.cat([before, torch.zeros(9, 1)], dim=1), atol=1e-4, rtol=0)
    assert "WARNING" not in caplog.text


def test_a_model_beside_the_checkpoint_shows_the_sensors_that_its_weights_do_not(unity_files):
    path = unity_files / "runs/3dball_0.30/3DBall/checkpoint.pt"
    policy = {key: value for key, value in io.read(path)["Policy"].items() if "normalizer" not in key}
    game = BehaviorSpec((Sensor((5,)), Sensor((20,)), Sensor((3,))), ActionSpec(2))
    assert saved_spec(policy, path, game).sensors == (Sensor((8,)),)


@pytest.mark.slow
def test_another_network_is_answered_with_the_flags_that_keep_the_policy(unity_files, capsys):
    start, config = f"--initialize-from {unity_files / 'runs/3dball_0.30'} --force", BALL % 0
    config = config.replace("normalize: true", "num_layers: 1")
    assert learn(start, config=config, game="3dball") == 0
    flags = capsys.readouterr().err.partition("To keep all its policy, set ")[2].splitlines()[0]
    assert learn(f"{start} {flags} --seed 1", config=config, game="3dball") == 0
    assert "another network" not in capsys.readouterr().err and summary()["behaviors"]["3DBall"]["score"] > 50
