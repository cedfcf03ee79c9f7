"""Exports torch modules to ONNX. Register a custom module with `emit`."""

import math
from functools import singledispatch

import numpy as np
from torch import nn

from mlrl.core.errors import MlrlError
from mlrl.export.graph import Graph
from mlrl.networks.encoders.vision import Residual
from mlrl.networks.layers import Normalizer, SigmoidLogits


@singledispatch
def emit(module: nn.Module, graph: Graph, value: str) -> str:
    """Add the nodes that apply `module` to `value`, and return the result's name."""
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
def _sigmoid_logits(module: SigmoidLogits, graph: Graph, value: str) -> str:
    return graph.op("MatMul", _linear(module, graph, value), np.array([[0.0, 1.0]]))


@emit.register
def _swish(module: nn.SiLU, graph: Graph, value: str) -> str:
    return graph.op("Mul", value, graph.op("Sigmoid", value))


@emit.register
def _relu(module: nn.ReLU, graph: Graph, value: str) -> str:
    return graph.op("Relu", value)


@emit.register
def _elu(module: nn.ELU, graph: Graph, value: str) -> str:
    return graph.op("Elu", value, alpha=float(module.alpha))


@emit.register
def _tanh(module: nn.Tanh, graph: Graph, value: str) -> str:
    return graph.op("Tanh", value)


@emit.register
def _gelu(module: nn.GELU, graph: Graph, value: str) -> str:
    """x (1 + erf(x / sqrt 2)) / 2, or its approximation by tanh (Hendrycks and Gimpel 2016)."""
    if module.approximate == "tanh":
        cubic = graph.op("Mul", graph.op("Mul", value, value), graph.op("Mul", value, 0.044715))
        gate = graph.op("Tanh", graph.op("Mul", graph.op("Add", value, cubic), math.sqrt(2 / math.pi)))
    else:
        gate = graph.op("Erf", graph.op("Div", value, math.sqrt(2)))
    return graph.op("Mul", graph.op("Mul", value, 0.5), graph.op("Add", gate, 1.0))


@emit.register
def _normalizer(module: Normalizer, graph: Graph, value: str) -> str:
    scaled = graph.op("Div", graph.op("Sub", value, module.mean), module.variance.sqrt())
    return graph.op("Clip", scaled, min=-module.LIMIT, max=module.LIMIT)


@emit.register
def _layer_norm(module: nn.LayerNorm, graph: Graph, value: str) -> str:
    return layer_norm(module, graph, value, axis=1)


def layer_norm(module: nn.LayerNorm, graph: Graph, value: str, axis: int) -> str:
    """Opset 9 has no such operator, and no negative axes."""
    centred = graph.op("Sub", value, graph.op("ReduceMean", value, axes=[axis], keepdims=1))
    variance = graph.op("ReduceMean", graph.op("Mul", centred, centred), axes=[axis], keepdims=1)
    value = graph.op("Div", centred, graph.op("Sqrt", graph.op("Add", variance, module.eps)))
    if module.elementwise_affine:
        value = graph.op("Add", graph.op("Mul", value, module.weight), module.bias)
    return value


@emit.register
def _leaky_relu(module: nn.LeakyReLU, graph: Graph, value: str) -> str:
    return graph.op("LeakyRelu", value, alpha=module.negative_slope)


@emit.register
def _convolution(module: nn.Conv2d, graph: Graph, value: str) -> str:
    assert module.bias is not None
    window = {"kernel_shape": module.kernel_size, "strides": module.stride, "pads": module.padding * 2}
    return graph.op(
        "Conv", value, module.weight, module.bias, dilations=module.dilation, group=module.groups, **window
    )


@emit.register
def _max_pool(module: nn.MaxPool2d, graph: Graph, value: str) -> str:
    kernel, stride, padding = module.kernel_size, module.stride, module.padding
    return graph.op("MaxPool", value, kernel_shape=[kernel] * 2, strides=[stride] * 2, pads=[padding] * 4)


@emit.register
def _residual(module: Residual, graph: Graph, value: str) -> str:
    return graph.op("Add", value, emit(module.branch, graph, value))
