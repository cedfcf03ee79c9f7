"""How a network's body is written as ONNX. Another kind of body registers itself with `emit_body`."""

import math
from collections.abc import Sequence
from functools import singledispatch

import torch
from onnx import TensorProto
from torch import Tensor, nn

from mlrl.export.graph import Graph
from mlrl.export.layers import emit, layer_norm
from mlrl.networks.body import Body
from mlrl.networks.encoders.attention import PADDING, AttentionPool, EntityEncoder
from mlrl.networks.encoders.conditioning import HyperLayer


@singledispatch
def emit_body(body: Body, graph: Graph, obs: Sequence[str], memory: str) -> tuple[str, str]:
    """Features [batch, size], and the next memory. A memory is [batch, 1, memory size], or has no name."""
    encoded = [emit(encoder, graph, sensor) for encoder, sensor in zip(body.encoders, obs, strict=True)]
    parts = [encoded[index] for index in body.flat_sensors]
    if body.entities:
        parts.append(
            emit_entities(body.entities, graph, [encoded[index] for index in body.entity_sensors], parts)
        )
    features = emit(body.layers, graph, graph.concat(parts))
    if body.hyper:
        features = _hyper(
            body.hyper, graph, features, graph.concat([encoded[index] for index in body.goal_sensors])
        )
    return _lstm_step(body.lstm, graph, features, memory) if body.lstm else (features, memory)


def _hyper(layer: HyperLayer, graph: Graph, features: str, goal: str) -> str:
    units = layer.bases.out_features // layer.BASES
    outputs = graph.reshape(emit(layer.bases, graph, features), [-1, layer.BASES, units])
    shares = graph.reshape(emit(layer.shares, graph, goal), [-1, 1, layer.BASES])
    return emit(nn.SiLU(), graph, graph.reshape(graph.op("MatMul", shares, outputs), [-1, units]))


def _lstm_step(lstm: nn.LSTM, graph: Graph, features: str, memory: str) -> tuple[str, str]:
    def gates(name: str) -> Tensor:
        """Torch orders the gates input, forget, cell, output; ONNX input, output, forget, cell."""
        return lstm.get_parameter(name).unflatten(0, (4, -1))[[0, 3, 1, 2]].flatten(0, 1)[None]

    size = lstm.hidden_size
    halves = [graph.slice(memory, start, start + size, axis=2) for start in (0, size)]
    _, hidden, cell = graph.op_with_outputs(
        "LSTM",
        3,
        graph.op("Unsqueeze", features, axes=[0]),
        gates("weight_ih_l0"),
        gates("weight_hh_l0"),
        torch.cat([gates("bias_ih_l0"), gates("bias_hh_l0")], dim=1),
        "",
        *(graph.op("Transpose", half, perm=[1, 0, 2]) for half in halves),
        hidden_size=size,
    )
    following = graph.op("Transpose", graph.concat([hidden, cell], axis=2), perm=[1, 0, 2])
    return graph.reshape(hidden, [-1, size]), following


def emit_entities(encoder: EntityEncoder, graph: Graph, lists: Sequence[str], own: Sequence[str]) -> str:
    squares = [graph.op("ReduceSum", graph.op("Mul", each, each), axes=[2], keepdims=0) for each in lists]
    absent = graph.op("Cast", graph.op("Less", graph.concat(squares), PADDING), to=TensorProto.FLOAT)
    members = graph.concat(
        [_to_each(embed, graph, each) for embed, each in zip(encoder.embeddings, lists, strict=True)]
    )
    if encoder.context:
        context = emit(encoder.context, graph, graph.concat(own))
        members = graph.op("Add", members, graph.op("Unsqueeze", context, axes=[1]))
    return _pool(encoder.pool, graph, emit(nn.SiLU(), graph, members), absent, encoder.max_entities)


def _pool(pool: AttentionPool, graph: Graph, members: str, absent: str, places: int) -> str:
    members = layer_norm(pool.norm, graph, members, axis=2)

    def heads(layer: nn.Linear, order: list[int]) -> str:
        split = graph.reshape(_to_each(layer, graph, members), [-1, places, pool.HEADS, pool.head_size])
        return graph.op("Transpose", split, perm=order)

    scores = graph.op("MatMul", heads(pool.query, [0, 2, 1, 3]), heads(pool.key, [0, 2, 3, 1]))
    penalty = graph.reshape(graph.op("Mul", absent, pool.ABSENT), [-1, 1, 1, places])
    scores = graph.op("Add", graph.op("Div", scores, math.sqrt(pool.head_size)), penalty)
    heard = graph.op("MatMul", graph.op("Softmax", scores, axis=3), heads(pool.value, [0, 2, 1, 3]))
    heard = graph.reshape(graph.op("Transpose", heard, perm=[0, 2, 1, 3]), [-1, places, pool.out.in_features])
    members = layer_norm(pool.norm, graph, graph.op("Add", members, _to_each(pool.out, graph, heard)), axis=2)

    present = graph.op("Add", graph.op("Mul", absent, -1.0), 1.0)
    kept = graph.op("Mul", members, graph.op("Unsqueeze", present, axes=[2]))
    count = graph.op("Clip", graph.op("ReduceSum", present, axes=[1], keepdims=1), min=1.0, max=float(places))
    return graph.op("Div", graph.op("ReduceSum", kept, axes=[1], keepdims=0), count)


def _to_each(layer: nn.Module, graph: Graph, members: str) -> str:
    """A linear layer on [batch, places, features], which Gemm does not take."""
    assert isinstance(layer, nn.Linear)
    return graph.op("Add", graph.op("MatMul", members, layer.weight.T), layer.bias)
