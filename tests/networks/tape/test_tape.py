import copy
from typing import get_args

import numpy as np
import pytest
import torch
from torch import nn

from mlrl.networks.compute import Compute
from mlrl.networks.distributions import gaussian_noise
from mlrl.networks.layers import Activation, dense
from mlrl.networks.tape import Tape, recordable
from mlrl.networks.tape.tape import CHECK_INTERVAL, WARM_UP_CALLS

CALLS = 20


def inputs(rows=5):
    rng = np.random.default_rng(0)
    return [{"x": rng.normal(size=(rows, 3))} for _ in range(CALLS)]


def agrees(function, networks, given):
    """Checks each call against the plain function, and returns how many shapes were recorded."""
    tape = Tape(function, Compute(), networks)
    for arrays in given:
        expected = function(Compute().named_tensors(arrays))
        np.testing.assert_equal(tape.arrays(arrays), [each.numpy() for each in expected])
    return tape.recorded


@pytest.fixture
def layer():
    return nn.Linear(3, 2).requires_grad_(False)


def test_each_shape_that_recurs_gets_a_recording(layer):
    given = inputs(5) + inputs(1) + inputs(7)[:2]
    assert agrees(lambda x: [layer(x["x"]).clamp(-0.5, 0.5)], [layer], given) == 2


class Doubling:
    """Counts the calls that no recording stands in for."""

    calls = 0

    def __call__(self, x):
        self.calls += 1
        return [2 * x["x"]]


