"""Torch's operations in the operators of ONNX opset 9.

Each function takes the graph and then the operation's own arguments, in which a `Value` replaces each tensor
that depends on the input. It raises `NotImplementedError` for arguments that it cannot express.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, Self

import numpy as np
from torch import Tensor

from mlrl.export.graph import Graph, Operand

AGENTS = 13
"""The batch size of a trace. It is a prime, so that the batch's axis can be recognised after reshaping."""
_FLOAT_MAX = float(np.finfo(np.float32).max)


class Value(str):
    """The name of a value in the graph, with its shape in the trace."""

    shape: tuple[int, ...]

    def __new__(cls, name: str, shape: tuple[int, ...]) -> Self:
        value = super().__new__(cls, name)
        value.shape = shape
        return value

    def axis(self, index: int) -> int:
        """Opset 9 has no negative axes."""
        return index % len(self.shape)


def _require(condition: object) -> None:
    if not condition:
        raise NotImplementedError


def _operator(kind: str) -> Callable[..., str]:
    return lambda graph, *operands: graph.op(kind, *operands)


def _unchanged(graph: Graph, value: Value, **options: Any) -> str:
    return value


def _to_copy(graph: Graph, value: Value, dtype: Any = None, **options: Any) -> str:
    _require(dtype is None or dtype.is_floating_point)
    return value


def _add(graph: Graph, first: Operand, second: Operand, alpha: float = 1) -> str:
    return graph.op("Add", first, second if alpha == 1 else graph.op("Mul", second, alpha))


def _subtract(graph: Graph, first: Operand, second: Operand) -> str:
    """Older Unity engines mishandle a constant minus a tensor."""
    return graph.op("Sub", first, second) if isinstance(first, Value) else _add(graph, first, second, -1)


def _clamp(graph: Graph, value: Value, low: float | None = None, high: float | None = None) -> str:
    _require(not isinstance(low, Tensor | Value) and not isinstance(high, Tensor | Value))
    low, high = -_FLOAT_MAX if low is None else low, _FLOAT_MAX if high is None else high
    return graph.op("Clip", value, min=float(low), max=float(high))


def _elu(graph: Graph, value: Value, alpha: float = 1, scale: float = 1, input_scale: float = 1) -> str:
    _require(input_scale == 1)
    result = graph.op("Elu", value, alpha=float(alpha))
    return result if scale == 1 else graph.op("Mul", result, scale)


def _gelu(graph: Graph, value: Value, approximate: str = "none") -> str:
    """x (1 + erf(x / sqrt 2)) / 2, or its approximation by tanh (Hendrycks and Gimpel 2016)."""
    if approximate == "tanh":
        cubic = graph.op("Mul", graph.op("Mul", value, value), graph.op("Mul", value, 0.044715))
        gate = graph.op("Tanh", graph.op("Mul", graph.op("Add", value, cubic), math.sqrt(2 / math.pi)))
    else:
        gate = graph.op("Erf", graph.op("Div", value, math.sqrt(2)))
    return graph.op("Mul", graph.op("Mul", value, 0.5), graph.op("Add", gate, 1.0))


def _prelu(graph: Graph, value: Value, slope: Tensor) -> str:
    negative = graph.op("Relu", graph.op("Neg", value))
    return graph.op("Sub", graph.op("Relu", value), graph.op("Mul", negative, slope))


