"""Checks that an exported model plays as the policy that it was written from."""

import numpy as np
import onnx
import torch

from mlrl.core.errors import MlrlError
from mlrl.core.specs import Sensor
from mlrl.export.runtime import OnnxActor
from mlrl.networks.compute import Compute
from mlrl.networks.policy import Policy

_AGENTS = 16
_TOLERANCE = 2e-3
"""Far above rounding in float32, and far below what a wrong operator or weight does."""


@torch.no_grad()
def require_same_play(model: onnx.ModelProto, policy: Policy) -> None:
    """Compare the likeliest actions and the memory, on random observations, masks and memories."""
    rng, spec, compute = np.random.default_rng(0), policy.spec, Compute()
    obs = [_observations(sensor, rng) for sensor in spec.sensors]
    mask = rng.random((_AGENTS, spec.actions.choices)) < 0.7
    mask[:, np.cumsum(spec.actions.branches, dtype=int) - 1] = True
    memory = rng.uniform(-1, 1, (_AGENTS, policy.memory_size)).astype(np.float32)

    played = OnnxActor(model, spec, deterministic=True, seed=0).act(obs, mask, memory)
    distribution, following = policy(compute.tensors(obs), compute.tensor(mask), compute.tensor(memory))
    gaps = {
        "continuous actions": policy.to_environment(distribution.mean).numpy() - played.actions.continuous,
        "memory": following.numpy() - played.memory,
    }
    for index, branch in enumerate(distribution.branches):
        # Rounding may pick the other of two choices that are equally likely.
        chosen = branch[np.arange(_AGENTS), played.actions.discrete[:, index]]
        gaps[f"choices in branch {index}"] = (branch.amax(dim=1) - chosen).numpy()
    for what, gap in gaps.items():
        if not (abs(gap) <= _TOLERANCE).all():
            raise MlrlError(f"the exported model's {what} differ from the policy's by {abs(gap).max():.3g}")


def _observations(sensor: Sensor, rng: np.random.Generator) -> np.ndarray:
    shape = (_AGENTS, *sensor.shape)
    if len(sensor.shape) == 3:
        return rng.random(shape, np.float32)
    values = rng.standard_normal(shape, np.float32)
    if len(sensor.shape) == 2:
        values[rng.random(shape[:2]) < 0.3] = 0  # Padding in an entity list.
    return values
