"""Where and in what precision networks run, and the way from arrays to tensors."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

M = TypeVar("M", bound=nn.Module)
Values = np.ndarray | Tensor
"""An array, or one that `Compute.resident` has moved to a device."""


@dataclass(frozen=True)
class Compute:
    device: str = "cpu"
    dtype: torch.dtype = torch.float32

    def place(self, module: M) -> M:
        return module.to(self.device, self.dtype)

    def tensor(self, array: Values) -> Tensor:
        """Floats take the run's precision. uint8 is an image, and becomes 0 to 1."""
        tensor = self._moved(array)
        if tensor.dtype != torch.uint8:
            return tensor
        if tensor.ndim == 4:
            # Convolutions run faster on pixels whose channels lie together. The shape stays channel-first.
            # Stacking bytes gets there in half the time that asking for `torch.channels_last` takes.
            tensor = torch.stack(tensor.unbind(1), dim=3).permute(0, 3, 1, 2)
        return tensor.to(self.dtype).div_(255)

    def tensors(self, arrays: Sequence[np.ndarray]) -> list[Tensor]:
        return [self.tensor(array) for array in arrays]

    def named_tensors(self, arrays: Mapping[str, Values]) -> dict[str, Tensor]:
        return {name: self.tensor(array) for name, array in arrays.items()}

    def resident(self, columns: Mapping[str, np.ndarray]) -> Mapping[str, Values]:
        """Columns that many minibatches will draw on, moved to a GPU once if they leave it room to work."""
        size = sum(column.nbytes for column in columns.values())
        if not self.device.startswith("cuda") or 4 * size > torch.cuda.mem_get_info(self.device)[0]:
            return columns
        return {name: self._moved(column) for name, column in columns.items()}

    def _moved(self, array: Values) -> Tensor:
        """In C order, since a sum's last bit depends on the order of its terms."""
        if isinstance(array, np.ndarray):
            array = torch.from_numpy(array if array.flags.carray else array.copy())
        return array.to(self.device, self.dtype if array.is_floating_point() else array.dtype)


@contextmanager
def seeded_weights(seed: int) -> Iterator[None]:
    """Layers built inside start from this seed. Torch's global generator is left as it was."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


class Random(nn.Module):
    """A NumPy generator that is saved with the module that holds it. Its draws are alike on every device."""

    def __init__(self, seed: int) -> None:
        super().__init__()
        self.rng = np.random.default_rng(seed)

    def get_extra_state(self) -> Any:
        return self.rng.bit_generator.state

    def set_extra_state(self, state: Any) -> None:
        self.rng.bit_generator.state = state
