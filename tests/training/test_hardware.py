import pytest
import torch

from mlrl.core.specs import ActionSpec, BehaviorSpec, Sensor
from mlrl.training import hardware
from tests.support.runs import settings_of


@pytest.mark.parametrize(
    ("shape", "words", "gpu", "device", "threads", "why"),
    [
        ((8,), "", True, "cpu", 1, "too small"),
        ((3, 20, 20), "trainer.batch_size=64", True, "cpu", 1, "too small"),
        ((8,), "network.hidden_units=256", True, "cpu", 4, "too small"),
        ((8,), "network.hidden_units=256 trainer=poca", True, "cuda", 4, "cuda"),
        ((3, 84, 84), "", True, "cuda", 4, "cuda"),
        ((3, 84, 84), "", False, "cpu", 4, "no CUDA device"),
    ],
)
def test_auto_goes_by_the_size_of_a_minibatch(shape, words, gpu, device, threads, why, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: gpu)
    monkeypatch.setattr(hardware, "cores", lambda: 4)
    settings, spec = settings_of("tuned=none", *words.split()), BehaviorSpec((Sensor(shape),), ActionSpec(1))
    assert hardware.choose_compute(settings, "A", spec).device == device
    assert (text := hardware.describe_device(settings, "A", spec)).startswith(device) and why in text
    assert hardware.choose_threads(settings, {"A": spec}) == threads
