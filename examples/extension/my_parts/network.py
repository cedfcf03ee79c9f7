"""A network: `network=residual network.blocks=3`. mlrl exports it by tracing its `forward`."""

from torch import nn

from mlrl.core.settings import Count, settings
from mlrl.networks.body import NetworkSettings


class Block(nn.Module):
    def __init__(self, units):
        super().__init__()
        self.norm = nn.LayerNorm(units)
        self.expand = nn.Linear(units, 4 * units)
        self.shrink = nn.Linear(4 * units, units)

    def forward(self, features):
        return features + self.shrink(self.expand(self.norm(features)).relu())


@settings
class ResidualSettings(NetworkSettings):
    name: str = "residual"
    hidden_units: Count = 32
    blocks: Count = 1
    """The number of residual blocks after the fully connected layers."""

    def build(self, sensors, extra_inputs=0):
        body = super().build(sensors, extra_inputs)
        body.layers.extend(Block(self.hidden_units) for _ in range(self.blocks))
        return body
