"""Exports a network's body to ONNX. A custom body is traced, unless it is registered with `emit_body`."""

import math
from collections.abc import Sequence
from functools import singledispatch

import torch
from onnx import TensorProto
from torch import Tensor, nn

from mlrl.export.graph import Graph
from mlrl.export.layers import emit, traced
from mlrl.export.operations import AGENTS
from mlrl.networks.body import Body
from mlrl.networks.encoders.attention import AttentionPool, EntityEncoder
from mlrl.networks.encoders.conditioning import HyperLayer


@singledispatch
def emit_body(body: Body, graph: Graph, obs: Sequence[str], memory: str) -> tuple[str, str]:
    """Returns the features [batch, size] and the next memory [batch, 1, memory size], or "" if there is
    none."""
    if type(body).forward is not Body.forward:
        return _traced_body(body, graph, obs, memory)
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


def _traced_body(body: Body, graph: Graph, obs: Sequence[str], memory: str) -> tuple[str, str]:
    if not memory:
        return traced(body, graph, list(obs), torch.zeros(AGENTS, 0))[0], ""
    features, memory = traced(body, graph, list(obs), graph.reshape(memory, [-1, body.memory_size]))
    return features, graph.reshape(memory, [-1, 1, body.memory_size])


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
    next_memory = graph.op("Transpose", graph.concat([hidden, cell], axis=2), perm=[1, 0, 2])
    return graph.reshape(hidden, [-1, size]), next_memory


@emit.register
def emit_entities(encoder: EntityEncoder, graph: Graph, lists: Sequence[str], own: Sequence[str]) -> str:
    squares = [graph.op("ReduceSum", graph.op("Mul", each, each), axes=[2], keepdims=0) for each in lists]
    absent = graph.op("Cast", graph.op("Less", graph.concat(squares), encoder.padding), to=TensorProto.FLOAT)
    entities = graph.concat(
        [
            _linear_per_entity(embed, graph, emit(normalizer, graph, each))
            for embed, normalizer, each in zip(encoder.embeddings, encoder.normalizers, lists, strict=True)
        ]
    )
    if encoder.context:
        context = emit(encoder.context, graph, graph.concat(own))
        entities = graph.op("Add", entities, graph.op("Unsqueeze", context, axes=[1]))
    return _pool(encoder.pool, graph, emit(nn.SiLU(), graph, entities), absent, encoder.max_entities)


def _pool(pool: AttentionPool, graph: Graph, entities: str, absent: str, max_entities: int) -> str:
    entities = emit(pool.norm, graph, entities)

    def heads(layer: nn.Linear, order: list[int]) -> str:
        split = graph.reshape(
            _linear_per_entity(layer, graph, entities), [-1, max_entities, pool.HEADS, pool.head_size]
        )
        return graph.op("Transpose", split, perm=order)

    scores = graph.op("MatMul", heads(pool.query, [0, 2, 1, 3]), heads(pool.key, [0, 2, 3, 1]))
    penalty = graph.reshape(graph.op("Mul", absent, pool.ABSENT), [-1, 1, 1, max_entities])
    scores = graph.op("Add", graph.op("Div", scores, math.sqrt(pool.head_size)), penalty)
    attended = graph.op("MatMul", graph.op("Softmax", scores, axis=3), heads(pool.value, [0, 2, 1, 3]))
    attended = graph.reshape(
        graph.op("Transpose", attended, perm=[0, 2, 1, 3]), [-1, max_entities, pool.out.in_features]
    )
    entities = emit(
        pool.norm, graph, graph.op("Add", entities, _linear_per_entity(pool.out, graph, attended))
    )

    present = graph.op("Add", graph.op("Mul", absent, -1.0), 1.0)
    kept = graph.op("Mul", entities, graph.op("Unsqueeze", present, axes=[2]))
    count = graph.op(
        "Clip", graph.op("ReduceSum", present, axes=[1], keepdims=1), min=1.0, max=float(max_entities)
    )
    return graph.op("Div", graph.op("ReduceSum", kept, axes=[1], keepdims=0), count)


def _linear_per_entity(layer: nn.Module, graph: Graph, entities: str) -> str:
    """A linear layer on [batch, max_entities, features], which Gemm does not take."""
    assert isinstance(layer, nn.Linear)
    return graph.op("Add", graph.op("MatMul", entities, layer.weight.T), layer.bias)
