"""Exports a module by running it once, and translating each torch operation that it performs."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

from mlrl.export.graph import ExportError, Graph
from mlrl.export.operations import AGENTS, OPERATIONS, Value

Emitter = Callable[..., str]
"""Takes a module, the graph, and the module's arguments with names in place of tensors."""


@torch.no_grad()
def trace(
    module: nn.Module, graph: Graph, arguments: Sequence[Any], emitters: dict[nn.Module, Emitter]
) -> Any:
    """Add the nodes of `module(*arguments)`, where arguments and results are names of the graph's values.

    A submodule in `emitters` is not traced, but written by its emitter.
    """
    tracer = _Tracer(graph, emitters)
    examples = tree_map(lambda each: tracer.example(each) if isinstance(each, str) else each, arguments)
    with ExitStack() as hooks:
        for part in module.modules():
            hooks.enter_context(part.register_forward_pre_hook(tracer.enter))
            hooks.enter_context(part.register_forward_hook(tracer.leave))
        with tracer:
            results = module(*examples)
    return tracer.names(results)


class _Tracer(TorchDispatchMode):
    """Sees operations after torch has reduced layers, functions, methods and operators to a common few.

    An operation that does not depend on the module's input is only computed, so it becomes a constant.
    """

    def __init__(self, graph: Graph, emitters: dict[nn.Module, Emitter]) -> None:
        super().__init__()
        self._graph, self._emitters = graph, emitters
        self._values: dict[Tensor, Value] = {}
        self._running: list[nn.Module] = []
        """The modules whose `forward` has begun and not ended, outermost first."""

    def example(self, name: str) -> Tensor:
        tensor = torch.ones(AGENTS, *self._graph.shape(name))
        self._bind([tensor], [name])
        return tensor

    def names(self, nested: Any) -> Any:
        def name(each: Any) -> Any:
            if not isinstance(each, Tensor):
                return each
            return self._values[each] if each in self._values else self._graph.constant(each)

        return tree_map(name, nested)

    def enter(self, module: nn.Module, arguments: Any) -> None:
        self._running.append(module)

    def leave(self, module: nn.Module, arguments: Any, result: Any) -> None:
        if self._inside_emitted() and self._emitters.keys().isdisjoint(self._running[:-1]):
            self._bind([result], [self._emitters[module](module, self._graph, *self.names(arguments))])
        self._running.pop()

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Otherwise torch imports its compiler, which takes seconds."""
        return False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        tensors = [each for each in tree_leaves((args, kwargs)) if isinstance(each, Tensor)]
        if self._inside_emitted() or self._values.keys().isdisjoint(tensors):
            return result
        operation = func.overloadpacket.__name__.removesuffix("_")
        args, kwargs = tree_map(
            lambda each: self._values.get(each, each) if isinstance(each, Tensor) else each,
            (args, kwargs or {}),
        )
        try:
            if operation not in OPERATIONS:
                raise NotImplementedError
            names = OPERATIONS[operation](self._graph, *args, **kwargs)
        except (NotImplementedError, TypeError):  # The second is for an overload with other arguments.
            raise ExportError(_unsupported(self._running[-1], operation)) from None
        self._bind(tree_leaves(result), tree_leaves(names))
        return result

    def _inside_emitted(self) -> bool:
        return not self._emitters.keys().isdisjoint(self._running)

    def _bind(self, tensors: Iterable[Tensor], names: Iterable[str]) -> None:
        """Results without a name, such as a pooling's indices, are by-products for the backward pass."""
        for tensor, name in zip(tensors, names, strict=False):
            self._values[tensor] = Value(name, tuple(tensor.shape))


def _unsupported(module: nn.Module, operation: str) -> str:
    cause = (
        "reads a tensor as a Python number or condition"
        if operation == "_local_scalar_dense"
        else f"uses torch's `{operation}` in a form that mlrl cannot write as ONNX"
    )
    return f"{type(module).__name__} {cause}. Register how to write it with mlrl.export.layers.emit."
