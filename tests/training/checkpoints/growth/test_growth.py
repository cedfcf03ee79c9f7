"""Starting from a policy that was trained with fewer observations or actions."""

from pathlib import Path

import numpy as np
import pytest
import torch

from mlrl.core.settings import as_data
from mlrl.core.specs import ActionSpec, BehaviorSpec, Sensor
from mlrl.export.writer import checked_model
from mlrl.networks.heads.added_choices import AddedChoices
from mlrl.networks.layers import Normalizer
from mlrl.training.behavior import BehaviorTrainer
from mlrl.training.checkpoints import io
from mlrl.training.checkpoints.growth.sensors import match_sensors
from mlrl.training.checkpoints.warm_start import WarmStart, network_of, open_weights
from mlrl.training.checkpoints.weights import weights_of
from mlrl.training.settings import training_settings

ROWS = 50
HYBRID, DISCRETE = ActionSpec(2, (3, 2)), ActionSpec(0, (3, 2))
RAYS, IMAGE = Sensor((6,), "RayPerceptionSensor"), Sensor((1, 20, 20), "Camera")


def vector(size, frames=1):
    stacking = f"StackingSensor_size{frames}_" if frames > 1 else ""
    return Sensor((frames * size,), f"{stacking}VectorSensor_size{size}")


def behavior(sensors, actions, trainer="ppo", start=None, **network):
    own = {"name": trainer, "init_path": start, **({"buffer_size": 2048} if trainer != "reinforce" else {})}
    settings = training_settings(
        {"trainer": own, "network": {"hidden_units": 8, "normalize": True, **network}}
    )
    result = BehaviorTrainer("A", BehaviorSpec(tuple(sensors), actions), settings, 1)
    WarmStart(settings, restored=False).apply(result)
    return result, settings


def save(trainer, settings, path="old.pt"):
    state = {"spec": trainer.spec.as_data(), "learners": {"algorithm": trainer.algorithm.state_dict()}}
    io.save(Path(path), {"config": as_data(settings), "trainees": {"A": state}})


def trained(sensors, actions, trainer="ppo", **network):
    """An algorithm with weights and statistics far from their starting values, saved as old.pt."""
    old, settings = behavior(sensors, actions, trainer, **network)
    torch.manual_seed(0)
    for key, value in weights_of(old.algorithm).items():
        if key.endswith(".count"):
            value.fill_(1_000_000)
        elif value.is_floating_point():
            value.copy_(torch.rand_like(value) + 0.5 if "variance" in key else 0.4 * torch.randn_like(value))
    save(old, settings)
    return old.algorithm


def grown(sensors, actions, trainer="ppo", **network):
    return behavior(sensors, actions, trainer, "old.pt", **network)[0].algorithm


def observations(sensors):
    return [torch.randn(ROWS, *sensor.shape) for sensor in sensors]


@torch.no_grad()
def act(algorithm, obs):
    policy = algorithm.policy
    mask = torch.ones(ROWS, policy.spec.actions.choices, dtype=torch.bool)
    return policy(obs, mask, torch.zeros(ROWS, policy.memory_size))[0]


def first_of_each(values, frames, size):
    return values.unflatten(1, (frames, -1))[:, :, :size].flatten(1)


GOAL, LIST = Sensor((2,), "Goal", goal=True), Sensor((3, 4), "Buffer")
SENSORS = {
    "longer": ([vector(4)], [vector(7)], lambda obs: [obs[0][:, :4]]),
    "not the last": ([RAYS, vector(4)], [Sensor((9,), RAYS.name), vector(4)], lambda o: [o[0][:, :6], o[1]]),
    "stacked": ([vector(4, 3)], [vector(6, 3)], lambda obs: [first_of_each(obs[0], 3, 4)]),
    "a deeper stack": ([vector(4, 2)], [vector(4, 3)], lambda obs: [obs[0][:, 4:]]),
    "stacking changes the order": (
        [Sensor((6,), "Touch"), vector(4)],
        [vector(4, 2), Sensor((6,), "Touch")],
        lambda obs: [obs[1], obs[0][:, 4:]],
    ),
    "a new sensor of the same size": ([vector(6)], [RAYS, vector(6)], lambda obs: obs[1:]),
    "a new image and list": ([vector(4)], [LIST, IMAGE, vector(5)], lambda obs: [obs[2][:, :4]]),
    "an image moves": ([IMAGE, vector(4)], [Sensor((2,), "A"), IMAGE, vector(4)], lambda obs: obs[1:]),
    "entities and a goal": (
        [LIST, GOAL, vector(4)],
        [Sensor((3, 6), "Buffer"), Sensor((3,), "Goal", goal=True), RAYS, vector(5)],
        lambda obs: [obs[0][:, :, :4], obs[1][:, :2], obs[3][:, :4]],
    ),
    "Gymnasium's stack": (
        [Sensor((8,), frames=2)],
        [Sensor((10,), frames=2)],
        lambda obs: [first_of_each(obs[0], 2, 4)],
    ),
}


