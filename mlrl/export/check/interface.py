"""A model as Unity's loader sees it: its inputs, outputs and constants, and the problems that it has."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from math import prod
from typing import Literal, TypeGuard

import numpy as np
import onnx
from onnx import numpy_helper

from mlrl.core.errors import InputError
from mlrl.core.specs import BehaviorSpec
from mlrl.export.loading import OnnxSession

CONSTANTS = (
    "version_number",
    "memory_size",
    "continuous_action_output_shape",
    "discrete_action_output_shape",
    "action_output_shape",
    "is_continuous_control",
)
_MAX_DRY_RUN_INPUT = 2**26


@dataclass(frozen=True)
class Problem:
    id: str
    severity: Literal["error", "warning"]
    """With an error Unity refuses the model or throws. With a warning it loads, and may play wrongly."""
    message: str

    def __str__(self) -> str:
        return f"{self.id}: {self.message}"


def error(check: str, message: str) -> Problem:
    return Problem(check, "error", message)


def warning(check: str, message: str) -> Problem:
    return Problem(check, "warning", message)


@dataclass(frozen=True)
class TensorInfo:
    """An input or output of the graph."""

    type: int
    """One of `onnx.TensorProto`'s element types."""
    axes: tuple[int | None, ...]
    """None for a dynamic axis."""

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape without the batch axis. Unity treats any other dynamic axis as 1."""
        return tuple(1 if size is None else size for size in self.axes[1:])

    def __str__(self) -> str:
        sizes = "x".join(map(str, self.shape)) or "1"
        return sizes + (" (Unity reads a dynamic axis as 1)" if None in self.axes[1:] else "")


@dataclass(frozen=True)
class ModelInterface:
    inputs: Mapping[str, TensorInfo]
    outputs: Mapping[str, TensorInfo]
    constants: Mapping[str, tuple[int, ...]]
    """Those of `CONSTANTS` that are outputs and hold finite numbers."""
    computed: tuple[str, ...]
    """The constants that are not stored tensors, so that only running the graph reveals them."""
    swapped: frozenset[str]
    """The entity lists that the graph rearranges on entry, to undo Barracuda's order of axes."""

    @property
    def version(self) -> int:
        return self.constants["version_number"][0]

    @property
    def memory_size(self) -> int:
        return self.constants["memory_size"][0]

    @property
    def single_output(self) -> bool:
        """Whether this is the oldest format, whose one `action` output is of one kind."""
        return not (
            self.outputs_containing("continuous_actions") or self.outputs_containing("discrete_actions")
        )

    @property
    def continuous(self) -> int:
        return sum(self._action_sizes("continuous"))

    @property
    def branches(self) -> tuple[int, ...]:
        """Each branch's size in version 3, and only their sum in version 2."""
        return self._action_sizes("discrete")

    def outputs_containing(self, name: str) -> list[str]:
        """The outputs whose names contain `name`. Unity looks for action outputs by substring."""
        return [output for output in self.outputs if name in output]

    def action_output(self, kind: str, deterministic: bool) -> str:
        if self.single_output:
            return "action"
        return f"deterministic_{kind}_actions" if deterministic else f"{kind}_actions"

    def sensor_inputs(self, spec: BehaviorSpec) -> list[str]:
        """The input that each sensor feeds. In version 2 all vectors share one, and images count apart."""
        names = []
        for index, sensor in enumerate(spec.sensors):
            if self.version == 2 and len(sensor.shape) == 1:
                names.append("vector_observation")
            elif self.version == 2 and len(sensor.shape) == 3:
                earlier = sum(len(other.shape) == 3 for other in spec.sensors[:index])
                names.append(f"visual_observation_{earlier}")
            else:
                names.append(f"obs_{index}")
        return names

    def _action_sizes(self, kind: str) -> tuple[int, ...]:
        if self.single_output:
            continuous = self.constants["is_continuous_control"][0] > 0
            return self.constants["action_output_shape"] if continuous == (kind == "continuous") else ()
        return (
            self.constants[f"{kind}_action_output_shape"]
            if self.outputs_containing(f"{kind}_actions")
            else ()
        )


def read_interface(model: onnx.ModelProto) -> ModelInterface:
    graph = model.graph
    weights = {tensor.name for tensor in graph.initializer}
    inputs = {value.name: _tensor_info(value) for value in graph.input if value.name not in weights}
    outputs = {value.name: _tensor_info(value) for value in graph.output}

    stored = _stored_tensors(graph)
    values = {name: _array(stored[name]) for name in CONSTANTS if name in outputs and name in stored}
    computed = tuple(name for name in CONSTANTS if name in outputs and name not in stored)
    if computed:
        with suppress(InputError):
            values.update(zip(computed, OnnxSession(model).run(computed, zeros(inputs, 1)), strict=True))
    constants = {name: tuple(map(int, value.flat)) for name, value in values.items() if _is_numbers(value)}
    return ModelInterface(inputs, outputs, constants, computed, _swapped_lists(graph, inputs))


def zeros(inputs: Mapping[str, TensorInfo], batch: int) -> dict[str, np.ndarray]:
    """The all-zero inputs that Unity runs a model on when it loads it."""
    for name, info in inputs.items():
        if prod(info.shape) > _MAX_DRY_RUN_INPUT:
            raise InputError(f"its input `{name}` is too large to try, at {info}")
    return {name: np.zeros((batch, *info.shape), np.float32) for name, info in inputs.items()}


def _tensor_info(value: onnx.ValueInfoProto) -> TensorInfo:
    tensor = value.type.tensor_type
    # An agent may have a sensor with no values, so 0 is a size on any axis but the batch.
    axes = tuple(
        axis.dim_value if axis.HasField("dim_value") and axis.dim_value >= (0 if index else 1) else None
        for index, axis in enumerate(tensor.shape.dim)
    )
    return TensorInfo(tensor.elem_type, axes)


def _stored_tensors(graph: onnx.GraphProto) -> dict[str, onnx.TensorProto]:
    stored = {tensor.name: tensor for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type == "Constant":
            tensors = [attribute.t for attribute in node.attribute if attribute.name == "value"]
            stored.update(zip(node.output, tensors, strict=False))
        elif node.op_type == "Identity":
            stored.update(zip(node.output, [stored[n] for n in node.input if n in stored], strict=False))
    return stored


def _array(tensor: onnx.TensorProto) -> np.ndarray | None:
    if onnx.external_data_helper.uses_external_data(tensor):
        return None
    try:
        return numpy_helper.to_array(tensor)
    except (KeyError, TypeError, ValueError):
        return None


def _is_numbers(value: object) -> TypeGuard[np.ndarray]:
    if not isinstance(value, np.ndarray) or value.dtype.kind not in "biuf":
        return False
    return value.size > 0 and bool(np.isfinite(value).all())


def _swapped_lists(graph: onnx.GraphProto, inputs: Mapping[str, TensorInfo]) -> frozenset[str]:
    reshaped = {name for node in graph.node if node.op_type == "Reshape" for name in node.input[:1]}
    swaps = [
        node
        for node in graph.node
        if node.op_type == "Transpose" and [list(each.ints) for each in node.attribute] == [[0, 2, 1]]
    ]
    sources = {name for node in swaps if reshaped.intersection(node.output) for name in node.input}
    return frozenset(name for name in sources if name in inputs and name.startswith("obs_"))
