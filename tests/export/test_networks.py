from typing import get_args

import numpy as np
import pytest
import torch

from mlrl.core.specs import ActionSpec, BehaviorSpec, Sensor
from mlrl.export.check import check_model
from mlrl.export.runtime import OnnxActor
from mlrl.export.writer import checked_model
from mlrl.networks.body import NetworkSettings
from mlrl.networks.compute import Compute, seeded_weights
from mlrl.networks.layers import Activation
from mlrl.networks.policy import Policy, PolicyActor

VECTOR, IMAGE, ENTITIES = Sensor((5,)), Sensor((3, 36, 45), dtype="uint8"), Sensor((6, 4))
GOAL = Sensor((2,), goal=True)
EVERYTHING = (ENTITIES, GOAL, IMAGE, VECTOR, Sensor((1, 3)), Sensor((1, 20, 20), goal=True))
MEMORY = {"memory": {"memory_size": 12}}
CASES = {
    **{
        kind: ((IMAGE,), {"vis_encode_type": kind})
        for kind in ("simple", "nature_cnn", "resnet", "match3", "fully_connected")
    },
    **{name: ((VECTOR,), {"activation": name, "layer_norm": True}) for name in get_args(Activation)},
    "attention alone": ((ENTITIES,), {}),
    "flat entities": ((ENTITIES, VECTOR), {"entity_encode_type": "flat"}),
    "memory": ((VECTOR,), MEMORY),
    "a goal alone": ((GOAL,), {"num_layers": 1}),
    "a plain goal": ((VECTOR, GOAL), {"goal_conditioning_type": "none"}),
    "everything": (EVERYTHING, {"normalize": True, **MEMORY}),
}


def lively_policy(spec, settings):
    """Biases start at zero, where a model that forgot one would not show it."""
    with seeded_weights(0), torch.no_grad():
        policy = Policy(spec, NetworkSettings(hidden_units=18, **settings))
        for name, weight in policy.named_parameters():
            weight += torch.randn_like(weight) * (0.2 if "bias" in name else weight.square().mean().sqrt())
    return policy


def observations(sensor, rng):
    if sensor.dtype == "uint8":
        return rng.integers(256, size=(5, *sensor.shape), dtype=np.uint8)
    values = rng.standard_normal((5, *sensor.shape), np.float32)
    if len(sensor.shape) == 2:
        values[rng.random(values.shape[:2]) < 0.4] = values[0] = 0
    return values


@pytest.mark.parametrize(("sensors", "settings"), CASES.values(), ids=CASES)
def test_the_model_loads_in_unity_and_plays_as_torch_does(sensors, settings):
    spec, rng = BehaviorSpec(sensors, ActionSpec(4, (3, 2))), np.random.default_rng(0)
    policy = lively_policy(spec, settings)
    policy.body.observe(Compute().tensors([observations(sensor, rng) for sensor in sensors]))
    model = checked_model(policy)
    for package in ("3.0.0-exp.1", "3.0.0", "4.0.0"):
        assert not check_model(model, spec, unity_package=package)
    actors = OnnxActor(model, spec, deterministic=True, seed=0), PolicyActor(policy, Compute(), None)
    memory = np.zeros((5, policy.memory_size), np.float32)
    for _ in range(3):
        obs = [observations(sensor, rng) for sensor in sensors]
        played, meant = (actor.act(obs, np.ones((5, 5), bool), memory) for actor in actors)
        assert (abs(meant.actions.continuous) < 1).any()
        np.testing.assert_allclose(played.actions.continuous, meant.actions.continuous, atol=2e-5)
        np.testing.assert_allclose(played.memory, meant.memory, atol=2e-5)
        np.testing.assert_equal(played.actions.discrete, meant.actions.discrete)
        memory = meant.memory
