"""Exports torch modules to ONNX. A module is traced, unless its class is registered with `emit`."""

from functools import singledispatch
from typing import Any

import numpy as np
from torch import nn

from mlrl.export.graph import Graph
from mlrl.export.tracing import trace
from mlrl.networks.layers import Normalizer, SigmoidLogits


@singledispatch
def emit(module: nn.Module, graph: Graph, value: str) -> str:
    """Add the nodes that apply `module` to `value`, and return the result's name."""
    return traced(module, graph, value)


def traced(module: nn.Module, graph: Graph, *arguments: Any) -> Any:
    """Trace a module, apart from the registered modules inside it."""
    emitters = {part: emit.dispatch(type(part)) for part in module.modules()}
    registered = {part: each for part, each in emitters.items() if each is not emit.registry[object]}
    return trace(module, graph, arguments, registered)


@emit.register
def _sigmoid_logits(module: SigmoidLogits, graph: Graph, value: str) -> str:
    logit = graph.op("Gemm", value, module.weight, module.bias, alpha=1.0, beta=1.0, transB=1)
    return graph.op("MatMul", logit, np.array([[0.0, 1.0]]))


@emit.register
def _normalizer(module: Normalizer, graph: Graph, value: str) -> str:
    scaled = graph.op("Div", graph.op("Sub", value, module.mean), module.variance.sqrt())
    return graph.op("Clip", scaled, min=-module.LIMIT, max=module.LIMIT)
