"""Exports a policy's action heads to ONNX. Unity does not mask, sample or clip actions, so the graph does."""

from collections.abc import Sequence
from functools import singledispatch
from itertools import accumulate, pairwise
from typing import NamedTuple

import torch
from onnx import TensorProto
from torch import nn

from mlrl.export.graph import Graph
from mlrl.export.layers import emit, traced
from mlrl.networks.distributions import MASKED_LOGIT
from mlrl.networks.heads.q_values import QPolicy
from mlrl.networks.heads.squashed import SquashedPolicy
from mlrl.networks.policy import Policy

_MIN_PROBABILITY = 1e-20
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


@emit_continuous.register
def _squashed(policy: SquashedPolicy, graph: Graph, features: str) -> Head:
    """ML-Agents leaves tanh out of the deterministic action, which can then lie outside -1 to 1."""
    assert policy.mean is not None and policy.spread is not None
    mean, (least, most) = emit(policy.mean, graph, features), policy.LOG_STD_RANGE
    std = graph.op("Exp", graph.op("Clip", emit(policy.spread, graph, features), min=least, max=most))
    sample = graph.op("Add", mean, graph.op("Mul", graph.op("RandomNormalLike", mean), std))
    return Head(graph.op("Tanh", sample), graph.op("Tanh", mean))


@singledispatch
def emit_discrete(policy: Policy, graph: Graph, features: str, mask: str) -> Head:
    assert policy.logits is not None
    logits = traced(policy.added, graph, emit(policy.logits, graph, features), mask)
    return choose(graph, logits, mask, policy.spec.actions.branches)


@emit_discrete.register
def _greedy(policy: QPolicy, graph: Graph, features: str, mask: str) -> Head:
    """Q-values are not probabilities, so the sampled output is also the greedy action."""
    hidden = emit(nn.SiLU(), graph, emit(policy.hidden.mean, graph, features))
    weight: torch.Tensor = policy.output.mean.weight
    bias: torch.Tensor = policy.output.mean.bias
    actions = policy.spec.actions
    if policy.duelling is not None:
        # It is linear, so it folds into the layer before it.
        mixing = torch.kron(policy.duelling, torch.eye(policy.atoms))
        weight, bias = mixing @ weight, mixing @ bias
    values = graph.op("Gemm", hidden, weight, bias, alpha=1.0, beta=1.0, transB=1)
    if policy.support is not None:
        probs = graph.op("Softmax", graph.reshape(values, [-1, policy.atoms]), axis=1)
        values = graph.reshape(graph.op("MatMul", probs, policy.support[:, None]), [-1, actions.choices])
    branches = _masked(graph, values, mask, actions.branches)
    best = graph.concat([graph.op("ArgMax", branch, axis=1, keepdims=1) for branch in branches])
    return Head(best, best)


def choose(graph: Graph, logits: str, mask: str, branches: Sequence[int]) -> Head:
    """An allowed choice from each branch, given all branches' logits side by side."""
    sampled, greedy = [], []
    for branch in _masked(graph, logits, mask, branches):
        log_prob = graph.op("Log", graph.op("Add", graph.op("Softmax", branch, axis=1), _MIN_PROBABILITY))
        sampled.append(graph.op("Multinomial", log_prob, dtype=TensorProto.INT64, sample_size=1))
        greedy.append(graph.op("ArgMax", branch, axis=1, keepdims=1))
    return Head(graph.concat(sampled), graph.concat(greedy))


def _masked(graph: Graph, logits: str, mask: str, branches: Sequence[int]) -> list[str]:
    """Each branch's logits, with those of forbidden choices far below the rest."""
    penalty = graph.op("Mul", graph.op("Sub", mask, 1.0), -MASKED_LOGIT)
    masked = graph.op("Add", graph.op("Mul", logits, mask), penalty)
    if len(branches) == 1:
        return [masked]
    return [graph.slice(masked, start, stop) for start, stop in pairwise(accumulate(branches, initial=0))]
