"""A critic that sees an agent's whole group, whatever its size."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from mlrl.core.specs import BehaviorSpec
from mlrl.networks.attention import AttentionPool
from mlrl.networks.body import NetworkSettings
from mlrl.networks.layers import dense, linear


class GroupCritic(nn.Module):
    """`body` encodes each member's observations. Attention then pools the members, twice:

    - the **value** sees what every member observes;
    - the **baseline** also sees what the agent's mates did, but not what it did itself.
    """

    def __init__(self, spec: BehaviorSpec, network: NetworkSettings, signals: int) -> None:
        super().__init__()
        self.body = network.build(spec.sensors)
        size = self.body.size
        self.acting = dense(size + spec.actions.continuous + spec.actions.choices, size, 1)
        self.pool = AttentionPool(size)
        # A mean hides how many members there are, and which of them is the agent: the heads get both.
        self.value, self.baseline = (
            dense(2 * size + 1, size, 1).append(linear(size, signals, gain=0.2)) for _ in range(2)
        )

    def forward(self, own: Tensor, mates: Tensor, actions: Tensor, present: Tensor) -> Sequence[Tensor]:
        """Value and baseline, each [N, signals].

        `own` is the agents' features [N, size]. `mates` and `actions` have a row for each True in `present`,
        which is bool [N, places].
        """
        members = own.new_zeros(2, len(own), 1 + present.shape[1], own.shape[1])
        members[:, :, 0] = own
        members[:, :, 1:][:, present] = torch.stack([mates, self.acting(torch.cat([mates, actions], dim=1))])
        filled = pad(present, (1, 0), value=True)
        seen, seen_acting = self.pool(members.flatten(0, 1), filled.repeat(2, 1)).chunk(2)
        crowd = filled.sum(dim=1, keepdim=True).to(own).log()
        return (
            self.value(torch.cat([own, seen, crowd], dim=1)),
            self.baseline(torch.cat([own, seen_acting, crowd], dim=1)),
        )
