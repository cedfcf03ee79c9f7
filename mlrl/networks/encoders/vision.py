"""The encoders that turn an image into a vector."""

import math
from typing import NamedTuple

from torch import Tensor, nn

from mlrl.core.errors import InputError
from mlrl.core.specs import Sensor
from mlrl.networks.layers import linear
from mlrl.networks.settings import VisualEncoder
from mlrl.networks.tape import recordable

_RECTIFIER_GAIN = math.sqrt(2)


class _Stage(NamedTuple):
    """A step that shrinks the image: a convolution, or in a ResNet a pooling."""

    channels: int
    kernel: int
    stride: int


_STAGES: dict[VisualEncoder, tuple[_Stage, ...]] = {
    "nature_cnn": (_Stage(32, 8, 4), _Stage(64, 4, 2), _Stage(64, 3, 1)),  # Mnih et al. 2015
    "simple": (_Stage(16, 8, 4), _Stage(32, 4, 2)),  # Mnih et al. 2013
    "resnet": (_Stage(16, 3, 2), _Stage(32, 3, 2), _Stage(32, 3, 2)),  # Espeholt et al. 2018
    "match3": (_Stage(35, 3, 1), _Stage(144, 3, 1)),  # Gudmundsson et al. 2018
    "fully_connected": (),
}


@recordable
class Residual(nn.Module):
    """Adds two convolutions of an image to the image."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        first, second = (nn.Conv2d(channels, channels, 3, padding=1) for _ in range(2))
        self.branch = nn.Sequential(nn.SiLU(), first, nn.SiLU(), second)

    def forward(self, image: Tensor) -> Tensor:
        return image + self.branch(image)


def smallest_side(kind: VisualEncoder) -> int:
    """The side of the image that the encoder shrinks to one pixel."""
    side = 1
    for stage in reversed(_STAGES[kind]):
        side = (side - 1) * stage.stride + stage.kernel
    return side


def encoder_for(sensor: Sensor) -> VisualEncoder:
    """A small image is a grid, whose cells a strided convolution would blur together."""
    return "simple" if min(sensor.shape[1:]) > 24 else "fully_connected"


def visual_encoder(sensor: Sensor, kind: VisualEncoder, units: int) -> nn.Sequential:
    """From [N, channels, height, width] to [N, units]."""
    _require_large_enough(sensor, kind)
    channels, *sides = sensor.shape
    parts: list[nn.Module] = []
    for stage in _STAGES[kind]:
        if kind == "resnet":
            parts += [
                nn.Conv2d(channels, stage.channels, 3, padding=1),
                nn.MaxPool2d(stage.kernel, stage.stride),
                Residual(stage.channels),
                Residual(stage.channels),
            ]
        else:
            convolution = nn.Conv2d(channels, stage.channels, stage.kernel, stage.stride)
            parts += [convolution, nn.LeakyReLU(inplace=True)]
        channels, sides = stage.channels, [(side - stage.kernel) // stage.stride + 1 for side in sides]
    if kind == "resnet":
        parts.append(nn.SiLU())
    last = linear(channels * math.prod(sides), units, _RECTIFIER_GAIN)
    return nn.Sequential(*parts, nn.Flatten(), last, nn.LeakyReLU())


def _require_large_enough(sensor: Sensor, kind: VisualEncoder) -> None:
    side = min(sensor.shape[1:])
    if side < smallest_side(kind):
        name = f" '{sensor.name}'" if sensor.name else ""
        fitting = " or ".join(other for other in _STAGES if smallest_side(other) <= side)
        raise InputError(
            f"vis_encode_type={kind} needs images of {smallest_side(kind)} pixels a side or more, and the "
            f"sensor{name} is {sensor} (channels, height, width). Use {fitting}, or a larger image."
        )
