"""A policy head with one output, for a choice between two actions."""

from torch import Tensor, nn
from torch.nn.functional import pad


class SigmoidLogits(nn.Linear):
    """Gives the logits (0, z), whose softmax takes the second action with probability sigmoid(z)."""

    def __init__(self, inputs: int) -> None:
        super().__init__(inputs, 1)
        nn.init.normal_(self.weight, std=0.1 / inputs**0.5)
        nn.init.zeros_(self.bias)

    def forward(self, features: Tensor) -> Tensor:
        return pad(super().forward(features), (1, 0))
