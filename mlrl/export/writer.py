"""Writes a policy as a version 3 model for Unity, once it has passed every check."""

import copy
import logging
from pathlib import Path

import onnx
import torch
from onnx import TensorProto

from mlrl.core.errors import MlrlError
from mlrl.export.body import emit_body
from mlrl.export.check import check_model
from mlrl.export.check.package import recognised
from mlrl.export.comparison import require_same_play
from mlrl.export.graph import Graph
from mlrl.export.heads import emit_continuous, emit_discrete
from mlrl.networks.policy import Policy
from mlrl.utils.files import write_bytes

MODEL_VERSION = 3
log = logging.getLogger("mlrl")


def export(policy: Policy, path: Path) -> None:
    write_bytes(path, checked_model(policy).SerializeToString())


def checked_model(policy: Policy) -> onnx.ModelProto:
    """The model as read back from its bytes, after Unity's loader checks and a comparison with torch."""
    policy = copy.deepcopy(policy).to("cpu", torch.float32)
    model = onnx.load_model_from_string(to_onnx(policy).SerializeToString())
    if problems := check_model(model, policy.spec):
        raise MlrlError("Unity would not load the exported model:" + "".join(f"\n  {p}" for p in problems))
    require_same_play(model, policy)
    return model


def rehearse(behavior: str, policy: Policy, unity_package: str | None) -> None:
    """Export before training, so that a fault costs seconds, and warn if the game's engine will object."""
    model = checked_model(policy)
    if recognised(unity_package):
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