@pytest.mark.parametrize("network", [{}, {"layer_norm": True, "scale_free": True}], ids=["plain", "recipe"])
@pytest.mark.parametrize(("before", "now", "known"), SENSORS.values(), ids=SENSORS)
def test_new_observations_change_neither_actions_nor_values(caplog, before, now, known, network):
    old, new = trained(before, HYBRID, **network), grown(now, HYBRID, **network)
    obs, memory = observations(now), torch.zeros(ROWS, 0)
    torch.testing.assert_close(act(new, obs).mean, act(old, known(obs)).mean)
    torch.testing.assert_close(act(new, obs).branches, act(old, known(obs)).branches)
    torch.testing.assert_close(new.critic(obs, memory, None), old.critic(known(obs), memory, None))
    assert [record.levelname for record in caplog.records] == ["INFO", "INFO"]
    new.policy.body.observe(obs)
    checked_model(new.policy)


@pytest.mark.parametrize(
    ("trainer", "before", "now"),
    [
        *((name, HYBRID, ActionSpec(3, (4, 2, 3))) for name in ("ppo", "poca", "sac")),
        *((name, DISCRETE, ActionSpec(0, (5, 2, 3))) for name in ("dqn", "dqn_simple", "c51")),
        ("ppo", DISCRETE, ActionSpec(1, (3, 2))),
        ("sac", ActionSpec(2), ActionSpec(2, (3,))),
        ("reinforce", ActionSpec(0, (2,)), ActionSpec(0, (3,))),
    ],
    ids=str,
)
def test_new_actions_start_neutral_and_new_choices_unlikely(caplog, trainer, before, now):
    old, new = trained([vector(4)], before, trainer), grown([RAYS, vector(5)], now, trainer)
    obs = observations([RAYS, vector(5)])
    was, acts = act(old, [obs[1][:, :4]]), act(new, obs)
    for action, old_action, size in zip(
        acts.mode(), was.mode(), (now.continuous, len(now.branches)), strict=True
    ):
        torch.testing.assert_close(
            action, torch.nn.functional.pad(old_action, (0, size - old_action.shape[1]))
        )
    if trainer in ("ppo", "poca", "sac", "reinforce"):
        for branch, kept in zip(acts.branches, (*before.branches, 1), strict=False):
            added = branch[:, kept:].exp().sum(dim=1)
            assert kept == branch.shape[1] or ((added > 0.005) & (added <= AddedChoices.PROBABILITY)).all()
    checked_model(new.policy)
    assert "do not fit" not in caplog.text


def test_a_confident_policy_tries_a_new_choice_and_prefers_any_old_one_that_is_allowed():
    trained([vector(4)], ActionSpec(0, (2,)))
    policy = grown([vector(4)], ActionSpec(0, (3,))).policy
    with torch.no_grad():
        policy.logits.weight[:2], policy.logits.bias[:2] = 0, torch.tensor([20.0, -20.0])
        masks = torch.tensor([[True, True, True], [False, True, True], [False, False, True]])
        (log_probs,) = policy([torch.zeros(3, 4)], masks, torch.zeros(3, 0))[0].branches
    np.testing.assert_allclose(log_probs[:, 2].exp(), [0.02 / 1.02, 0.02 / 1.02, 1], rtol=1e-4)


def test_the_critics_of_sac_and_poca_keep_their_estimates():
    obs, actions, memory = observations([RAYS, vector(5)]), torch.randn(ROWS, 3), torch.zeros(ROWS, 0)
    known, more = [obs[1][:, :4]], ActionSpec(3, (4, 2))

    old, new = trained([vector(4)], HYBRID, "sac"), grown([RAYS, vector(5)], more, "sac")
    for name in ("critics", "targets"):
        before, now = getattr(old, name), getattr(new, name)
        values = now(now.body(obs, memory)[0], actions)[..., [0, 1, 2, 4, 5]]
        torch.testing.assert_close(values, before(before.body(known, memory)[0], actions[:, :2]))

    before, now = trained([vector(4)], HYBRID, "poca").critic, grown([RAYS, vector(5)], more, "poca").critic
    actions, teammates = torch.randn(ROWS, 9), np.array([[1, 2], [0, 2]])
    estimates = before(before.body(known)[0], actions[:, [0, 1, 3, 4, 5, 7, 8]], teammates)
    torch.testing.assert_close(now(now.body(obs)[0], actions, teammates), estimates)


