"""A critic that sees an agent's whole group, whatever its size."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from mlrl.core.specs import BehaviorSpec
from mlrl.networks.body import NetworkSettings
from mlrl.networks.encoders.attention import AttentionPool
from mlrl.networks.layers import dense, linear


class GroupCritic(nn.Module):
    """`body` encodes each member's observations. Attention then pools the members, twice:

    - the **value** sees what every member observes;
    - the **baseline** also sees what the agent's teammates did, but not what it did itself.
    """

    def __init__(self, spec: BehaviorSpec, network: NetworkSettings, signals: int) -> None:
        super().__init__()
        self.body = network.build(spec.sensors)
        size = self.body.size
        self.acting = dense(size + spec.actions.continuous + spec.actions.choices, size, 1)
        self.pool = AttentionPool(size, gain=0.35)
        # A mean hides how many members there are, and which of them is the agent: the heads get both.
        self.value, self.baseline = (
            dense(2 * size + 1, size, 1).append(linear(size, signals, gain=0.2)) for _ in range(2)
        )

    @property
    def last_layers(self) -> list[nn.Module]:
        return [self.value[-1], self.baseline[-1]]

    def forward(self, features: Tensor, actions: Tensor, teammates: np.ndarray) -> Sequence[Tensor]:
        """Value and baseline, each [N, signals], for the first N members.

        `features` and `actions` have a row for each member. `teammates` is [N, slots]: the rows of
        each one's teammates, padded with -1. A group that several agents share is pooled once.
        """
        index = partial(torch.as_tensor, device=features.device)
        agents, present = np.arange(len(teammates)), teammates >= 0
        observed = np.unique(teammates[present])
        acting = self.acting(torch.cat([features, actions], dim=1).index_select(0, index(observed)))
        groups, group = np.unique(np.sort(np.column_stack([agents, teammates])), axis=0, return_inverse=True)
        acting_teammates = np.where(present, len(features) + np.searchsorted(observed, teammates), -1)
        sets = index(np.concatenate([groups, np.column_stack([agents, acting_teammates])]))
        pooled = self.pool(torch.cat([features, acting]), sets >= 0, sets.clamp(min=0))
        pooled_groups, pooled_actions = pooled.split([len(groups), len(agents)])
        own = features[: len(agents)]
        group_size = index(present.sum(axis=1, keepdims=True)).to(features).log1p()
        own_group = pooled_groups.index_select(0, index(group.ravel()))
        value = self.value(torch.cat([own, own_group, group_size], dim=1))
        return value, self.baseline(torch.cat([own, pooled_actions, group_size], dim=1))
