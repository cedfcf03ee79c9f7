"""Two Q-networks that run as one batched product."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from mlrl.core.specs import BehaviorSpec, Sensor
from mlrl.networks.body import Body, NetworkSettings
from mlrl.networks.tape import recordable


@recordable
class VectorInputs(nn.Module):
    """Replaces a `Body` when there is nothing to encode, and concatenates the vector sensors."""

    memory_size = 0

    def __init__(self, sensors: Sequence[Sensor], network: NetworkSettings) -> None:
        super().__init__()
        self.size = sum(sensor.shape[0] for sensor in sensors)
        self.normalizer = network.normalizer(self.size)

    def forward(self, obs: Sequence[Tensor], memory: Tensor) -> tuple[Tensor, Tensor]:
        joined = obs[0] if len(obs) == 1 else torch.cat(tuple(obs), dim=1)
        return self.normalizer(joined) if self.normalizer else joined, memory

    def observe(self, obs: Sequence[Tensor]) -> None:
        if self.normalizer:
            self.normalizer.update(torch.cat(tuple(obs), dim=1))


@recordable
class TwinQ(nn.Module):
    """The twins share a `body` for images, entities, goals and memory, and have dense layers of their own.

    A continuous action is an input, after the memory. Discrete choices are outputs.
    """

    def __init__(self, spec: BehaviorSpec, network: NetworkSettings, signals: int) -> None:
        super().__init__()
        plain = not network.memory and all(len(each.shape) == 1 and not each.goal for each in spec.sensors)
        self.body: VectorInputs | Body = (
            VectorInputs(spec.sensors, network)
            if plain
            else replace(network, num_layers=1).build(spec.sensors)
        )
        self.signals = signals
        sizes = [
            self.body.size + spec.actions.continuous,
            *[network.units] * max(network.num_layers, 1),
            signals * max(spec.actions.choices, 1),
        ]
        for index, (inputs, outputs) in enumerate(pairwise(sizes)):
            gain = 0.2 if index == len(sizes) - 2 else 1.0
            weight = torch.randn(2, inputs, outputs) * gain / math.sqrt(max(inputs, 1))
            self.register_parameter(f"weight_{index}", nn.Parameter(weight))
            self.register_parameter(f"bias_{index}", nn.Parameter(torch.zeros(2, 1, outputs)))

    def forward(self, features: Tensor, continuous: Tensor, *, frozen: bool = False) -> Tensor:
        """[2, N, signals, choices or 1], from the body's features. With `frozen`, weights get no gradient."""
        tensors = [each.detach() if frozen else each for each in self.parameters(recurse=False)]
        values = torch.cat([features, continuous], dim=1).expand(2, -1, -1)
        for index in range(0, len(tensors), 2):
            values = torch.baddbmm(tensors[index + 1], silu(values) if index else values, tensors[index])
        return values.unflatten(2, (self.signals, -1))