def _glu(graph: Graph, value: Value, axis: int = -1) -> str:
    content, gate = _split(graph, value, value.shape[axis] // 2, axis)
    return graph.op("Mul", content, graph.op("Sigmoid", gate))


def _softplus(graph: Graph, value: Value, beta: float = 1, threshold: float = 20) -> str:
    return graph.op("Div", graph.op("Softplus", graph.op("Mul", value, beta)), beta)


def _softmax(graph: Graph, value: Value, axis: int, half_to_float: bool) -> str:
    """Before opset 13, Softmax covers every axis from the given one on."""
    _require(value.axis(axis) == value.axis(-1))
    return graph.op("Softmax", value, axis=value.axis(axis))


def _reduce(kind: str, graph: Graph, value: Value, axes: Sequence[int], keep: bool = False) -> str:
    return graph.op(kind, value, axes=[value.axis(axis) for axis in axes], keepdims=int(keep))


def _linear(graph: Graph, bias: Operand, value: Operand, weight: Operand) -> str:
    if isinstance(weight, Tensor) and isinstance(bias, Tensor):
        return graph.op("Gemm", value, weight.T, bias, alpha=1.0, beta=1.0, transB=1)
    return graph.op("Add", graph.op("MatMul", value, weight), bias)


def _layer_norm(
    graph: Graph, value: Value, shape: Sequence[int], weight: Tensor | None, bias: Tensor | None, eps: float
) -> str:
    axes = [value.axis(axis) for axis in range(-len(shape), 0)]
    centred = graph.op("Sub", value, graph.op("ReduceMean", value, axes=axes, keepdims=1))
    variance = graph.op("ReduceMean", graph.op("Mul", centred, centred), axes=axes, keepdims=1)
    result = graph.op("Div", centred, graph.op("Sqrt", graph.op("Add", variance, eps)))
    if weight is not None:
        result = graph.op("Mul", result, weight)
    return result if bias is None else graph.op("Add", result, bias)


def _convolution(
    graph: Graph,
    value: Value,
    weight: Tensor,
    bias: Tensor | None,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    transposed: bool,
    output_padding: list[int],
    groups: int,
) -> str:
    _require(not transposed)
    window = {"kernel_shape": weight.shape[2:], "strides": stride, "pads": padding * 2, "dilations": dilation}
    bias = weight.new_zeros(len(weight)) if bias is None else bias
    return graph.op("Conv", value, weight, bias, group=groups, **window)


def _pool(
    kind: str,
    graph: Graph,
    value: Value,
    kernel: Sequence[int],
    stride: Sequence[int] = (),
    padding: Sequence[int] = (0, 0),
) -> str:
    """Unity's averages leave the padding out, and torch's count it."""
    _require(kind == "MaxPool" or not any(padding))
    return graph.op(kind, value, kernel_shape=kernel, strides=stride or kernel, pads=[*padding, *padding])


def _reshape(graph: Graph, value: Value, shape: Sequence[int]) -> str:
    sizes = [math.prod(value.shape) // -math.prod(shape) if size == -1 else size for size in shape]
    if tuple(sizes) == value.shape:
        return value
    if len(sizes) == 2 and sizes[0] == value.shape[0]:
        return graph.op("Flatten", value, axis=1)
    batch = next((axis for axis, size in enumerate(sizes) if size % AGENTS == 0), None)
    return graph.reshape(value, [-1 if axis == batch else size for axis, size in enumerate(sizes)])


def _expand(graph: Graph, value: Value, shape: Sequence[int], implicit: bool = False) -> str:
    """A batched product calls this without changing the shape."""
    _require(tuple(shape) == value.shape)
    return value


def _unsqueeze(graph: Graph, value: Value, axis: int) -> str:
    return graph.op("Unsqueeze", value, axes=[axis % (len(value.shape) + 1)])


def _squeeze(graph: Graph, value: Value, axis: int) -> str:
    return graph.op("Squeeze", value, axes=[value.axis(axis)]) if value.shape[axis] == 1 else value


def _permute(graph: Graph, value: Value, order: Sequence[int]) -> str:
    return graph.op("Transpose", value, perm=[value.axis(axis) for axis in order])


def _transpose(graph: Graph, value: Value, first: int = 0, second: int = 1) -> str:
    order = list(range(len(value.shape)))
    order[first], order[second] = order[second], order[first]
    return _permute(graph, value, order)


def _slice(
    graph: Graph, value: Value, axis: int = 0, start: int | None = None, stop: int | None = None
) -> str:
    start, stop, _ = slice(start, stop).indices(value.shape[axis])
    return value if stop - start == value.shape[axis] else graph.slice(value, start, stop, value.axis(axis))


def _select(graph: Graph, value: Value, axis: int, index: int) -> str:
    return graph.op("Squeeze", _slice(graph, value, axis, index, index + 1 or None), axes=[value.axis(axis)])


def _split(graph: Graph, value: Value, sizes: int | Sequence[int], axis: int = 0) -> list[str]:
    """Older Unity engines mishandle Split."""
    if isinstance(sizes, int):
        sizes = [sizes] * math.ceil(value.shape[axis] / sizes)
    return [_slice(graph, value, axis, *ends) for ends in pairwise(accumulate(sizes, initial=0))]


def _concatenate(graph: Graph, parts: Sequence[Any], axis: int = 0) -> str:
    kept = [part for part in parts if math.prod(part.shape)]
    return graph.concat(kept, axis % len(kept[0].shape))


def _stack(graph: Graph, parts: Sequence[Value], axis: int = 0) -> str:
    return graph.concat([_unsqueeze(graph, part, axis) for part in parts], axis % (len(parts[0].shape) + 1))


_SAME_NAME = "Abs Cos Div Erf Exp Log Mul Neg Pow Reciprocal Relu Sigmoid Sin Sqrt Tanh"
OPERATIONS: dict[str, Callable[..., str | list[str]]] = {
    **{kind.lower(): _operator(kind) for kind in _SAME_NAME.split()},
    **dict.fromkeys(("alias", "clone", "detach"), _unchanged),
    **dict.fromkeys(("mm", "bmm"), _operator("MatMul")),
    **dict.fromkeys(("split", "unsafe_split", "split_with_sizes"), _split),
    **dict.fromkeys(("t", "transpose"), _transpose),
    **dict.fromkeys(("view", "_unsafe_view"), _reshape),
    "_prelu_kernel": _prelu,
    "_softmax": _softmax,
    "_to_copy": _to_copy,
    "add": _add,
    "addmm": _linear,
    "amax": partial(_reduce, "ReduceMax"),
    "avg_pool2d": partial(_pool, "AveragePool"),
    "cat": _concatenate,
    "clamp": _clamp,
    "convolution": _convolution,
    "elu": _elu,
    "expand": _expand,
    "gelu": _gelu,
    "glu": _glu,
    "hardtanh": lambda graph, value, low=-1, high=1: _clamp(graph, value, low, high),
    "leaky_relu": lambda graph, value, slope=0.01: graph.op("LeakyRelu", value, alpha=float(slope)),
    "max_pool2d_with_indices": partial(_pool, "MaxPool"),
    "mean": partial(_reduce, "ReduceMean"),
    "mish": lambda graph, value: graph.op("Mul", value, graph.op("Tanh", graph.op("Softplus", value))),
    "native_layer_norm": _layer_norm,
    "permute": _permute,
    "rsqrt": lambda graph, value: graph.op("Reciprocal", graph.op("Sqrt", value)),
    "rsub": lambda graph, first, second: _subtract(graph, second, first),
    "select": _select,
    "silu": lambda graph, value: graph.op("Mul", value, graph.op("Sigmoid", value)),
    "slice": _slice,
    "softplus": _softplus,
    "squeeze": _squeeze,
    "stack": _stack,
    "sub": _subtract,
    "sum": partial(_reduce, "ReduceSum"),
    "unsqueeze": _unsqueeze,
}
"""By the name of the ATen operation, without the underscore that ends an in-place one."""
