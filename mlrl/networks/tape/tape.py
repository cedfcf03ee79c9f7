"""The fast path for small networks: record the kernels that a function runs, then run only those.

A small network spends its time on calls, not on arithmetic: modules, autograd, views and allocations. A
recording has none of them, since every value stays at one address. The kernels are those of the plain
function, so the results are too.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import TorchDispatchMode

from mlrl.networks.compute import Compute, Values
from mlrl.networks.tape.kernels import Kernel, Operation, storage

_WARM_UP = 8
"""Calls with the same shapes before they are recorded, which costs about as much as that many."""
_MOST_BYTES = 24 << 20
"""What a tape's recordings may hold. Work that is larger is bound by arithmetic, and gains nothing."""
_MOST_RECORDINGS = 64
_KNOWN = (
    *(nn.Sequential, nn.ModuleList, nn.Identity, nn.Flatten, nn.SiLU, nn.LeakyReLU),
    *(nn.Linear, nn.Embedding, nn.LayerNorm, nn.LSTM, nn.Conv2d, nn.MaxPool2d),
)
"""Those of torch's modules that mlrl's are made of. None has a state or a mode of its own."""
_recorder: ContextVar["_Recorder | None"] = ContextVar("recorder", default=None)


class Tape:
    """Calls `function` on mappings of arrays, which it receives as dicts of tensors.

    The function may read its arguments and the tensors of `networks`, and get random numbers from `drawn`.
    Anything else that it reads, such as a Python number, must not change. It must change nothing itself, and
    take no list or array out of a tensor. It runs plainly on a GPU, with hooks or modules that are not known
    here, and if its course or its shapes depend on its values.
    """

    def __init__(
        self, function: Callable[..., Sequence[Tensor]], compute: Compute, networks: Sequence[nn.Module]
    ) -> None:
        self._function, self._compute, self._networks = function, compute, networks
        modules = [module for network in networks for module in network.modules()]
        self._enabled = compute.device == "cpu" and all(map(_is_known, modules))
        self._tensors = [held for each in modules for held in (each._parameters, each._buffers) if held]
        self._hooks = [hooks for each in modules for hooks in (each._forward_hooks, each._forward_pre_hooks)]
        self._seen: Counter[tuple[Any, ...]] = Counter()
        self._recordings: dict[tuple[Any, ...], _Recording] = {}
        self._room = _MOST_BYTES

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy starts with no recordings, which point into the original's memory."""
        return Tape, (self._function, self._compute, self._networks)

    @property
    def recorded(self) -> int:
        """How many sets of shapes have a recording."""
        return len(self._recordings)

    def __call__(self, *arguments: Mapping[str, Values]) -> Sequence[Tensor]:
        """The results are valid until the next call."""
        results = self._run(arguments)
        return results.outputs if isinstance(results, _Recording) else results

    def arrays(self, *arguments: Mapping[str, Values]) -> list[np.ndarray]:
        """The results as arrays that are the caller's to keep."""
        results = self._run(arguments)
        views = results.views if isinstance(results, _Recording) else (x.cpu().numpy() for x in results)
        return [view.copy() for view in views]

    def _run(self, arguments: Sequence[Mapping[str, Any]]) -> "_Recording | Sequence[Tensor]":
        special = torch.is_inference_mode_enabled() or torch.is_autocast_enabled("cpu") or any(self._hooks)
        if self._enabled and not special:
            arrays = [array for each in arguments for array in each.values()]
            places = [each.data_ptr() for held in self._tensors for each in held.values() if each is not None]
            key = (*[(array.shape, array.dtype) for array in arrays], *places)
            if recording := self._recordings.get(key):
                return recording.played(arrays)
            if len(self._recordings) < _MOST_RECORDINGS:
                self._seen[key] += 1
                if self._seen[key] == _WARM_UP:
                    return self._record(key, arguments)
        return self._function(*map(self._compute.named_tensors, arguments))

    def _record(self, key: tuple[Any, ...], arguments: Sequence[Mapping[str, Any]]) -> Sequence[Tensor]:
        given = [{name: _slot(array, self._compute) for name, array in each.items()} for each in arguments]
        recorder = _Recorder(self._room)
        token = _recorder.set(recorder)
        try:
            with recorder:
                results = self._function(*map(self._compute.named_tensors, given))
        finally:
            _recorder.reset(token)
        if recorder.room >= 0:
            slots = [slot for each in given for slot in each.values()]
            self._recordings[key] = _Recording(slots, recorder.kernels(results), results)
            self._room = recorder.room
        return results


def drawn(sampler: Callable[..., Any], like: Tensor) -> Tensor:
    """`sampler(size=like.shape)` as a tensor, which a recording draws again each time."""
    draw = partial(sampler, size=tuple(like.shape))
    recorder = _recorder.get()
    if recorder is None:
        return torch.from_numpy(draw()).to(like)
    tensor = like.new_empty(like.shape)
    np.copyto(tensor.numpy(), draw())
    recorder.steps.append(_Draw(draw, tensor))
    return tensor


class _Recording:
    def __init__(self, slots: Sequence[Tensor], kernels: Sequence[Kernel], outputs: Sequence[Tensor]) -> None:
        self._slots = [slot.numpy() for slot in slots]
        self._kernels = kernels
        self.outputs = [output.detach() for output in outputs]
        self.views = [output.numpy() for output in self.outputs]

    @np.errstate(all="ignore")
    def played(self, arrays: Sequence[np.ndarray]) -> Self:
        for slot, array in zip(self._slots, arrays, strict=True):
            slot[...] = array
        for kernel in self._kernels:
            kernel()
        return self


class _Draw:
    def __init__(self, draw: Callable[[], np.ndarray], tensor: Tensor) -> None:
        self._draw, self._slot = draw, tensor.numpy()
        self.reads: set[int] = set()
        self.writes = {storage(tensor)}

    def kernels(self) -> list[Kernel]:
        return [lambda: np.copyto(self._slot, self._draw())]


class _Recorder(TorchDispatchMode):
    """Sees each operation beneath autograd, those of the backward pass too."""

    def __init__(self, room: int) -> None:
        super().__init__()
        self.steps: list[Operation | _Draw] = []
        self.room = room
        """Bytes left. Below zero, there will be no recording."""

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Otherwise torch imports its compiler, which takes seconds."""
        return False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if self.room >= 0:
            operation = Operation(func, args, kwargs or {}, result)
            self.room = self.room - operation.new_bytes if operation.repeatable else -1
            if operation.writes:
                self.steps.append(operation)
        return result

    def kernels(self, outputs: Sequence[Tensor]) -> list[Kernel]:
        """Leaves out what is the same each time, like a mean's gradient, and what no output needs."""
        writers = Counter(place for step in self.steps for place in step.writes)
        constant: set[int] = set()
        for step in self.steps:
            if isinstance(step, Operation) and step.reads <= constant:
                constant |= {place for place in step.writes if writers[place] == 1}
        needed, steps = set(map(storage, outputs)), []
        for step in reversed(self.steps):
            if isinstance(step, _Draw) or (step.writes - constant) & needed:
                needed |= step.reads
                steps.append(step)
        return [kernel for step in reversed(steps) for kernel in step.kernels()]


def _slot(array: np.ndarray, compute: Compute) -> Tensor:
    tensor = torch.tensor(array).contiguous()
    return tensor.to(compute.dtype) if tensor.is_floating_point() else tensor


def _is_known(module: nn.Module) -> bool:
    return type(module) in _KNOWN or type(module).__module__.startswith("mlrl.")
