"""The `network` settings. They import torch only when they build, so that configs are checked fast."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import Field

from mlrl.core.settings import (
    Auto,
    Count,
    CountOrAuto,
    CountOrZero,
    settings,
)
from mlrl.core.specs import BehaviorSpec, Sensor

if TYPE_CHECKING:
    from mlrl.networks.body import Body
    from mlrl.networks.layers import Normalizer

Activation = Literal["swish", "relu", "leaky_relu", "elu", "gelu", "tanh"]
VisualEncoder = Literal["simple", "nature_cnn", "resnet", "match3", "fully_connected"]


@settings
class MemorySettings:
    sequence_length: Count = 64
    """The number of steps for backpropagation through time."""
    memory_size: Annotated[Count, Field(multiple_of=2)] = 128
    """The length of the memory vector: the LSTM's hidden state, then its cell state."""


@settings
class NetworkSettings:
    name: str = "mlp"
    hidden_units: CountOrAuto = 128
    """The width of each fully connected layer. `auto` is 64, 128 or 256, by the sensors and actions."""
    num_layers: CountOrZero = 2
    """The number of fully connected layers."""
    normalize: bool = False
    """Whether vector observations are normalised by their running mean and variance."""
    scale_free: bool = False
    """Whether `normalize` also handles tiny values and entity lists, and ignores a value until it varies."""
    vis_encode_type: Literal[VisualEncoder, Auto] = "simple"
    """The encoder for images. `auto` chooses by each image's size."""
    entity_encode_type: Literal["attention", "flat"] = "attention"
    """Whether entity lists go through attention, or are flattened into ordinary inputs."""
    goal_conditioning_type: Literal["hyper", "none"] = "hyper"
    """Whether goal signals generate the last layer's weights (a hypernetwork), or are ordinary inputs."""
    deterministic: bool = False
    """Whether agents act greedily even during training."""
    memory: MemorySettings | None = None
    """Adds an LSTM after the fully connected layers."""
    activation: Activation = "swish"
    """The function applied after each fully connected layer."""
    layer_norm: bool = False
    """Whether layer normalisation comes between each fully connected layer and its activation."""

    @property
    def sequence_length(self) -> int:
        """The consecutive steps in each training window: 1 without memory."""
        return self.memory.sequence_length if self.memory else 1

    @property
    def units(self) -> int:
        """`hidden_units` as a number. Only `fitted` can choose for `auto`."""
        return 64 if self.hidden_units == "auto" else self.hidden_units

    def fitted(self, spec: BehaviorSpec) -> Self:
        """These settings with a width for this behavior in place of `auto`."""
        if self.hidden_units != "auto":
            return self
        inputs = sum(32 if len(sensor.shape) == 3 else sensor.shape[-1] for sensor in spec.sensors)
        size = inputs + 4 * (spec.actions.continuous + len(spec.actions.branches))
        return replace(self, hidden_units=64 if size <= 64 else 128 if size <= 256 else 256)

    def normalizer(self, size: int) -> "Normalizer | None":
        from mlrl.networks.layers import Normalizer, ScaleFreeNormalizer

        return (ScaleFreeNormalizer if self.scale_free else Normalizer)(size) if self.normalize else None

    def build(self, sensors: Sequence[Sensor], extra_inputs: int = 0) -> "Body":
        from mlrl.networks.body import Body

        return Body(sensors, self, extra_inputs)