@pytest.mark.parametrize("kind", [Normalizer, *Normalizer.__subclasses__()])
def test_a_normalizer_learns_an_input_with_a_count_of_its_own_at_once(kind):
    normalizer = kind(2)
    state = {"mean": [5.0, 0.0], "variance": [4.0, 1.0], "count": [1_000_000, 1]}
    normalizer.load_state_dict({key: torch.tensor(value) for key, value in state.items()})
    normalizer.update(torch.tensor([[3.0, 990.0], [7.0, 1010.0]]).repeat(50, 1))
    np.testing.assert_allclose(normalizer.mean, [5, 1000], rtol=1e-5)
    np.testing.assert_allclose(normalizer.variance, [4, 100], rtol=0.02)


def test_a_grown_policy_resumes_and_grows_again():
    trained([vector(4)], HYBRID)
    more, obs = ActionSpec(2, (4, 2)), observations([vector(6)])
    second, settings = behavior([vector(5)], more, start="old.pt")
    second.algorithm.policy.body.observe(observations([vector(5)]))
    expected = act(second.algorithm, [obs[0][:, :5]]).branches
    resumed = behavior([vector(5)], more)[0]
    resumed.load_state_dict(second.state_dict())
    torch.testing.assert_close(act(resumed.algorithm, [obs[0][:, :5]]).branches, expected)

    save(second, settings)
    torch.testing.assert_close(act(grown([vector(6)], more), obs).branches, expected)
    third = grown([vector(6)], ActionSpec(2, (5, 2))).policy
    assert third.body.encoders[0].count.tolist() == [1_000_050] * 4 + [51, 1]
    assert third.added.spans == [(0, 3, 4), (0, 4, 5)]


def test_a_shorter_vector_starts_its_first_layer_and_normalizer_afresh(caplog):
    trained([vector(4)], HYBRID)
    assert grown([vector(3)], HYBRID).policy.body.encoders[0].count == 1
    assert "policy.body.layers.0.weight was [8, 4], and is now [8, 3]" in caplog.text


@pytest.mark.parametrize(
    ("old", "new", "places"),
    [
        ([(4,)], [RAYS, vector(5)], [1]),
        ([(6,)], [RAYS, vector(7)], [0]),
        ([(4,), (6,)], [Sensor((5,)), Sensor((2,)), Sensor((6,))], [0, 2]),
        ([(8,), (2,)], [vector(8)], None),
    ],
)
def test_unnamed_sensors_are_matched_by_order_and_size(old, new, places):
    assert match_sensors([Sensor(shape) for shape in old], new) == places


@pytest.mark.parametrize(
    ("network", "advice"),
    [
        ({"activation": "relu"}, "network.activation=swish"),
        ({"normalize": False}, "network.normalize=true"),
        ({"layer_norm": True, "hidden_units": 6}, "network.hidden_units=8 network.layer_norm=false"),
    ],
)
def test_another_network_is_answered_with_the_settings_that_keep_the_policy(caplog, network, advice):
    trained([vector(4)], HYBRID)
    grown([vector(5)], HYBRID, vis_encode_type="resnet", **network)
    assert caplog.messages[-1].endswith(f"To keep all its policy, set {advice}")


def test_an_automatic_width_is_the_saved_game_s():
    trained([vector(4)], HYBRID, hidden_units="auto")
    assert network_of(open_weights("old.pt", Path()), "A")["hidden_units"] == 64


def test_a_first_goal_is_kept_as_an_ordinary_input_on_advice(caplog):
    old, obs = trained([vector(4)], HYBRID), observations([GOAL, vector(4)])
    grown([GOAL, vector(4)], HYBRID)
    assert caplog.messages[-1].endswith("set network.goal_conditioning_type=none")
    new = grown([GOAL, vector(4)], HYBRID, goal_conditioning_type="none")
    torch.testing.assert_close(act(new, obs).mean, act(old, obs[1:]).mean)
