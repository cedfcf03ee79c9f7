"""Runs a model on zeros to find the problems that Unity would show only in Play mode."""

from collections.abc import Iterator
from math import prod

import numpy as np
import onnx

from mlrl.core.errors import InputError
from mlrl.export.check.interface import ModelInterface, zeros
from mlrl.export.check.problem import Problem, error, warning
from mlrl.export.loading import OnnxSession

_AGENTS = 3


def dry_run_problems(
    model: onnx.ModelProto, interface: ModelInterface, deterministic: bool
) -> Iterator[Problem]:
    for name, size in (("action_masks", sum(interface.branches)), ("recurrent_in", interface.memory_size)):
        info = interface.inputs.get(name)
        if info is not None and prod(info.shape) != size:
            yield warning(
                "T1",
                f"The model's `{name}` takes {info} values, but its constants say {size}. Make them agree.",
            )
            return
    try:
        session = OnnxSession(model)
    except InputError as fault:
        yield warning("T2", f"The graph looks broken, so export it again: {fault}")
        return
    try:
        session.run(None, zeros(interface.inputs, 1))
    except InputError as fault:
        yield error("T2", f"Unity first runs a model on zeros, in the mask too. Make that work: {fault}")
        return
    # Barracuda used its own tensor layout, so onnxruntime cannot check the shapes of version 2.
    if interface.version != 3:
        return

    widths = {
        interface.action_output("continuous", deterministic): interface.continuous,
        interface.action_output("discrete", deterministic): len(interface.branches),
        "recurrent_out": interface.memory_size,
    }
    widths = {name: width for name, width in widths.items() if width}
    try:
        results = session.run(list(widths), zeros(interface.inputs, _AGENTS))
    except InputError as fault:
        yield warning("T3", f"The model serves one agent but not {_AGENTS}. Give it a dynamic batch: {fault}")
        return
    for (name, width), result in zip(widths.items(), results, strict=False):
        if np.size(result) != _AGENTS * width:
            yield warning(
                "T4",
                f"Unity reads {width} values an agent from `{name}`, but for {_AGENTS} agents its shape is "
                f"{list(np.shape(result))}. Give one value for each action, branch or memory cell.",
            )
