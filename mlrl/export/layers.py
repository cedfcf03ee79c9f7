"""How each part of a network is written as ONNX. A new kind of module registers itself here."""

from collections.abc import Sequence
from functools import singledispatch

import torch
from torch import Tensor, nn

from mlrl.core.errors import MlrlError
from mlrl.export.graph import Graph
from mlrl.networks.body import Body
from mlrl.networks.layers import Normalizer


@singledispatch
def emit(module: nn.Module, graph: Graph, value: str) -> str:
    """Add what `module` does to `value`, and return the result's name."""
    raise MlrlError(
        f"{type(module).__name__} cannot be written as ONNX. Register it with mlrl.export.layers.emit."
    )


@emit.register
def _identity(module: nn.Identity, graph: Graph, value: str) -> str:
    return value


@emit.register
def _sequential(module: nn.Sequential, graph: Graph, value: str) -> str:
    for part in module:
        value = emit(part, graph, value)
    return value


@emit.register
def _flatten(module: nn.Flatten, graph: Graph, value: str) -> str:
    return graph.op("Flatten", value, axis=1)


@emit.register
def _linear(module: nn.Linear, graph: Graph, value: str) -> str:
    return graph.op("Gemm", value, module.weight, module.bias, alpha=1.0, beta=1.0, transB=1)


@emit.register
def _swish(module: nn.SiLU, graph: Graph, value: str) -> str:
    return graph.op("Mul", value, graph.op("Sigmoid", value))


@emit.register
def _normalizer(module: Normalizer, graph: Graph, value: str) -> str:
    scaled = graph.op("Div", graph.op("Sub", value, module.mean), module.variance.sqrt())
    return graph.op("Clip", scaled, min=-module.LIMIT, max=module.LIMIT)


@singledispatch
def emit_body(body: Body, graph: Graph, obs: Sequence[str], memory: str) -> tuple[str, str]:
    """Features [batch, size], and the next memory. A memory is [batch, 1, memory size], or has no name."""
    parts = [emit(encoder, graph, sensor) for encoder, sensor in zip(body.encoders, obs, strict=True)]
    features = emit(body.layers, graph, graph.concat(parts))
    return _lstm_step(body.lstm, graph, features, memory) if body.lstm else (features, memory)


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