def test_a_new_shape_takes_the_memory_of_the_least_recently_used():
    function = Doubling()
    tape = Tape(function, Compute(), [])
    first, second, third = ({"x": np.ones(10_000_000 // 4 + extra, np.float32)} for extra in range(3))
    for arrays in [first] * CALLS + [second] * CALLS + [first] + [third] * CALLS:
        tape(arrays)
    before = function.calls
    tape(first), tape(third)
    assert (tape.recorded, function.calls) == (2, before)
    for _ in range(CALLS):
        tape(second)
    assert function.calls == before + WARM_UP_CALLS + 1


def test_more_shapes_than_can_be_kept_are_not_recorded_over_and_over(monkeypatch):
    record, shapes = Tape._record, []
    monkeypatch.setattr(Tape, "_record", lambda *given: shapes.append(given[1]) or record(*given))
    tape = Tape(Doubling(), Compute(), [])
    for rows in np.random.default_rng(0).integers(1, 201, 200 * 100):
        tape({"x": np.ones(rows)})
    assert tape.recorded == 64
    assert max(map(shapes.count, set(shapes))) <= 4


def test_a_recording_follows_weights_that_change_or_are_replaced(layer):
    def given():
        for call, arrays in enumerate(inputs() * 2):
            layer.weight.add_(0.1)
            if call == CALLS:
                layer.weight = nn.Parameter(torch.ones(2, 3), requires_grad=False)
            yield arrays

    assert agrees(lambda x: [layer(x["x"])], [layer], given()) == 2


@pytest.mark.parametrize("activation", get_args(Activation))
def test_the_gradients_of_every_activation_and_of_layer_norm_are_replayed(activation):
    layers = dense(3, 8, 2, activation, layer_norm=True)

    def gradients(x):
        return torch.autograd.grad(layers(x["x"]).square().mean(), list(layers.parameters()))

    assert agrees(gradients, [layers], inputs()) == 1


def test_pixels_and_floats_of_one_shape_are_told_apart():
    pixels = [{"x": (50 * abs(each["x"])).astype(np.uint8)} for each in inputs()]
    assert agrees(lambda x: [x["x"] + 1], [], inputs() + pixels + inputs()) == 2


def test_a_hook_is_called_even_after_a_recording(layer):
    tape, calls = Tape(lambda x: [layer(x["x"])], Compute(), [layer]), []
    for arrays in inputs():
        tape(arrays)
    layer.register_forward_hook(lambda *_: calls.append(1))
    tape(arrays)
    assert tape.recorded and calls == [1]


def test_nothing_is_recorded_in_inference_mode_or_with_dropout(layer):
    with torch.inference_mode():
        assert agrees(lambda x: [layer(x["x"])], [layer], inputs()) == 0
    dropout = nn.Dropout().eval()
    assert agrees(lambda x: [dropout(x["x"])], [dropout], inputs()) == 0


def test_a_buffer_that_is_filled_in_place_is_cleared_each_time():
    assert agrees(lambda x: [torch.zeros(5, 3).add_(x["x"]).mul_(2)], [], inputs()) == 1


@pytest.mark.parametrize(
    "function",
    [
        lambda x: [x["x"] * x["x"].sum().item()],
        lambda x: [x["x"] if x["x"].sum() > 0 else -x["x"]],
        lambda x: [x["x"][x["x"] > 0].mean()],
        lambda x: [torch.from_numpy(x["x"].numpy() + 1)],
        lambda x: [torch.mul(x["x"], 2, out=torch.empty(5, 3))],
    ],
    ids=["number", "branch", "mask", "array", "out"],
)
def test_a_function_whose_control_flow_depends_on_its_values_is_not_recorded(function):
    assert agrees(function, [], inputs()) == 0


def test_an_unmarked_layer_is_not_recorded():
    class Counting(nn.Module):
        calls = 0

        def forward(self, values):
            self.calls += 1
            return values

    layer = Counting()
    assert agrees(lambda x: [layer(x["x"]) + 1], [layer], inputs()) == 0
    assert layer.calls == 2 * CALLS


@recordable
class Scale(nn.Module):
    factor = 2.0

    def forward(self, values):
        return values * self.factor


def test_the_mark_opts_a_class_in_but_not_its_subclasses():
    class Subclass(Scale):
        pass

    marked, unmarked = Scale(), Subclass()
    assert agrees(lambda x: [marked(x["x"])], [marked], inputs()) == 1
    assert agrees(lambda x: [unmarked(x["x"])], [unmarked], inputs()) == 0


def test_the_environment_variable_turns_replay_off(layer, monkeypatch):
    monkeypatch.setenv("MLRL_KERNEL_REPLAY", "0")
    assert agrees(lambda x: [layer(x["x"])], [layer], inputs()) == 0


def test_a_recording_follows_a_number_that_is_assigned_to_a_module(caplog):
    scale = Scale()

    def given():
        yield from inputs()
        for scale.factor in (3.0, 4.0):
            yield from inputs()

    assert agrees(lambda x: [scale(x["x"])], [scale], given()) == 1
    assert not caplog.text


def test_a_recording_that_differs_from_the_function_is_never_used(caplog):
    hidden = {}

    def given():
        for hidden["factor"], arrays in enumerate(inputs()):
            yield arrays

    assert agrees(lambda x: [x["x"] * hidden["factor"]], [], given()) == 0
    assert caplog.text.count("now runs without it") == 1


def test_a_recording_that_goes_stale_is_found_by_a_later_check(caplog):
    hidden, arrays = {"factor": 2}, inputs()[0]
    tape = Tape(lambda x: [x["x"] * hidden["factor"]], Compute(), [])
    for _ in range(WARM_UP_CALLS + CHECK_INTERVAL):
        tape(arrays)
    assert tape.recorded
    hidden["factor"] = 0
    assert not tape(arrays)[0].any()
    assert not tape.recorded and "now runs without it" in caplog.text


def test_large_work_is_not_recorded():
    assert agrees(lambda x: [x["x"].repeat(1, 500_000).sum()], [], inputs()[:9]) == 0


def test_random_numbers_are_drawn_anew_from_the_same_stream():
    rng, twin = np.random.default_rng(1), np.random.default_rng(1)
    tape = Tape(lambda x: [2 * gaussian_noise(rng, x["x"])], Compute(), [])
    for arrays in inputs():
        np.testing.assert_equal(tape.arrays(arrays), [2 * twin.standard_normal((5, 3), np.float32)])
    assert tape.recorded


def test_a_copy_does_not_replay_into_the_original(layer):
    tape = Tape(lambda x: [layer(x["x"])], Compute(), [layer])
    for arrays in inputs():
        tape(arrays)
    assert tape.recorded and not copy.deepcopy(tape).recorded
