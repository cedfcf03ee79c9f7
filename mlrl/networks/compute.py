"""Where and in what precision networks run, and the way from arrays to tensors."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

M = TypeVar("M", bound=nn.Module)


@dataclass(frozen=True)
class Compute:
    device: str = "cpu"
    dtype: torch.dtype = torch.float32

    def place(self, module: M) -> M:
        return module.to(self.device, self.dtype)

    def tensor(self, array: np.ndarray) -> Tensor:
        """Floats take the run's precision. uint8 is an image, and becomes 0 to 1."""
        tensor = torch.from_numpy(array if array.flags.writeable else array.copy()).to(self.device)
        if tensor.dtype == torch.uint8:
            return tensor.to(self.dtype).div_(255)
        return tensor.to(self.dtype) if tensor.is_floating_point() else tensor

    def tensors(self, arrays: Sequence[np.ndarray]) -> list[Tensor]:
        return [self.tensor(array) for array in arrays]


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
