"""Adam as a module, so that its moments are saved with the networks that it trains."""

from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from typing import Self

import torch
from torch import Tensor, nn

from mlrl.networks.tape import recordable

LearningRate = float | tuple[float, ...]
"""One rate for all parameters, or one for each network of `Adam.for_networks`."""


@recordable
class Adam(nn.Module):
    """Torch's fused Adam step. Build it after the networks are on their device.

    `torch.optim.Adam` is not used because making one imports the compiler stack, which takes over a
    second, and because it would keep a saved learning rate across a resume that changes it.
    """

    first: Tensor
    second: Tensor
    steps: Tensor

    def __init__(self, parameters: Iterable[nn.Parameter], max_grad_norm: float | None = None) -> None:
        super().__init__()
        self.max_grad_norm = max_grad_norm
        self._weights: list[Tensor] = list(parameters)
        sizes = [weight.numel() for weight in self._weights]
        self.register_buffer("first", self._weights[0].new_zeros(sum(sizes)))
        self.register_buffer("second", torch.zeros_like(self.first))
        self.register_buffer("steps", self.first.new_zeros(len(sizes), dtype=torch.float32))
        self._first, self._second = self._unflatten(self.first), self._unflatten(self.second)
        self._steps = list(self.steps.unbind())
        self._groups = [slice(None)]

    @classmethod
    def for_networks(cls, networks: Sequence[nn.Module], max_grad_norm: float | None = None) -> Self:
        groups = [list(network.parameters()) for network in networks]
        optimizer = cls((weight for group in groups for weight in group), max_grad_norm)
        optimizer._groups = [slice(*ends) for ends in pairwise(accumulate(map(len, groups), initial=0))]
        return optimizer

    def step(self, loss: Tensor, learning_rate: float) -> None:
        """Take one gradient step on `loss`. Other parameters get no gradient."""
        self.apply_gradients(self.clipped(self.gradients(loss)), learning_rate)

    def gradients(self, loss: Tensor) -> list[Tensor]:
        return [g.contiguous() for g in torch.autograd.grad(loss, self._weights, materialize_grads=True)]

    def clipped(self, gradients: Sequence[Tensor]) -> Sequence[Tensor]:
        if self.max_grad_norm is None:
            return gradients
        flat = torch.cat([gradient.flatten() for gradient in gradients])
        return self._unflatten(flat.mul_((self.max_grad_norm / (flat.dot(flat).sqrt() + 1e-6)).clamp(max=1)))

    @torch.no_grad()
    def apply_gradients(self, gradients: Sequence[Tensor], learning_rate: LearningRate) -> None:
        self.steps.add_(1)
        rates = learning_rate if isinstance(learning_rate, tuple) else (learning_rate,) * len(self._groups)
        for group, rate in zip(self._groups, rates, strict=True):
            torch._fused_adam_(
                self._weights[group],
                list(gradients[group]),
                self._first[group],
                self._second[group],
                [],
                self._steps[group],
                lr=rate,
                beta1=0.9,
                beta2=0.999,
                weight_decay=0.0,
                eps=1e-8,
                amsgrad=False,
                maximize=False,
            )

    def _unflatten(self, flat: Tensor) -> list[Tensor]:
        parts = flat.split([weight.numel() for weight in self._weights])
        return [part.view_as(weight) for part, weight in zip(parts, self._weights, strict=True)]
