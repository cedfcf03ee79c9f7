"""A state-value network with one head for each reward signal."""

from collections.abc import Sequence

from torch import Tensor, nn

from mlrl.networks.body import Body
from mlrl.networks.layers import linear
from mlrl.networks.policy import Policy
from mlrl.networks.tape import recordable


@recordable
class Critic(nn.Module):
    """Values from its own body, or from the policy's features when it has none.

    A row's stored memory is the policy's, followed by that of the critic's own body.
    """

    def __init__(self, policy: Policy, body: Body | None, signals: int) -> None:
        super().__init__()
        self.body = body
        self.heads = linear((body or policy.body).size, signals)
        self.policy_memory = policy.memory_size

    @property
    def memory_size(self) -> int:
        return self.body.memory_size if self.body else 0

    @property
    def last_layers(self) -> list[nn.Linear]:
        return [self.heads]

    def forward(self, obs: Sequence[Tensor], memory: Tensor, policy_features: Tensor | None) -> Tensor:
        """[N, signals]. `policy_features` are needed only when the body is shared."""
        if self.body is None:
            return self.heads(policy_features)
        return self.heads(self.body(obs, memory[:, self.policy_memory :])[0])
