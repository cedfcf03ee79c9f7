"""From a behavior's observations and memory to one vector of features."""

import math
from collections.abc import Sequence
from typing import Annotated, Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from mlrl.core.settings import Count, CountOrZero, settings
from mlrl.core.specs import Sensor
from mlrl.networks.layers import Normalizer, dense


@settings
class MemorySettings:
    sequence_length: Count = 64
    """Steps through which gradients flow back in time."""
    memory_size: Annotated[Count, Field(multiple_of=2)] = 128
    """The length of the memory vector: the LSTM's hidden state, then its cell state."""


@settings
class NetworkSettings:
    name: str = "mlp"
    hidden_units: Count = 128
    """The width of each fully connected layer."""
    num_layers: CountOrZero = 2
    """How many fully connected layers there are."""
    normalize: bool = False
    """Whether vector observations are scaled by their running mean and variance."""
    vis_encode_type: Literal["simple", "nature_cnn", "resnet", "match3", "fully_connected"] = "simple"
    """The encoder for images."""
    goal_conditioning_type: Literal["hyper", "none"] = "hyper"
    """Whether goal signals generate the last layer's weights, or are plain inputs."""
    deterministic: bool = False
    """Whether agents take their likeliest action even while they train."""
    memory: MemorySettings | None = None
    """An LSTM after the fully connected layers."""

    def build(self, sensors: Sequence[Sensor], extra_inputs: int = 0) -> "Body":
        return Body(sensors, self, extra_inputs)


class Body(nn.Module):
    """Encodes each sensor, joins them, and passes them through dense layers and perhaps an LSTM."""

    def __init__(self, sensors: Sequence[Sensor], settings: NetworkSettings, extra_inputs: int = 0) -> None:
        super().__init__()
        self.encoders = nn.ModuleList(_encoder(sensor, settings) for sensor in sensors)
        inputs = sum(math.prod(sensor.shape) for sensor in sensors) + extra_inputs
        self.layers = dense(inputs, settings.hidden_units, max(settings.num_layers, 1))
        self.size = settings.hidden_units
        self.lstm: nn.LSTM | None = None
        self.memory_size = 0
        if settings.memory:
            self.memory_size = settings.memory.memory_size
            self.lstm = nn.LSTM(self.size, self.memory_size // 2, batch_first=True)
            self.size = self.memory_size // 2

    def forward(
        self, obs: Sequence[Tensor], memory: Tensor | None = None, extra: Tensor | None = None
    ) -> tuple[Tensor, Tensor | None]:
        """Features [N, size] and the memory after the last step.

        `memory` is [windows, memory_size]. The N rows are then that many windows of equal length, one
        after another. `extra` is [N, extra_inputs], such as a Q-network's action.
        """
        parts = [encoder(sensor) for encoder, sensor in zip(self.encoders, obs, strict=True)]
        if extra is not None:
            parts.append(extra)
        features = self.layers(parts[0] if len(parts) == 1 else torch.cat(parts, dim=1))
        if self.lstm is None:
            return features, memory
        assert memory is not None
        state = tuple(half.contiguous() for half in memory[None].chunk(2, dim=2))
        features, state = self.lstm(features.unflatten(0, (len(memory), -1)), state)
        return features.flatten(0, 1), torch.cat(state, dim=2)[0]

    def observe(self, obs: Sequence[Tensor]) -> None:
        """Add a batch to the normalisers' statistics."""
        for encoder, sensor in zip(self.encoders, obs, strict=True):
            if isinstance(encoder, Normalizer):
                encoder.update(sensor)


def _encoder(sensor: Sensor, settings: NetworkSettings) -> nn.Module:
    if len(sensor.shape) > 1:
        return nn.Flatten()
    return Normalizer(sensor.shape[0]) if settings.normalize else nn.Identity()
