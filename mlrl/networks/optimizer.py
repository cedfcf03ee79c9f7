"""Adam as a module, so that its moments are saved with the networks that it trains."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.optim.adam import adam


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
        self._first, self._second = (
            [part.view_as(weight) for part, weight in zip(moment.split(sizes), self._weights, strict=True)]
            for moment in (self.first, self.second)
        )
        self._steps = list(self.steps.unbind())

    def step(self, loss: Tensor, learning_rate: float) -> None:
        """Move the parameters down the gradient of `loss`. Other parameters get no gradient."""
        gradients = [g.contiguous() for g in torch.autograd.grad(loss, self._weights, materialize_grads=True)]
        with torch.no_grad():
            if self.max_grad_norm is not None:
                scale = (self.max_grad_norm / (nn.utils.get_total_norm(gradients) + 1e-6)).clamp(max=1)
                gradients = [gradient * scale for gradient in gradients]
            adam(
                self._weights,
                gradients,
                self._first,
                self._second,
                [],
                self._steps,
                fused=True,
                amsgrad=False,
                beta1=0.9,
                beta2=0.999,
                lr=learning_rate,
                weight_decay=0.0,
                eps=1e-8,
                maximize=False,
            )
