"""Runs a model that passed every other check, to find what Unity would show only in Play mode."""

from collections.abc import Iterator
from math import prod

import numpy as np
import onnx

from mlrl.core.errors import InputError
from mlrl.export.check.interface import Interface, zeros
from mlrl.export.check.problem import Problem, error, warning
from mlrl.export.loading import OnnxSession

_CROWD = 3


def trial_problems(model: onnx.ModelProto, interface: Interface, deterministic: bool) -> Iterator[Problem]:
    for name, size in (("action_masks", sum(interface.branches)), ("recurrent_in", interface.memory_size)):
        port = interface.inputs.get(name)
        if port is not None and prod(port.shape) != size:
            yield warning(
                "T1",
                f"The model's `{name}` takes {port} values, but its constants say {size}. Make them agree.",
            )
            return
    try:
        running = OnnxSession(model)
    except InputError as fault:
        yield warning("T2", f"The graph looks broken, so export it again: {fault}")
        return
    try:
        running.run(None, zeros(interface.inputs, 1))
    except InputError as fault:
        yield error("T2", f"Unity first runs a model on zeros, in the mask too. Make that work: {fault}")
        return
    # Version 2 is left out: Barracuda laid tensors out its own way, so onnxruntime is no judge of them.
    if interface.version != 3:
        return

    widths = {
        interface.action_output("continuous", deterministic): interface.continuous,
        interface.action_output("discrete", deterministic): len(interface.branches),
        "recurrent_out": interface.memory_size,
    }
    widths = {name: width for name, width in widths.items() if width}
    try:
        results = running.run(list(widths), zeros(interface.inputs, _CROWD))
    except InputError as fault:
        yield warning("T3", f"The model serves one agent but not {_CROWD}. Give it a dynamic batch: {fault}")
        return
    for (name, width), result in zip(widths.items(), results, strict=False):
        if np.size(result) != _CROWD * width:
            yield warning(
                "T4",
                f"Unity reads {width} values an agent from `{name}`, but for {_CROWD} agents its shape is "
                f"{list(np.shape(result))}. Give one value for each action, branch or memory cell.",
            )
