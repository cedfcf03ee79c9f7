"""From a behavior's observations and memory to one vector of features."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from mlrl.core.specs import Sensor
from mlrl.networks.encoders.attention import EntityEncoder
from mlrl.networks.encoders.conditioning import HyperLayer
from mlrl.networks.encoders.vision import encoder_for, visual_encoder
from mlrl.networks.layers import Normalizer, dense, lstm
from mlrl.networks.settings import NetworkSettings
from mlrl.networks.tape import recordable


@recordable
class Body(nn.Module):
    """Encodes each sensor, and passes the concatenation through dense layers and an optional LSTM."""

    def __init__(self, sensors: Sequence[Sensor], settings: NetworkSettings, extra_inputs: int = 0) -> None:
        super().__init__()
        units, depth = settings.units, max(settings.num_layers, 1)
        attends = settings.entity_encode_type == "attention"
        conditions = settings.goal_conditioning_type == "hyper"
        self.entity_sensors = [
            index for index, sensor in enumerate(sensors) if attends and len(sensor.shape) == 2
        ]
        """The sensors that go through attention."""
        self.flat_sensors = [index for index in range(len(sensors)) if index not in self.entity_sensors]
        self.goal_sensors = [index for index in self.flat_sensors if conditions and sensors[index].goal]

        def width(indices: Sequence[int]) -> int:
            return sum(units if len(sensors[i].shape) == 3 else math.prod(sensors[i].shape) for i in indices)

        self.encoders = nn.ModuleList(_encoder(sensor, settings) for sensor in sensors)
        shapes = [sensors[index].shape for index in self.entity_sensors]
        normalize = settings.normalize and settings.scale_free
        self.entities = EntityEncoder(shapes, width(self.flat_sensors), units, normalize) if shapes else None
        inputs = width(self.flat_sensors) + units * bool(self.entity_sensors) + extra_inputs
        self.layers = dense(
            inputs, units, depth - bool(self.goal_sensors), settings.activation, settings.layer_norm
        )
        self.hyper = (
            HyperLayer(units if self.layers else inputs, units, width(self.goal_sensors))
            if self.goal_sensors
            else None
        )
        self.size = units
        self.lstm: nn.LSTM | None = None
        self.memory_size = 0
        if settings.memory:
            self.memory_size = settings.memory.memory_size
            self.lstm = lstm(self.size, self.memory_size // 2)
            self.size = self.memory_size // 2

    def forward(
        self, obs: Sequence[Tensor], memory: Tensor | None = None, extra: Tensor | None = None
    ) -> tuple[Tensor, Tensor | None]:
        """Features [N, size] and the memory after the last step.

        `memory` is [windows, memory_size]. The N rows are then that many windows of equal length, one
        after another. `extra` is [N, extra_inputs], such as a Q-network's action.
        """
        encoded = [encoder(sensor) for encoder, sensor in zip(self.encoders, obs, strict=True)]
        parts = [encoded[index] for index in self.flat_sensors]
        if self.entities:
            parts.append(self.entities([encoded[index] for index in self.entity_sensors], parts))
        if extra is not None:
            parts.append(extra)
        features = self.layers(_concatenate(parts))
        if self.hyper:
            features = self.hyper(features, _concatenate([encoded[index] for index in self.goal_sensors]))
        if self.lstm is None:
            return features, memory
        assert memory is not None
        if len(features) == len(memory):  # For a single step, the cell is faster than the layer.
            hidden, cell = torch.lstm_cell(features, memory.chunk(2, dim=1), *self.lstm.parameters())
            return hidden, torch.cat([hidden, cell], dim=1)
        state = tuple(half.contiguous() for half in memory[None].chunk(2, dim=2))
        features, state = self.lstm(features.unflatten(0, (len(memory), -1)), state)
        return features.flatten(0, 1), torch.cat(state, dim=2)[0]

    def observe(self, obs: Sequence[Tensor]) -> None:
        """Add a batch to the normalisers' statistics."""
        for encoder, sensor in zip(self.encoders, obs, strict=True):
            if isinstance(encoder, Normalizer):
                encoder.update(sensor)
        if self.entities:
            self.entities.observe([obs[index] for index in self.entity_sensors])


def _encoder(sensor: Sensor, settings: NetworkSettings) -> nn.Module:
    if len(sensor.shape) == 1:
        return settings.normalizer(sensor.shape[0]) or nn.Identity()
    if len(sensor.shape) == 3:
        kind = settings.vis_encode_type
        return visual_encoder(sensor, encoder_for(sensor) if kind == "auto" else kind, settings.units)
    attends = len(sensor.shape) == 2 and settings.entity_encode_type == "attention"
    return nn.Identity() if attends else nn.Flatten()


def _concatenate(parts: list[Tensor]) -> Tensor:
    return parts[0] if len(parts) == 1 else torch.cat(parts, dim=1)
