"""Gradient steps on one loss, with kernel replay where possible."""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from mlrl.algorithms.batches import CHUNK_BYTES
from mlrl.networks.batch import ROW_WEIGHT, Batch
from mlrl.networks.compute import Compute, Values
from mlrl.networks.optimizer import Adam, LearningRate
from mlrl.networks.tape import Tape

Loss = Callable[..., tuple[Tensor, dict[str, Tensor]]]
"""Takes one or more `Batch`es, and returns the loss and its metrics."""


class GradientStep:
    """Minimises a loss that follows the rules of `Tape`. Build it after the modules that the loss uses.

    A number that changes often, such as a scheduled coefficient, reaches the loss through `gather`.
    """

    def __init__(
        self, loss: Loss, optimizer: Adam, compute: Compute, owner: nn.Module, *, log_norm: bool = False
    ) -> None:
        """With `log_norm`, the metrics include the gradient's norm before clipping."""
        self._log_norm = log_norm
        self._loss, self._optimizer, self._compute = loss, optimizer, compute
        self._metric_names: list[str] = []
        self.tape = Tape(self._metrics_and_gradients, compute, [owner])

    def __call__(self, learning_rate: LearningRate, *gathered: Mapping[str, Values]) -> dict[str, Tensor]:
        results = self.tape(*gathered)
        self._optimizer.apply_gradients(results[len(self._metric_names) :], learning_rate)
        return {name: result.clone() for name, result in zip(self._metric_names, results, strict=False)}

    def accumulated(self, learning_rate: LearningRate, gathered: Mapping[str, Values]) -> dict[str, Tensor]:
        """The same step with gradient accumulation, for a loss and metrics that are means over rows.

        Each chunk of images then fits in the CPU cache, which halves the time and saves memory.
        """
        rows = len(gathered["action_mask"])
        count = min(math.ceil(sum(values.nbytes for values in gathered.values()) / CHUNK_BYTES), rows)
        if count == 1 or ROW_WEIGHT in gathered or self._compute.device != "cpu":
            return self(learning_rate, gathered)
        totals: list[Tensor] = []
        for start, stop in pairwise(rows * index // count for index in range(count + 1)):
            chunk = {name: each[start:stop] if each.ndim else each for name, each in gathered.items()}
            loss, metrics = self._loss(Batch.gathered(self._compute.named_tensors(chunk)))
            results = [*metrics.values(), *self._optimizer.gradients(loss)]
            totals = totals or [torch.zeros_like(result) for result in results]
            torch._foreach_add_(totals, results, alpha=(stop - start) / rows)
        return self._apply(learning_rate, dict(zip(metrics, totals, strict=False)), totals[len(metrics) :])

    def direct(self, learning_rate: LearningRate, batch: Batch) -> dict[str, Tensor]:
        """The same step without kernel replay."""
        loss, metrics = self._loss(batch)
        return self._apply(learning_rate, metrics, self._optimizer.gradients(loss))

    def _apply(
        self, learning_rate: LearningRate, metrics: dict[str, Tensor], gradients: Sequence[Tensor]
    ) -> dict[str, Tensor]:
        metrics = metrics | self._norm(gradients)
        self._optimizer.apply_gradients(self._optimizer.clipped(gradients), learning_rate)
        return metrics

    def _metrics_and_gradients(self, *gathered: Mapping[str, Tensor]) -> list[Tensor]:
        loss, metrics = self._loss(*map(Batch.gathered, gathered))
        gradients = self._optimizer.gradients(loss)
        metrics = metrics | self._norm(gradients)
        self._metric_names = list(metrics)
        return [*metrics.values(), *self._optimizer.clipped(gradients)]

    def _norm(self, gradients: Sequence[Tensor]) -> dict[str, Tensor]:
        if not self._log_norm:
            return {}
        return {"Policy/Gradient Norm": torch.cat([each.flatten() for each in gradients]).norm()}
