"""Attention over sets, whose size and order do not matter (Vaswani et al. 2017; Baker et al. 2020)."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from mlrl.networks.layers import ScaleFreeNormalizer, dense, linear

PADDING = 0.01
"""Unity pads entity lists with zeros. A row whose squares sum to less than this is ignored."""
_EMBEDDING_GAIN = 2.0
"""Swish is almost linear near 0, and a mean of linear embeddings loses which entity has which features."""


class AttentionPool(nn.Module):
    """Residual self-attention among the members of a set, and then their mean.

    With a `gain` well below 1, attention starts almost uniform, and the result is close to a plain mean.
    """

    HEADS = 4
    ABSENT = -1e6
    """The score of an absent member. It is finite so that an empty set pools to zeros."""

    def __init__(self, size: int, gain: float = 1.0) -> None:
        super().__init__()
        self.head_size = math.ceil(size / self.HEADS)
        inner = self.HEADS * self.head_size
        self.norm = nn.LayerNorm(size, elementwise_affine=False)
        self.query, self.key, self.value = (linear(size, inner, gain) for _ in range(3))
        self.out = linear(inner, size, gain)

    def forward(self, members: Tensor, present: Tensor, sets: Tensor | None = None) -> Tensor:
        """[N, size], from members [N, slots, size] and which slots are filled, bool [N, slots].

        Sets that overlap can give each member once, [members, size], and indices in `sets`, [N, slots].
        """
        members, weight = self.norm(members), present.to(members.dtype)
        parts = [members, self.query(members), self.key(members), self.value(members)]
        members, *parts = parts if sets is None else [nn.functional.embedding(sets, part) for part in parts]
        query, key, value = (part.unflatten(2, (self.HEADS, -1)).transpose(1, 2) for part in parts)
        # Written out, since torch's fused attention lacks the second derivative that GAIL's penalty needs.
        scores = query @ key.mT / math.sqrt(self.head_size) + self.ABSENT * (1 - weight[:, None, None])
        attended = (scores.softmax(dim=3) @ value).transpose(1, 2).flatten(2)
        members = self.norm(members + self.out(attended))
        return (members * weight[:, :, None]).sum(dim=1) / weight.sum(dim=1, keepdim=True).clamp(min=1)


class EntityEncoder(nn.Module):
    """One vector for all of an agent's entity lists, each entity seen beside the agent's other sensors."""

    def __init__(
        self, shapes: Sequence[tuple[int, ...]], own_size: int, units: int, normalize: bool = False
    ) -> None:
        super().__init__()
        self.padding = 1e-20 if normalize else PADDING
        self.normalizers = nn.ModuleList(
            ScaleFreeNormalizer(features) if normalize else nn.Identity() for _, features in shapes
        )
        self.max_entities = sum(slots for slots, _ in shapes)
        self.embeddings = nn.ModuleList(_embedding(features, units) for _, features in shapes)
        self.context = (
            dense(own_size, units, 1).append(linear(units, units, _EMBEDDING_GAIN)) if own_size else None
        )
        self.pool = AttentionPool(units)

    def forward(self, lists: Sequence[Tensor], own: Sequence[Tensor]) -> Tensor:
        """[N, units], from lists [N, slots, features] and the other sensors' encodings."""
        present = torch.cat([self._present(each) for each in lists], dim=1)
        lists = [normalizer(each) for normalizer, each in zip(self.normalizers, lists, strict=True)]
        members = torch.cat([embed(each) for embed, each in zip(self.embeddings, lists, strict=True)], dim=1)
        # Slots that no row fills change nothing, and lists are often far from full.
        used = present.any(dim=0)
        used[0] = True
        members, present = members[:, used], present[:, used]
        if self.context:
            members = members + self.context(torch.cat(tuple(own), dim=1))[:, None]
        return self.pool(nn.functional.silu(members), present)

    def observe(self, lists: Sequence[Tensor]) -> None:
        """Add the entities of a batch, without the padding, to the normalisers' statistics."""
        for normalizer, each in zip(self.normalizers, lists, strict=True):
            if isinstance(normalizer, ScaleFreeNormalizer):
                normalizer.update(each[self._present(each)])

    def _present(self, entities: Tensor) -> Tensor:
        return entities.detach().square().sum(dim=2) >= self.padding


def _embedding(features: int, units: int) -> nn.Linear:
    """Random biases put the bend of each unit's activation at a different place."""
    layer = linear(features, units, _EMBEDDING_GAIN)
    nn.init.normal_(layer.bias)
    return layer
