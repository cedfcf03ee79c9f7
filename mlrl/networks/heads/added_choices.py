"""The logits of discrete choices that were added to a trained policy."""

import math
from itertools import accumulate, groupby, pairwise
from typing import Any

import torch
from torch import Tensor, nn

from mlrl.networks.tape import recordable


@recordable
class AddedChoices(nn.Module):
    """Makes an added choice's logit relative to the highest of the earlier, allowed choices in its branch.

    With zero weights, it is then never the greedy action, and yet is tried in every state. No fixed weights
    could do both, because a confident policy's logits vary too much between states.
    """

    PROBABILITY = 0.02
    """The most that the choices added to a branch at one time are sampled at first, all together."""
    _NONE_ALLOWED = -1e3
    generations: Tensor | None
    """For each choice, 0 or a number that rises with each addition. None if nothing was ever added."""

    def __init__(self, branches: tuple[int, ...]) -> None:
        super().__init__()
        self.branches = branches
        self.register_buffer("generations", None)
        self.spans: list[tuple[int, int, int]] = []
        """For each addition, where its branch starts, and where the added choices start and stop."""

    def forward(self, logits: Tensor, action_mask: Tensor) -> Tensor:
        for branch, start, stop in self.spans:
            allowed = action_mask[:, branch:start].to(logits)
            earlier = logits[:, branch:start] * allowed + (1 - allowed) * self._NONE_ALLOWED
            baseline = earlier.amax(dim=1, keepdim=True) + math.log(self.PROBABILITY / (stop - start))
            logits = torch.cat([logits[:, :start], logits[:, start:stop] + baseline, logits[:, stop:]], dim=1)
        return logits

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *arguments: Any) -> None:
        self.generations, spans = state.get(f"{prefix}generations"), []
        if self.generations is not None:
            self.generations, generations = self.generations.clone(), self.generations.tolist()
            for start, stop in pairwise(accumulate(self.branches, initial=0)):
                sizes = [len(list(equal)) for _, equal in groupby(generations[start:stop])]
                spans += [(start, start + first, start + last) for first, last in pairwise(accumulate(sizes))]
        if spans != self.spans:  # An assignment discards the recordings of kernel replay.
            self.spans = spans
