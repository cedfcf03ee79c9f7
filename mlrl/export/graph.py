"""Builds an ONNX graph node by node, in the form that every Unity package since 2.0 loads."""

from collections.abc import Sequence
from itertools import count
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor

from mlrl import __version__
from mlrl.core.errors import MlrlError

OPSET = 9
_IR_VERSION = 4

Operand = str | Tensor | np.ndarray | float
"""The name of a value in the graph, or a constant."""


class ExportError(MlrlError):
    """A policy cannot be written as a model that Unity loads and that acts as the policy does."""


class Graph:
    """Use only the operators in `mlrl.export.check.engine.SUPPORTED`, and always state the axis.

    Older Unity engines also mishandle Expand, Split, and a constant minus a tensor.
    """

    def __init__(self) -> None:
        self._graph = onnx.GraphProto(name="policy")
        self._numbers = count()

    def input(self, name: str, shape: Sequence[int]) -> str:
        """A float input with one row for each agent."""
        self._graph.input.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", *shape]))
        return name

    def output(self, name: str, value: str, shape: Sequence[int], kind: int = TensorProto.FLOAT) -> None:
        self._name(name, value, ["batch", *shape], kind)

    def constant_output(self, name: str, values: Sequence[Any]) -> None:
        """Unity reads these as floats, and its older loaders only as the Identity of stored values."""
        array = np.array(values, np.float32)
        self._name(name, self.constant(array), array.shape, TensorProto.FLOAT)

    def constant(self, value: Tensor | np.ndarray | float) -> str:
        """Stored as float32, unless it is an array of int64."""
        array = value.detach().cpu().numpy() if isinstance(value, Tensor) else value
        if not isinstance(array, np.ndarray) or array.dtype != np.int64:
            array = np.array(array, np.float32)
        name = f"constant_{next(self._numbers)}"
        self._graph.initializer.append(numpy_helper.from_array(array, name))
        return name

    def op(self, kind: str, *inputs: Operand, **attributes: Any) -> str:
        return self.op_with_outputs(kind, 1, *inputs, **attributes)[0]

    def op_with_outputs(self, kind: str, outputs: int, *inputs: Operand, **attributes: Any) -> list[str]:
        """Pass an empty name to omit an optional input."""
        operands = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        results = [f"{kind}_{next(self._numbers)}" for _ in range(outputs)]
        self._graph.node.append(helper.make_node(kind, operands, results, f"node_{results[0]}", **attributes))
        return results

    def slice(self, value: str, start: int, stop: int, axis: int = 1) -> str:
        return self.op("Slice", value, axes=[axis], starts=[start], ends=[stop])

    def concat(self, values: Sequence[str], axis: int = 1) -> str:
        return values[0] if len(values) == 1 else self.op("Concat", *values, axis=axis)

    def reshape(self, value: str, shape: Sequence[int]) -> str:
        return self.op("Reshape", value, np.array(shape, np.int64))

    def shape(self, value: str) -> list[int]:
        """The size of each axis after the first, which is the batch's."""
        inferred = onnx.shape_inference.infer_shapes(self.model()).graph
        shapes = {each.name: each.type.tensor_type.shape for each in (*inferred.input, *inferred.value_info)}
        if value not in shapes:
            raise ExportError(f"the shape of {value} in the ONNX graph cannot be inferred.")
        return [axis.dim_value for axis in shapes[value].dim[1:]]

    def model(self) -> onnx.ModelProto:
        return helper.make_model(
            self._graph,
            ir_version=_IR_VERSION,
            opset_imports=[helper.make_opsetid("", OPSET)],
            producer_name="mlrl",
            producer_version=__version__,
        )

    def _name(self, name: str, value: str, shape: Sequence[int | str], kind: int) -> None:
        self._graph.node.append(helper.make_node("Identity", [value], [name], f"node_{name}"))
        self._graph.output.append(helper.make_tensor_value_info(name, kind, shape))
