"""Recording one call of a function, and replaying it on new inputs."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from mlrl.networks.tape.kernels import Kernel, Operation, storage

Sampler = Callable[[], np.ndarray]
_on_draw: ContextVar[Callable[[Sampler, Tensor], Tensor] | None] = ContextVar("on_draw", default=None)


def random_like(sampler: Callable[..., Any], like: Tensor) -> Tensor:
    """`sampler(size=like.shape)` as a tensor. A recording samples it again in each replay."""
    return (_on_draw.get() or _draw)(partial(sampler, size=tuple(like.shape)), like)


def _draw(sample: Sampler, like: Tensor) -> Tensor:
    return torch.from_numpy(sample()).to(like)


@contextmanager
def _drawing_with(draw: Callable[[Sampler, Tensor], Tensor]) -> Iterator[None]:
    token = _on_draw.set(draw)
    try:
        yield
    finally:
        _on_draw.reset(token)


class _Draw:
    def __init__(self, sample: Sampler, tensor: Tensor) -> None:
        self._sample, self.tensor = sample, tensor
        self.reads: set[int] = set()
        self.writes = {storage(tensor)}

    def kernels(self) -> list[Kernel]:
        out = self.tensor.numpy()
        return [lambda: np.copyto(out, self._sample())]


class OperationRecorder(TorchDispatchMode):
    """Sees each operation below autograd, including those of the backward pass."""

    def __init__(self, max_bytes: int) -> None:
        super().__init__()
        self.steps: list[Operation | _Draw] = []
        self.nbytes, self._max_bytes = 0, max_bytes
        self.replayable = True
        """False if the call is too large to keep, or has an operation that cannot be repeated."""

    def run(self, function: Callable[[], Sequence[Tensor]]) -> Sequence[Tensor]:
        with _drawing_with(self._record_draw), self:
            return function()

    def kernels(self, outputs: Sequence[Tensor]) -> list[Kernel]:
        """The recorded kernels, without those that compute constants or that no output needs."""
        writers = Counter(address for step in self.steps for address in step.writes)
        constant: set[int] = set()
        for step in self.steps:
            if isinstance(step, Operation) and step.reads <= constant:
                constant |= {address for address in step.writes if writers[address] == 1}
        needed, steps = set(map(storage, outputs)), []
        for step in reversed(self.steps):
            if isinstance(step, _Draw) or (step.writes - constant) & needed:
                needed |= step.reads
                steps.append(step)
        return [kernel for step in reversed(steps) for kernel in step.kernels()]

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Otherwise torch imports its compiler, which takes seconds."""
        return False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if self.replayable:
            operation = Operation(func, args, kwargs or {}, result)
            self.nbytes += operation.new_bytes
            self.replayable = operation.repeatable and self.nbytes <= self._max_bytes
            if operation.writes:
                self.steps.append(operation)
        return result

    def _record_draw(self, sample: Sampler, like: Tensor) -> Tensor:
        tensor = like.new_empty(like.shape)
        np.copyto(tensor.numpy(), sample())
        self.steps.append(_Draw(sample, tensor))
        return tensor


class Recording:
    def __init__(
        self, recorder: OperationRecorder, inputs: Sequence[Tensor], outputs: Sequence[Tensor]
    ) -> None:
        self._inputs = [tensor.numpy() for tensor in inputs]
        self._kernels = recorder.kernels(outputs)
        self._draws = [step.tensor for step in recorder.steps if isinstance(step, _Draw)]
        self.outputs = [output.detach() for output in outputs]
        self.arrays = [output.numpy() for output in self.outputs]
        """Views of `outputs`."""
        self.nbytes, self.replays = recorder.nbytes, 0

    @np.errstate(all="ignore")
    def replay(self, arrays: Sequence[np.ndarray]) -> None:
        for recorded, array in zip(self._inputs, arrays, strict=True):
            recorded[...] = array
        for kernel in self._kernels:
            kernel()
        self.replays += 1

    def with_same_draws(self, function: Callable[[], Sequence[Tensor]]) -> Sequence[Tensor]:
        """Call a function with the random numbers of the last replay, so that the two can be compared."""
        draws = self._draws[::-1]
        with _drawing_with(lambda sample, like: draws.pop().clone() if draws else _draw(sample, like)):
            return function()
