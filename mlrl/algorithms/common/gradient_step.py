"""Gradient steps on one loss, which take the fast path when they can."""

import math
from collections.abc import Callable, Mapping
from itertools import pairwise

import torch
from torch import Tensor, nn

from mlrl.algorithms.batches import CHUNK_BYTES, Minibatch
from mlrl.networks.compute import Compute, Values
from mlrl.networks.optimizer import Adam
from mlrl.networks.tape import Tape

Loss = Callable[..., tuple[Tensor, dict[str, Tensor]]]
"""From `Minibatch`es to a loss, and to whatever else is wanted from the same pass, such as metrics."""


class Descent:
    """The loss is held to `Tape`'s terms: a number that changes, as by a schedule, comes in a minibatch."""

    def __init__(self, loss: Loss, optimizer: Adam, compute: Compute, owner: nn.Module) -> None:
        self._loss, self._optimizer, self._compute = loss, optimizer, compute
        self._names: list[str] = []
        self.tape = Tape(self._differentiate, compute, [owner])

    def step(self, learning_rate: float, *minibatches: Mapping[str, Values]) -> dict[str, Tensor]:
        results = self.tape(*minibatches)
        self._optimizer.apply_gradients(results[len(self._names) :], learning_rate)
        return {name: result.clone() for name, result in zip(self._names, results, strict=False)}

    def step_in_parts(self, learning_rate: float, minibatch: Mapping[str, Values]) -> dict[str, Tensor]:
        """The same step for a loss and metrics that are means over rows, a few large rows at a time.

        Images as floats then stay in the processor's cache, which halves the time and spares memory.
        """
        rows = len(minibatch["action_mask"])
        count = min(math.ceil(sum(values.nbytes for values in minibatch.values()) / CHUNK_BYTES), rows)
        if count == 1 or "share" in minibatch or self._compute.device != "cpu":
            return self.step(learning_rate, minibatch)
        totals: list[Tensor] = []
        for start, stop in pairwise(rows * index // count for index in range(count + 1)):
            part = {name: each[start:stop] if each.ndim else each for name, each in minibatch.items()}
            loss, record = self._loss(Minibatch(self._compute.named_tensors(part)))
            results = [*record.values(), *self._optimizer.gradients(loss)]
            totals = totals or [torch.zeros_like(result) for result in results]
            torch._foreach_add_(totals, results, alpha=(stop - start) / rows)
        self._optimizer.apply_gradients(self._optimizer.clipped(totals[len(record) :]), learning_rate)
        return dict(zip(record, totals, strict=False))

    def _differentiate(self, *minibatches: Mapping[str, Tensor]) -> list[Tensor]:
        loss, record = self._loss(*map(Minibatch, minibatches))
        self._names = list(record)
        return [*record.values(), *self._optimizer.clipped(self._optimizer.gradients(loss))]
