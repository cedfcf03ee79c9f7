"""A network: `network=tanh network.layer_norm=true`. It has tanh where mlrl's own have swish."""

from torch import nn

from mlrl.core.settings import Count, settings
from mlrl.export.layers import emit
from mlrl.networks.body import NetworkSettings


@settings
class TanhSettings(NetworkSettings):
    name: str = "tanh"
    hidden_units: Count = 32
    layer_norm: bool = False
    """Whether each layer's outputs are normalised first."""

    def build(self, sensors, extra_inputs=0):
        body = super().build(sensors, extra_inputs)
        for place, layer in enumerate(body.layers):
            if isinstance(layer, nn.SiLU):
                norm = nn.LayerNorm(self.hidden_units) if self.layer_norm else nn.Identity()
                body.layers[place] = nn.Sequential(norm, nn.Tanh())
        return body


@emit.register
def _tanh(module: nn.Tanh, graph, value):
    """Says how a kind of layer that mlrl does not know is written as ONNX."""
    return graph.op("Tanh", value)
