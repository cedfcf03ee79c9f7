"""How attention over entity lists is written as ONNX. The graph finds the padding by itself."""

import math
from collections.abc import Sequence

from onnx import TensorProto
from torch import nn

from mlrl.export.graph import Graph
from mlrl.export.layers import emit, layer_norm
from mlrl.networks.encoders.attention import PADDING, AttentionPool, EntityEncoder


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
