"""How a policy's actions are written as ONNX. Unity neither masks, samples nor clips, so the graph does."""

from collections.abc import Sequence
from functools import singledispatch
from itertools import accumulate, pairwise
from typing import NamedTuple

from onnx import TensorProto

from mlrl.export.graph import Graph
from mlrl.export.layers import emit
from mlrl.networks.distributions import FORBIDDEN
from mlrl.networks.policy import Policy

_LEAST_PROBABILITY = 1e-20
"""Keeps the logarithm of a masked choice finite."""


class Head(NamedTuple):
    """One kind of action, as Unity reads it with Deterministic Inference off and on."""

    sampled: str
    deterministic: str


@singledispatch
def emit_continuous(policy: Policy, graph: Graph, features: str) -> Head:
    assert policy.mean is not None and policy.log_std is not None
    mean = emit(policy.mean, graph, features)
    noise = graph.op("Mul", graph.op("RandomNormalLike", mean), policy.log_std.exp())
    limit = policy.SAMPLE_LIMIT
    actions = (graph.op("Add", mean, noise), mean)
    return Head(*(graph.op("Div", graph.op("Clip", each, min=-limit, max=limit), limit) for each in actions))


@singledispatch
def emit_discrete(policy: Policy, graph: Graph, features: str, mask: str) -> Head:
    assert policy.logits is not None
    return choose(graph, emit(policy.logits, graph, features), mask, policy.spec.actions.branches)


def choose(graph: Graph, logits: str, mask: str, branches: Sequence[int]) -> Head:
    """An allowed choice from each branch, given all branches' logits side by side."""
    penalty = graph.op("Mul", graph.op("Sub", mask, 1.0), -FORBIDDEN)
    masked = graph.op("Add", graph.op("Mul", logits, mask), penalty)
    sampled, likeliest = [], []
    for start, stop in pairwise(accumulate(branches, initial=0)):
        branch = masked if len(branches) == 1 else graph.slice(masked, start, stop)
        log_prob = graph.op("Log", graph.op("Add", graph.op("Softmax", branch, axis=1), _LEAST_PROBABILITY))
        sampled.append(graph.op("Multinomial", log_prob, dtype=TensorProto.INT64, sample_size=1))
        likeliest.append(graph.op("ArgMax", branch, axis=1, keepdims=1))
    return Head(graph.concat(sampled), graph.concat(likeliest))
