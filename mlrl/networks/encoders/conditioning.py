"""A layer whose weights come from a goal: a hypernetwork (Ha et al. 2017)."""

from torch import Tensor, nn

from mlrl.networks.layers import dense, linear
from mlrl.networks.tape import recordable


@recordable
class HyperLayer(nn.Module):
    """swish(W x + b), where W and b are a mixture of `BASES` learned layers, weighted by the goal.

    ML-Agents mixes as many as the layer has units, so that its cost grows with their cube.
    """

    BASES = 16

    def __init__(self, inputs: int, units: int, goal_size: int) -> None:
        super().__init__()
        self.shares = dense(goal_size, units, 2).extend(
            [linear(units, self.BASES), nn.LayerNorm(self.BASES, elementwise_affine=False)]
        )
        self.bases = linear(inputs, self.BASES * units, gain=self.BASES**-0.5)

    def forward(self, features: Tensor, goal: Tensor) -> Tensor:
        """[N, units]. Mixing the outputs avoids building a matrix for each row."""
        outputs = self.bases(features).unflatten(1, (self.BASES, -1))
        return nn.functional.silu(self.shares(goal)[:, None].bmm(outputs).squeeze(1))
