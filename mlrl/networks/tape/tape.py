"""Decides when a function is recorded, and when a recording may stand in for it."""

import logging
import os
from collections import Counter, OrderedDict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from mlrl.networks.compute import Compute, Random, Values
from mlrl.networks.tape.recording import OperationRecorder, Recording

log = logging.getLogger("mlrl")
M = TypeVar("M", bound=type[nn.Module])
Arguments = Sequence[Mapping[str, Any]]

WARM_UP_CALLS = 8
"""Calls with the same shapes before they are recorded, which costs about as much as that many calls.

If the recording fails or is dropped, the next attempt comes when the calls have doubled.
"""
CHECK_INTERVAL = 1024
"""Replays between comparisons with the function itself. The first replay is always compared."""
_MAX_BYTES = 24 << 20
"""The memory for one tape's recordings. Larger work is bound by arithmetic, and would gain nothing."""
_MAX_RECORDINGS = 64
_STATELESS_MODULES = (
    *(nn.Sequential, nn.ModuleList, nn.Identity, nn.Flatten),
    *(nn.SiLU, nn.ReLU, nn.LeakyReLU, nn.ELU, nn.GELU, nn.Tanh, nn.Sigmoid),
    *(nn.Linear, nn.Embedding, nn.LayerNorm, nn.LSTM, nn.Conv2d, nn.MaxPool2d),
    Random,
)
"""Modules that need no mark, because no hidden state or training mode affects their results."""
_MODULE_INTERNALS = {*vars(nn.Module()), "_recordable"}


def recordable(cls: M) -> M:
    """Mark a module class as following the rules of `Tape`. Subclasses do not inherit the mark."""
    cls._recordable = True  # type: ignore[attr-defined]
    return cls


class Tape:
    """Calls `function` on mappings of arrays, which it receives as dicts of tensors.

    The function may read its arguments and the tensors and attributes of `networks`, and sample with
    `random_like`. It must have no side effects. A recording holds Python values as constants, so assigning
    to an attribute of a `recordable` module discards the recordings. Pass a number that changes often as an
    argument, and never read one from a container that is changed in place.

    The function is called directly on a GPU, with hooks or modules that are not `recordable`, if its control
    flow or shapes depend on its values, and if the environment variable `MLRL_KERNEL_REPLAY` is 0.
    """

    def __init__(
        self, function: Callable[..., Sequence[Tensor]], compute: Compute, networks: Sequence[nn.Module]
    ) -> None:
        self._function, self._compute, self._networks = function, compute, networks
        modules = [module for network in networks for module in network.modules()]
        self._marked = [module for module in modules if type(module) not in _STATELESS_MODULES]
        self._enabled = (
            compute.device == "cpu"
            and os.environ.get("MLRL_KERNEL_REPLAY") != "0"
            and all("_recordable" in vars(type(module)) for module in self._marked)
        )
        self._tensors = [held for each in modules for held in (each._parameters, each._buffers) if held]
        self._hooks = [hooks for each in modules for hooks in (each._forward_hooks, each._forward_pre_hooks)]
        self._clear()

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
        return results.outputs if isinstance(results, Recording) else results

    def arrays(self, *arguments: Mapping[str, Values]) -> list[np.ndarray]:
        """The results as new arrays."""
        results = self._run(arguments)
        views = results.arrays if isinstance(results, Recording) else (x.cpu().numpy() for x in results)
        return [view.copy() for view in views]

    def _clear(self) -> None:
        self._calls: Counter[tuple[Any, ...]] = Counter()
        self._recordings: OrderedDict[tuple[Any, ...], Recording] = OrderedDict()
        """The least recently used comes first."""
        self._constants: list[tuple[dict[str, Any], str, Any]] = []
        """The modules' attributes when they were recorded, as (namespace, name, value)."""

    def _run(self, arguments: Arguments) -> Recording | Sequence[Tensor]:
        special = torch.is_inference_mode_enabled() or torch.is_autocast_enabled("cpu") or any(self._hooks)
        if not self._enabled or special:
            return self._call(arguments)
        for namespace, name, value in self._constants:
            if namespace.get(name) is not value:
                self._clear()
                break
        arrays = [array for each in arguments for array in each.values()]
        addresses = [each.data_ptr() for held in self._tensors for each in held.values() if each is not None]
        key = (*[(array.shape, array.dtype) for array in arrays], *addresses)
        if recording := self._recordings.get(key):
            self._recordings.move_to_end(key)
            recording.replay(arrays)
            return self._check(recording, arguments) if recording.replays % CHECK_INTERVAL == 1 else recording
        calls = self._calls[key] = self._calls[key] + 1
        if calls >= WARM_UP_CALLS and calls.bit_count() == 1:
            return self._record(key, arguments)
        return self._call(arguments)

    def _call(self, arguments: Arguments) -> Sequence[Tensor]:
        return self._function(*map(self._compute.named_tensors, arguments))

    def _record(self, key: tuple[Any, ...], arguments: Arguments) -> Sequence[Tensor]:
        copies = [{name: self._copy(array) for name, array in each.items()} for each in arguments]
        recorder = OperationRecorder(_MAX_BYTES)
        results = recorder.run(partial(self._call, copies))
        if recorder.replayable:
            inputs = [tensor for each in copies for tensor in each.values()]
            self._recordings[key] = Recording(recorder, inputs, results)
            self._constants = [each for module in self._marked for each in _attributes(module)]
            self._drop_least_used()
        return results

    def _drop_least_used(self) -> None:
        """Minibatches grow during a run, so the first shapes must not hold the memory for good."""
        kept = self._recordings
        while len(kept) > _MAX_RECORDINGS or sum(each.nbytes for each in kept.values()) > _MAX_BYTES:
            kept.popitem(last=False)

    def _check(self, recording: Recording, arguments: Arguments) -> Sequence[Tensor]:
        """Return the function's own results, and stop replaying if the recording's differ."""
        results = recording.with_same_draws(partial(self._call, arguments))
        same = partial(np.array_equal, equal_nan=True)
        expected = [result.detach().numpy() for result in results]
        if len(expected) != len(recording.arrays) or not all(map(same, expected, recording.arrays)):
            log.warning("Kernel replay gave other results than PyTorch, so this network now runs without it.")
            self._enabled = False
            self._clear()
        return results

    def _copy(self, array: np.ndarray) -> Tensor:
        tensor = torch.tensor(array).contiguous()
        return tensor.to(self._compute.dtype) if tensor.is_floating_point() else tensor


def _attributes(module: nn.Module) -> list[tuple[dict[str, Any], str, Any]]:
    """Its Python attributes, and its class's numbers, which an assignment to the instance would hide."""
    namespace = vars(module)
    defaults = {name for name, value in vars(type(module)).items() if isinstance(value, int | float)}
    names = (namespace.keys() | defaults) - _MODULE_INTERNALS
    return [(namespace, name, namespace.get(name)) for name in names]
