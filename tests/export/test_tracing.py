"""Networks that users write, with no word on how to export them."""

import numpy as np
import onnx
import pytest
import torch
from torch import nn
from torch.nn import functional

from mlrl.core.specs import ActionSpec, BehaviorSpec, Sensor
from mlrl.export.check import check_model
from mlrl.export.graph import ExportError
from mlrl.export.layers import emit
from mlrl.export.runtime import OnnxActor
from mlrl.export.writer import checked_model
from mlrl.networks.body import Body, NetworkSettings
from mlrl.networks.compute import Compute, seeded_weights
from mlrl.networks.policy import Policy, PolicyActor
from mlrl.networks.settings import MemorySettings

VECTOR, IMAGE, ENTITIES, GOAL = Sensor((8,)), Sensor((3, 8, 8)), Sensor((4, 3)), Sensor((2,), goal=True)


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, values):
        return self.function(values)


class Skip(nn.Sequential):
    def forward(self, values):
        values = values + super().forward(values)
        values *= 0.5
        return values


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.mix = nn.LayerNorm(4), nn.Linear(4, 12)

    def forward(self, values):
        query, key, value = self.mix(self.norm(values.view(len(values), 2, 4))).chunk(3, dim=-1)
        return ((query @ key.transpose(1, 2) / 2).softmax(-1) @ value).flatten(1)


def policy_with(build, sensors=(VECTOR,), **keys):
    class Settings(NetworkSettings):
        def build(self, sensors, extra_inputs=0):
            return build(sensors, self)

    with seeded_weights(0), torch.no_grad():
        policy = Policy(BehaviorSpec(sensors, ActionSpec(3, (3,))), Settings(hidden_units=8, **keys))
        for weight in policy.parameters():
            weight += 0.2 * torch.randn_like(weight)
    return policy


def with_layer(make):
    def build(sensors, network):
        body = Body(sensors, network)
        body.layers.append(make())
        return body

    return policy_with(build)


def assert_plays_alike(policy):
    model, spec, rng = checked_model(policy), policy.spec, np.random.default_rng(0)
    onnx.checker.check_model(model, full_check=True)
    assert not check_model(model, spec, unity_package="3.0.0-exp.1")
    actors = OnnxActor(model, spec, deterministic=True, seed=0), PolicyActor(policy.eval(), Compute(), None)
    for agents in (1, 5):
        obs = [rng.standard_normal((agents, *sensor.shape), np.float32) for sensor in spec.sensors]
        memory = rng.uniform(-1, 1, (agents, policy.memory_size)).astype(np.float32)
        played, meant = (actor.act(obs, np.ones((agents, 3), bool), memory) for actor in actors)
        assert (abs(meant.actions.continuous) < 1).any()
        np.testing.assert_allclose(played.actions.continuous, meant.actions.continuous, atol=2e-5)
        np.testing.assert_allclose(played.memory, meant.memory, atol=2e-5)


LAYERS = {
    **{
        kind.__name__: kind
        for kind in (nn.ReLU6, nn.SELU, nn.Mish, nn.Softplus, nn.Sigmoid, nn.Dropout, nn.PReLU, Attention)
    },
    "in place": lambda: nn.ReLU(inplace=True),
    "approximate GELU": lambda: nn.GELU("tanh"),
    "no bias": lambda: nn.Sequential(nn.Linear(8, 8, bias=False), nn.LayerNorm(8, bias=False)),
    "RMS norm": lambda: nn.RMSNorm(8, eps=1e-5),
    "gated": lambda: nn.Sequential(nn.Linear(8, 16), nn.GLU()),
    "residual": lambda: Skip(nn.LayerNorm(8), nn.Linear(8, 20), nn.GELU(), nn.Linear(20, 8)),
    "functions": lambda: Function(lambda x: (1 - functional.relu(x)) * torch.tanh(x) - x.clamp(min=0) ** 2),
    "slices": lambda: Function(lambda x: torch.cat([x[:, 2:], torch.stack([x[:, -1], x.sum(1)], 1)], -1)),
    "sine": lambda: Function(lambda x: x.sin() / (1 + x.abs().mean(dim=-1, keepdim=True))),
}


@pytest.mark.parametrize("make", LAYERS.values(), ids=LAYERS)
def test_an_ordinary_layer_is_exported(make):
    assert_plays_alike(with_layer(make))


class Extended(Body):
    def forward(self, obs, memory=None, extra=None):
        features, memory = super().forward(obs, memory, extra)
        return features + features.tanh(), memory


@pytest.mark.parametrize("memory", [None, MemorySettings(memory_size=6)])
def test_a_body_with_its_own_forward_keeps_every_feature(memory):
    assert_plays_alike(policy_with(Extended, (VECTOR, ENTITIES, GOAL), normalize=True, memory=memory))


class FromScratch(nn.Module):
    size = memory_size = 8

    def __init__(self, sensors, network):
        super().__init__()
        convolution = nn.Conv2d(3, 2, 3, padding="same", bias=False)
        pools = nn.AvgPool2d(2), nn.MaxPool2d((2, 1)), nn.AdaptiveAvgPool2d(1)
        self.image, self.cell = nn.Sequential(convolution, *pools, nn.Flatten()), nn.GRUCell(10, 8)

    def forward(self, obs, memory=None, extra=None):
        memory = self.cell(torch.cat([obs[0], self.image(obs[1])], dim=1), memory)
        return memory, memory


def test_a_body_need_not_be_a_subclass():
    assert_plays_alike(policy_with(FromScratch, (VECTOR, IMAGE)))


def test_a_registered_layer_is_written_as_it_says():
    class Rounded(nn.Module):
        def forward(self, values):
            return torch.from_numpy(np.floor(values.detach().numpy()))

    emit.register(Rounded)(lambda module, graph, value: graph.op("Floor", value))
    assert_plays_alike(with_layer(lambda: Skip(Rounded())))


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda x: x.sort().values, "Function uses torch's `sort`"),
        (lambda x: x[:, ::2].repeat(1, 2), "Function uses torch's `slice`"),
        (lambda x: x if x[0, 0] > 0 else -x, "Function uses torch's `gt`"),
        (lambda x: x * x[0, 0].item(), "Function reads a tensor as a Python number"),
        (lambda x: x + torch.from_numpy(x.detach().numpy() ** 2), "onnxruntime cannot run"),
    ],
)
def test_what_cannot_be_exported_is_never_written_wrongly(function, cause):
    with pytest.raises(ExportError, match=cause):
        checked_model(with_layer(lambda: Function(function)))
