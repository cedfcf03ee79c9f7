"""The device and precision of networks, conversion of arrays to tensors, and seeding."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

M = TypeVar("M", bound=nn.Module)
Values = np.ndarray | Tensor
"""An array, or one that `Compute.preload` has moved to a device."""


@dataclass(frozen=True)
class Compute:
    device: str = "cpu"
    dtype: torch.dtype = torch.float32

    def place(self, module: M) -> M:
        return module.to(self.device, self.dtype)

    def tensor(self, array: Values) -> Tensor:
        """Floats take the run's precision. uint8 is an image, and becomes 0 to 1."""
        tensor = self._to_device(array)
        if tensor.dtype != torch.uint8:
            return tensor
        if tensor.ndim == 4:
            # Convolutions are faster in channels-last memory format. The shape stays channels-first.
            # Stacking the bytes takes half the time of converting to `torch.channels_last`.
            tensor = torch.stack(tensor.unbind(1), dim=3).permute(0, 3, 1, 2)
        return tensor.to(self.dtype).div_(255)

    def tensors(self, arrays: Sequence[np.ndarray]) -> list[Tensor]:
        return [self.tensor(array) for array in arrays]

    def named_tensors(self, arrays: Mapping[str, Values]) -> dict[str, Tensor]:
        return {name: self.tensor(array) for name, array in arrays.items()}

    def preload(self, columns: Mapping[str, np.ndarray]) -> Mapping[str, Values]:
        """Move columns that many minibatches will read to the GPU once, if enough memory is free."""
        size = sum(column.nbytes for column in columns.values())
        if not self.device.startswith("cuda") or 4 * size > torch.cuda.mem_get_info(self.device)[0]:
            return columns
        return {name: self._to_device(column) for name, column in columns.items()}

    def _to_device(self, array: Values) -> Tensor:
        """In C order, since a sum's last bit depends on the order of its terms."""
        if isinstance(array, np.ndarray):
            array = torch.from_numpy(array if array.flags.carray else array.copy())
        return array.to(self.device, self.dtype if array.is_floating_point() else array.dtype)


@contextmanager
def seeded_weights(seed: int) -> Iterator[None]:
    """Layers built inside start from this seed. Torch's global random state is restored afterwards."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


class Random(nn.Module):
    """A NumPy random number generator that is saved with its parent module, and is the same on any device."""

    def __init__(self, seed: int) -> None:
        super().__init__()
        self.rng = np.random.default_rng(seed)

    def get_extra_state(self) -> Any:
        return self.rng.bit_generator.state

    def set_extra_state(self, state: Any) -> None:
        self.rng.bit_generator.state = state
