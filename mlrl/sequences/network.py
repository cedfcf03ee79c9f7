"""A network that predicts a sequence's next item, as a policy: it observes one item, and acts the next."""

import json
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import torch
from onnx import TensorProto
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from mlrl.core.specs import BehaviorSpec, Sensor
from mlrl.export.body import emit_body
from mlrl.export.graph import Graph
from mlrl.export.heads import Head, emit_continuous
from mlrl.export.layers import emit
from mlrl.networks.body import NetworkSettings
from mlrl.networks.policy import Policy
from mlrl.networks.settings import MemorySettings
from mlrl.networks.tape import recordable
from mlrl.sequences.data import Changes, Coding, Items, coding_from_data


@recordable
class EmbeddingBody(nn.Module):
    """A body that looks up the embedding of a token's index."""

    def __init__(self, tokens: int, size: int, network: NetworkSettings) -> None:
        super().__init__()
        self.embedding = nn.Embedding(tokens, size)
        self.inner = network.build([Sensor((size,))])
        self.size, self.memory_size = self.inner.size, self.inner.memory_size

    def forward(self, obs: Sequence[Tensor], memory: Tensor) -> tuple[Tensor, Tensor]:
        indices = obs[0][:, 0].clamp(0, self.embedding.num_embeddings - 1).long()
        return self.inner([self.embedding(indices)], memory)


@recordable
class SequencePolicy(Policy):
    """Its coding and the end of its data are saved with its weights, so it can generate without the data."""

    coding: Coding
    tail: list[Any]
    """The data's last items, which generation follows when it is given no prompt."""

    def __init__(
        self, spec: BehaviorSpec, network: NetworkSettings, window: int, embedding_size: int
    ) -> None:
        memory = network.memory or MemorySettings(sequence_length=window, memory_size=2 * network.units)
        network = replace(network, memory=memory, normalize=False)
        super().__init__(spec, network)
        self.window = memory.sequence_length
        if spec.actions.branches:
            self.body = EmbeddingBody(spec.actions.choices, embedding_size, network)  # type: ignore[assignment]

    def to_environment(self, sample: Tensor) -> Tensor:
        return sample

    def notes(self) -> dict[str, str]:
        return {"mlrl.coding": json.dumps(asdict(self.coding))}

    def predict(self, codes: np.ndarray, memory: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """For windows of codes [N, T]: logits [N, T, tokens] or changes [N, T, 1], and the next memory."""
        head = self.logits or self.mean
        assert head is not None
        if memory is None:
            memory = head.weight.new_zeros((len(codes), self.memory_size))
        features, following = self.body([torch.from_numpy(codes).to(head.weight).reshape(-1, 1)], memory)
        return head(features).unflatten(0, codes.shape), following

    def item_losses(self, outputs: Tensor, codes: np.ndarray) -> tuple[Tensor, Tensor, Tensor]:
        """Each item's loss, the code that was predicted for it, and whether that was correct.

        The loss of a token is its cross-entropy in nats. That of a change is its squared error, and a change
        is correct if it has the right direction.
        """
        target = torch.from_numpy(codes)
        if isinstance(self.coding, Changes):
            change, target = outputs[..., 0], target.to(outputs)
            return (change - target).square(), change, change.sign() == target.sign()
        target, predicted = target.to(outputs.device), outputs.argmax(dim=-1)
        losses = cross_entropy(outputs.flatten(0, -2), target.flatten(), reduction="none").view_as(target)
        return losses, predicted, predicted == target

    @torch.inference_mode()
    def generate(
        self, prompt: Items | None, count: int, temperature: float, rng: np.random.Generator
    ) -> list[Any]:
        """The items that follow, each fed back in. A temperature of 0 takes the most probable token."""
        prompt = self.tail if prompt is None or not len(prompt) else prompt
        codes, memory, items = self.coding.encode(prompt), None, [prompt[-1]]
        for _ in range(count):
            outputs, memory = self.predict(codes[None], memory)
            codes = outputs[0, -1].cpu().numpy().astype(np.float64)
            if not isinstance(self.coding, Changes):
                codes = (codes + temperature * rng.gumbel(size=len(codes))).argmax(keepdims=True)
            items += self.coding.decode(codes, items[-1])
        return items[1:]

    def get_extra_state(self) -> Any:
        return {"coding": asdict(self.coding), "tail": list(self.tail)}

    def set_extra_state(self, state: Any) -> None:
        self.coding, self.tail = coding_from_data(state["coding"]), list(state["tail"])


@emit_body.register
def _emit_embedding(body: EmbeddingBody, graph: Graph, obs: Sequence[str], memory: str) -> tuple[str, str]:  # type: ignore[misc]
    table = body.embedding.weight
    place = graph.op("Cast", graph.op("Clip", obs[0], min=0.0, max=len(table) - 1.0), to=TensorProto.INT64)
    vector = graph.reshape(graph.op("Gather", table, place, axis=0), [-1, table.shape[1]])
    return emit_body(body.inner, graph, [vector], memory)


@emit_continuous.register
def _emit_change(policy: SequencePolicy, graph: Graph, features: str) -> Head:
    assert policy.mean is not None
    change = emit(policy.mean, graph, features)
    return Head(change, change)
