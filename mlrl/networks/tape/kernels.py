"""One recorded torch operation, and the cheapest calls that repeat it into the same memory."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tag, Tensor

Kernel = Callable[[], object]

_UNREPEATABLE = {Tag.data_dependent_output, Tag.dynamic_output_shape, Tag.nondeterministic_seeded}
_FROM_OUTSIDE = "lift_fresh"
"""What torch calls on a tensor that is made from an array or a list."""
_SHAPE_ONLY = {"ones_like", "zeros_like", "new_zeros"}
_UNFILLED = {"empty", "empty_like", "new_empty"}
_MAX_NUMPY_SIZE = 8192
"""The number of elements above which torch's faster loops outweigh its slower calls."""
_UFUNCS: dict[str, np.ufunc] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "neg": np.negative,
    "abs": np.absolute,
    "minimum": np.minimum,
    "maximum": np.maximum,
    "eq": np.equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
    "logical_and": np.logical_and,
}


def storage(tensor: Tensor) -> int:
    """The address that a tensor shares with all its views."""
    return tensor.untyped_storage().data_ptr()


class Operation:
    def __init__(self, func: Any, args: Any, kwargs: dict[str, Any], result: Any) -> None:
        self._func, self._name = func, func.overloadpacket.__name__
        self._args, self._result = _detached(args), _detached(result)
        self._kwargs = {name: _detached(value) for name, value in kwargs.items()}
        self._grad_mode = torch.is_grad_enabled()
        """An LSTM's kernel also returns a workspace when this is on."""
        self._in_place = func._schema.is_mutable and Tag.inplace_view not in func.tags
        given = set(map(storage, _tensors([self._args, list(self._kwargs.values())])))
        made = [each for each in _tensors(self._result) if storage(each) not in given]
        written = _tensors(self._args[0]) if self._in_place else [] if self._name in _UNFILLED else made
        unusual = self._name == _FROM_OUTSIDE or (self._in_place and not self._name.endswith("_"))
        self.repeatable = not unusual and _UNREPEATABLE.isdisjoint(func.tags)
        self.new_bytes = sum(each.nbytes for each in made)
        self.reads = set() if self._name in _SHAPE_ONLY else given
        self.writes = set(map(storage, written))
        """Empty for a view, which needs no replay."""

    def kernels(self) -> list[Kernel]:
        single, call = isinstance(self._result, Tensor), partial(self._func, *self._args, **self._kwargs)
        if single and (kernels := self._numpy_kernels()):
            return kernels
        if self._in_place:
            return [call]
        return [(single and self._with_out(call())) or self._run_and_copy]

    def _numpy_kernels(self) -> list[Kernel] | None:
        name, args, result = self._name, self._args, self._result
        if result.numel() > _MAX_NUMPY_SIZE or (self._kwargs and name != "_to_copy"):
            return None
        out = result.numpy()
        if name != "mean":
            return _in_numpy(name.removesuffix("_"), _arrays(args), out)
        count, axes = np.array(args[0].numel() // out.size, out.dtype), args[1:] or [[]]
        return [partial(torch.sum, args[0], *axes, out=result), partial(np.divide, out, count, out)]

    def _run_and_copy(self) -> None:
        with torch.set_grad_enabled(self._grad_mode):
            results = self._func(*self._args, **self._kwargs)
        for kept, result in zip(_tensors(self._result), _tensors(results), strict=True):
            kept.copy_(result)

    def _with_out(self, expected: Tensor) -> Kernel | None:
        """The operation's `out=` form. Which overload has one varies between versions, so each is tried."""
        packet = self._func.overloadpacket
        candidates: list[Any] = [(getattr(torch, self._name, None), "out")]
        for overload in (getattr(packet, name) for name in packet.overloads()):
            outs = [each.name for each in overload._schema.arguments if each.is_out]
            candidates += [(overload._op, out) for out in outs if len(outs) == 1]
        for function, out in candidates:
            with suppress(TypeError, RuntimeError):
                call, trial = partial(function, *self._args, **self._kwargs), torch.empty_like(expected)
                call(**{out: trial})
                if trial.equal(expected):
                    return partial(call, **{out: self._result})
        return None


def _in_numpy(name: str, args: list[Any], out: np.ndarray) -> list[Kernel] | None:
    """NumPy's calls cost a third of torch's. Only what it computes to the same bit is handed to it."""
    match name, args:
        case ("clone" | "_to_copy", [source]) | ("copy", [_, source]) | ("pow", [source, int(1) | float(1)]):
            return [partial(np.copyto, out, source, "unsafe")]
        case "masked_fill", [source, mask, value]:
            return [partial(np.copyto, out, source), partial(np.copyto, out, value, "unsafe", mask)]
        case "where", [mask, chosen, other]:
            return [partial(np.copyto, out, other), partial(np.copyto, out, chosen, "unsafe", mask)]
        case "cat", [parts, axis]:
            return [partial(np.concatenate, [part for part in parts if part.size], axis, out)]
        case "stack", [parts, axis]:
            return [partial(np.concatenate, [np.expand_dims(part, axis) for part in parts], axis, out)]
        case "select_backward", [source, _, axis, index]:
            return [partial(out.fill, 0), partial(np.copyto, np.moveaxis(out, axis, 0)[index, ...], source)]
        case "argmax", [source, axis]:
            return [partial(source.argmax, axis, out)]
        case "pow", [source, int(2) | float(2)]:
            return _in_numpy("mul", [source, source], out)
        case "rsub", [first, second]:
            return _in_numpy("sub", [second, first], out)
        case "clamp", [source, low, high] if low is not None and high is not None:
            steps = _in_numpy("maximum", [source, low], out), _in_numpy("minimum", [out, high], out)
            return steps[0] + steps[1] if steps[0] and steps[1] else None
    ufunc, kinds = _UFUNCS.get(name), {each.dtype for each in args if isinstance(each, np.ndarray)}
    if not ufunc or len(args) != ufunc.nin or len(kinds) != 1:
        return None
    (kind,) = kinds
    if kind.kind != "f" and ufunc is not np.logical_and:
        return None
    return [partial(ufunc, *(np.asarray(each, kind) for each in args), out=out)]


def _detached(value: Any) -> Any:
    """Views that keep their current shape and strides, and no place in autograd's graph."""
    if isinstance(value, list | tuple):
        return [_detached(each) for each in value]
    return value.detach() if isinstance(value, Tensor) else value


def _arrays(value: Any) -> Any:
    if isinstance(value, list):
        return [_arrays(each) for each in value]
    return value.numpy() if isinstance(value, Tensor) else value


def _tensors(value: Any) -> Iterator[Tensor]:
    if isinstance(value, list | tuple):
        for each in value:
            yield from _tensors(each)
    elif isinstance(value, Tensor) and value.numel():
        yield value
