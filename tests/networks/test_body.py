import pytest
import torch

from mlrl.core.errors import InputError
from mlrl.core.specs import Sensor
from mlrl.networks.body import NetworkSettings
from mlrl.networks.compute import seeded_weights
from mlrl.networks.encoders.attention import AttentionPool
from mlrl.networks.settings import MemorySettings

SMALLEST_SIDES = {"simple": 20, "nature_cnn": 36, "resnet": 15, "match3": 5, "fully_connected": 1}
MIXED = (Sensor((3,)), Sensor((4, 2)), Sensor((1, 20, 20)), Sensor((2,), goal=True), Sensor((3, 5)))


@pytest.fixture(autouse=True)
def _seeded():
    with seeded_weights(0):
        yield


def build(*sensors, extra_inputs=0, **settings):
    return NetworkSettings(**{"hidden_units": 18, **settings}).build(sensors, extra_inputs)


@pytest.mark.parametrize(("kind", "side"), SMALLEST_SIDES.items())
def test_each_visual_encoder_takes_the_smallest_image_that_ml_agents_does(kind, side):
    body = build(Sensor((2, side, side + 9)), vis_encode_type=kind)
    features, _ = body([torch.rand(2, 2, side, side + 9)])
    assert features.shape == (2, body.size)
    assert not torch.allclose(*features)


@pytest.mark.parametrize("kind", ["simple", "nature_cnn", "resnet", "match3"])
def test_an_image_one_pixel_too_small_names_the_encoders_that_fit(kind):
    side = SMALLEST_SIDES[kind] - 1
    with pytest.raises(InputError, match=f"vis_encode_type={kind} .* 'eye' is 3x84x{side}") as caught:
        build(Sensor((3, 84, side), "eye"), vis_encode_type=kind)
    advice = str(caught.value).partition("Use")[2]
    assert [each in advice for each in SMALLEST_SIDES] == [each <= side for each in SMALLEST_SIDES.values()]


def test_attention_ignores_order_and_padding_but_not_entities():
    body = build(Sensor((5, 3)), Sensor((2,)))
    lists = torch.zeros(4, 5, 3)
    lists[0, :3] = lists[1, [4, 0, 2]] = lists[2, :3] = lists[3, :3] = torch.randn(3, 3)
    lists[2, 3] = 0.05
    lists[3, 3] = 0.06
    features, _ = body([lists, torch.ones(4, 2)])
    assert [torch.allclose(row, features[0], atol=1e-5) for row in features] == [True, True, True, False]
    torch.testing.assert_close(body([lists[:1], torch.ones(1, 2)])[0], features[:1])


def test_an_empty_set_pools_to_zeros_with_finite_gradients():
    pool = AttentionPool(8)
    pooled = pool(torch.zeros(2, 3, 8), torch.tensor([[False] * 3, [True, False, True]]))
    assert pooled[0].tolist() == [0] * 8
    assert all(each.isfinite().all() for each in torch.autograd.grad(pooled.sum(), list(pool.parameters())))
    assert build(Sensor((3, 2)))([torch.zeros(2, 3, 2)])[0].isfinite().all()


def test_attention_equals_torchs_own():
    pool, members = AttentionPool(8), torch.randn(2, 3, 8)
    present = torch.tensor([[True, True, True], [True, False, True]])
    reference = torch.nn.MultiheadAttention(8, pool.HEADS, bias=False, batch_first=True)
    weights = torch.cat([pool.query.weight, pool.key.weight, pool.value.weight])
    reference.load_state_dict({"in_proj_weight": weights, "out_proj.weight": pool.out.weight})
    normed = pool.norm(members)
    attended = pool.norm(normed + reference(normed, normed, normed, ~present)[0])
    expected = torch.stack([rows[kept].mean(dim=0) for rows, kept in zip(attended, present, strict=True)])
    torch.testing.assert_close(pool(members, present), expected)


@pytest.mark.slow
@pytest.mark.parametrize(("conditioning", "rewired"), [("hyper", True), ("none", False)])
def test_a_goal_turns_the_weights_of_the_last_layer(conditioning, rewired):
    body = build(Sensor((3,)), Sensor((2,), goal=True), num_layers=1, goal_conditioning_type=conditioning)
    slopes = [
        torch.func.jacrev(lambda seen, goal=goal: body([seen[None], goal[None]])[0][0, 0])(torch.zeros(3))
        for goal in torch.eye(2)
    ]
    assert (torch.cosine_similarity(*slopes, dim=0).abs() < 0.999) == rewired


def test_windows_of_memory_equal_single_steps():
    body = build(*MIXED, memory=MemorySettings(memory_size=6))
    obs, first = [torch.rand(2, 4, *sensor.shape) for sensor in MIXED], torch.randn(2, 6)
    memory, steps = first, []
    for time in range(4):
        features, memory = body([sensor[:, time] for sensor in obs], memory)
        steps.append(features)
    whole = body([sensor.flatten(0, 1) for sensor in obs], first)
    torch.testing.assert_close(whole, (torch.stack(steps, dim=1).flatten(0, 1), memory))


@pytest.mark.parametrize("num_layers", [1, 2])
def test_a_gradient_penalty_reaches_every_sensor_and_weight(num_layers):
    body = build(*MIXED, extra_inputs=2, num_layers=num_layers)
    *obs, extra = inputs = [
        torch.rand(3, *shape, requires_grad=True) for shape in [*(s.shape for s in MIXED), (2,)]
    ]
    slopes = torch.autograd.grad(body(obs, extra=extra)[0].sum(), inputs, create_graph=True)
    assert all(slope.any() for slope in slopes)
    sum(slope.square().sum() for slope in slopes).backward()
    assert all(weight.grad.any() for name, weight in body.named_parameters() if "weight" in name)
