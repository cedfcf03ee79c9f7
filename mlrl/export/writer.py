"""Exports a policy as a version 3 ONNX model for Unity, and verifies it before it is written."""

import copy
import logging
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import TensorProto

from mlrl.core.errors import InputError
from mlrl.core.specs import Sensor
from mlrl.export.body import emit_body
from mlrl.export.check import check_model
from mlrl.export.check.package import valid_version
from mlrl.export.graph import ExportError, Graph
from mlrl.export.heads import emit_continuous, emit_discrete
from mlrl.export.runtime import OnnxActor
from mlrl.networks.compute import Compute
from mlrl.networks.policy import Policy
from mlrl.utils.files import write_bytes

MODEL_VERSION = 3
log = logging.getLogger("mlrl")


def export(policy: Policy, path: Path) -> None:
    write_bytes(path, checked_model(policy).SerializeToString())


def checked_model(policy: Policy) -> onnx.ModelProto:
    """The model as read back from its bytes, after Unity's loader checks and a comparison with torch."""
    policy = copy.deepcopy(policy).to("cpu", torch.float32).eval()
    model = onnx.load_model_from_string(to_onnx(policy).SerializeToString())
    if problems := check_model(model, policy.spec):
        raise ExportError("Unity would not load the exported model:" + "".join(f"\n  {p}" for p in problems))
    assert_onnx_matches(model, policy)
    return model


def dry_run_export(behavior: str, policy: Policy, unity_package: str | None, *, needed: bool) -> None:
    """Export before training, and warn if the game's Unity package may reject the model.

    A policy that cannot be exported is refused if the model is `needed`.
    """
    try:
        model = checked_model(policy)
    except ExportError as error:
        if needed:
            raise InputError(f"Unity needs an ONNX model of {behavior}, but {error}") from None
        log.warning(f"{behavior} trains and is saved in checkpoints, but gets no ONNX model: {error}")
        return
    if valid_version(unity_package):
        for problem in check_model(model, policy.spec, unity_package=unity_package):
            log.warning(f"{behavior}'s model may not work in this game. {problem}")


@torch.no_grad()
def to_onnx(policy: Policy) -> onnx.ModelProto:
    graph, actions, memory_size = Graph(), policy.spec.actions, policy.memory_size
    obs = [graph.input(f"obs_{index}", sensor.shape) for index, sensor in enumerate(policy.spec.sensors)]
    mask = graph.input("action_masks", [actions.choices]) if actions.branches else ""
    memory = graph.input("recurrent_in", [1, memory_size]) if memory_size else ""
    features, memory = emit_body(policy.body, graph, obs, memory)

    graph.constant_output("version_number", [MODEL_VERSION])
    graph.constant_output("memory_size", [memory_size])
    if actions.continuous:
        head = emit_continuous(policy, graph, features)
        graph.output("continuous_actions", head.sampled, [actions.continuous])
        graph.constant_output("continuous_action_output_shape", [actions.continuous])
        graph.output("deterministic_continuous_actions", head.deterministic, [actions.continuous])
    if actions.branches:
        head, shape = emit_discrete(policy, graph, features, mask), [len(actions.branches)]
        graph.output("discrete_actions", head.sampled, shape, TensorProto.INT64)
        graph.constant_output("discrete_action_output_shape", [actions.branches])
        graph.output("deterministic_discrete_actions", head.deterministic, shape, TensorProto.INT64)
    if memory_size:
        graph.output("recurrent_out", memory, [1, memory_size])
    model = graph.model()
    onnx.helper.set_model_props(model, policy.notes())
    return model


_AGENTS = 16
_TOLERANCE = 2e-3
"""Well above float32 rounding error, and well below the effect of a wrong operator or weight."""


@torch.no_grad()
def assert_onnx_matches(model: onnx.ModelProto, policy: Policy) -> None:
    """Raise unless the model's greedy actions and memory match the policy's on random inputs."""
    rng, spec, compute = np.random.default_rng(0), policy.spec, Compute()
    obs = [_observations(sensor, rng) for sensor in spec.sensors]
    mask = rng.random((_AGENTS, spec.actions.choices)) < 0.7
    mask[:, np.cumsum(spec.actions.branches, dtype=int) - 1] = True
    memory = rng.uniform(-1, 1, (_AGENTS, policy.memory_size)).astype(np.float32)

    try:
        played = OnnxActor(model, spec, deterministic=True, seed=0).act(obs, mask, memory)
    except InputError as error:
        raise ExportError(str(error)) from None
    distribution, next_memory = policy(compute.tensors(obs), compute.tensor(mask), compute.tensor(memory))
    gaps = {
        "continuous actions": policy.to_environment(distribution.mean).numpy() - played.actions.continuous,
        "memory": next_memory.numpy() - played.memory,
    }
    for index, branch in enumerate(distribution.branches):
        # Rounding may pick the other of two choices that are equally likely.
        chosen = branch[np.arange(_AGENTS), played.actions.discrete[:, index]]
        gaps[f"choices in branch {index}"] = (branch.amax(dim=1) - chosen).numpy()
    for what, gap in gaps.items():
        if not (abs(gap) <= _TOLERANCE).all():
            raise ExportError(f"the exported model's {what} differ from the policy's by {abs(gap).max():.3g}")


def _observations(sensor: Sensor, rng: np.random.Generator) -> np.ndarray:
    shape = (_AGENTS, *sensor.shape)
    if len(sensor.shape) == 3:
        return rng.random(shape, np.float32)
    values = rng.standard_normal(shape, np.float32)
    if len(sensor.shape) == 2:
        values[rng.random(shape[:2]) < 0.3] = 0  # Padding in an entity list.
    return values
