import numpy as np
import onnx
import pytest
import torch

from mlrl.core.errors import MlrlError
from mlrl.core.specs import ActionSpec, BehaviorSpec, Sensor
from mlrl.export.loading import OnnxSession, load_model
from mlrl.export.runtime import OnnxActor
from mlrl.export.writer import assert_onnx_matches, export, to_onnx
from mlrl.networks.body import NetworkSettings
from mlrl.networks.compute import Compute, seeded_weights
from mlrl.networks.policy import Policy, PolicyActor
from mlrl.networks.settings import MemorySettings

HYBRID = BehaviorSpec((Sensor((3,)), Sensor((2,))), ActionSpec(2, (3, 2)))


def policy_of(spec, **network):
    """With weights and statistics far from their starting values."""
    with seeded_weights(0), torch.no_grad():
        policy = Policy(spec, NetworkSettings(hidden_units=8, normalize=True, **network))
        for weight in policy.parameters():
            weight.normal_(std=0.5)
        policy.body.observe([2 + 3 * torch.randn(50, *sensor.shape) for sensor in spec.sensors])
    return policy


def signature(values):
    def axes(value):
        return [axis.dim_value or "B" for axis in value.type.tensor_type.shape.dim]

    return [(value.name, axes(value), value.type.tensor_type.elem_type) for value in values]


def test_the_file_has_unity_s_interface(tmp_path):
    export(policy_of(HYBRID, memory=MemorySettings(memory_size=6)), tmp_path / "model.onnx")
    model, real, whole = load_model(tmp_path / "model.onnx"), onnx.TensorProto.FLOAT, onnx.TensorProto.INT64

    onnx.checker.check_model(model, full_check=True)
    assert [(each.domain, each.version) for each in model.opset_import] == [("", 9)]
    assert signature(model.graph.input) == [
        ("obs_0", ["B", 3], real),
        ("obs_1", ["B", 2], real),
        ("action_masks", ["B", 5], real),
        ("recurrent_in", ["B", 1, 6], real),
    ]
    assert signature(model.graph.output) == [
        ("version_number", [1], real),
        ("memory_size", [1], real),
        ("continuous_actions", ["B", 2], real),
        ("continuous_action_output_shape", [1], real),
        ("deterministic_continuous_actions", ["B", 2], real),
        ("discrete_actions", ["B", 2], whole),
        ("discrete_action_output_shape", [1, 2], real),
        ("deterministic_discrete_actions", ["B", 2], whole),
        ("recurrent_out", ["B", 1, 6], real),
    ]


def test_sampling_in_the_graph_has_the_policy_s_distribution():
    policy, count = policy_of(HYBRID), 20_000
    obs = [np.full((count, *sensor.shape), 0.5, np.float32) for sensor in HYBRID.sensors]
    given = obs, np.tile([True, False, True, True, True], (count, 1)), np.zeros((count, 0), np.float32)
    ours = PolicyActor(policy, Compute(), np.random.default_rng(0)).act(*given).actions
    theirs = OnnxActor(to_onnx(policy), HYBRID, deterministic=False, seed=0).act(*given).actions

    assert (theirs.discrete[:, 0] != 1).all() and abs(theirs.continuous).max() <= 1
    for statistic in (np.mean, np.std):
        np.testing.assert_allclose(statistic(theirs.continuous, 0), statistic(ours.continuous, 0), atol=0.02)
    np.testing.assert_allclose(theirs.discrete.mean(0), ours.discrete.mean(0), atol=0.03)


def test_it_survives_the_all_zero_run_that_unity_makes_at_load():
    feed = {"obs_0": (1, 3), "obs_1": (1, 2), "action_masks": (1, 5)}
    outputs = OnnxSession(to_onnx(policy_of(HYBRID))).run(
        None, {k: np.zeros(v, np.float32) for k, v in feed.items()}
    )
    assert all(np.isfinite(output).all() for output in outputs)


@pytest.mark.parametrize("part", ["mean", "logits", "body.lstm"])
def test_a_model_that_plays_differently_is_caught(part):
    policy = policy_of(HYBRID, memory=MemorySettings(memory_size=6))
    model = to_onnx(policy)
    assert_onnx_matches(model, policy)
    with torch.no_grad():
        next(policy.get_submodule(part).parameters()).neg_()
    with pytest.raises(MlrlError, match="differ from the policy's"):
        assert_onnx_matches(model, policy)


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_sensor_with_no_values_keeps_its_place(tmp_path):
    export(policy_of(BehaviorSpec((Sensor((0,)), Sensor((3,))), ActionSpec(2))), tmp_path / "model.onnx")
    inputs = load_model(tmp_path / "model.onnx").graph.input
    assert [(each.name, each.type.tensor_type.shape.dim[1].dim_value) for each in inputs] == [
        ("obs_0", 0),
        ("obs_1", 3),
    ]
