"""Chooses the device and the thread count for a behavior's networks."""

import math

import torch

from mlrl.core.errors import InputError, setting_name
from mlrl.core.specs import BehaviorSpec
from mlrl.networks.compute import Compute
from mlrl.training.settings import BehaviorSettings, TrainingSettings
from mlrl.utils.processes import cores

_WORTH_THREADS, _WORTH_A_GPU = 50e6, 200e6
"""Multiplications in a minibatch. Less work is bound by calls, which threads and GPUs only add to."""
_PER_PIXEL = {"auto": 100, "simple": 100, "nature_cnn": 400, "resnet": 1500, "match3": 15_000}
"""Multiplications for each value of an RGB image."""


def require_device(device: str) -> None:
    index = int(device.partition(":")[2] or 0)
    if device.startswith("cuda") and index >= torch.cuda.device_count():
        found = f"{torch.cuda.device_count()} CUDA devices"
        raise InputError(
            f"torch {torch.__version__} finds {found}. Use {setting_name('device')}=cpu or auto.",
            key="device",
            value=device,
        )
    if device == "mps" and not torch.backends.mps.is_available():
        raise InputError(
            f"torch finds no Apple GPU. Use {setting_name('device')}=cpu or auto.", key="device", value=device
        )


def arithmetic(spec: BehaviorSpec, behavior: BehaviorSettings) -> int:
    """Roughly, the multiplications of one minibatch on its way through the network."""
    network, trainer = behavior.network, behavior.trainer
    units = network.fitted(spec).units
    row = max(network.num_layers - 1, 0) * units**2
    for sensor in spec.sensors:
        size = math.prod(sensor.shape)
        if len(sensor.shape) == 3:
            row += size * _PER_PIXEL.get(network.vis_encode_type, units)
        else:
            row += size * units + (4 * sensor.shape[0] * units**2 if len(sensor.shape) == 2 else 0)
    if network.memory:
        row += network.memory.memory_size * (2 * units + network.memory.memory_size)
    return row * trainer.passes * trainer.usual_batch_size


def choose_compute(settings: TrainingSettings, name: str, spec: BehaviorSpec) -> Compute:
    device = settings.device
    if device == "mps" and settings.precision == "float64":
        raise InputError(
            f"Apple's GPU has no float64. Use {setting_name('device')}=cpu or precision=float32.",
            key="precision",
            value="float64",
        )
    if device == "auto":
        large = arithmetic(spec, settings.behavior(name)) >= _WORTH_A_GPU
        device = "cuda" if large and torch.cuda.is_available() else "cpu"
    return Compute(device, getattr(torch, settings.precision))


def describe_device(settings: TrainingSettings, name: str, spec: BehaviorSpec) -> str:
    """The device, with the reason if `auto` chose one that the user may not expect."""
    device = str(choose_compute(settings, name, spec).device)
    if settings.device != "auto" or device != "cpu":
        return device
    if arithmetic(spec, settings.behavior(name)) >= _WORTH_A_GPU:
        return "cpu. A GPU would be faster, but torch finds no CUDA device"
    return "cpu, since the network is too small to gain from a GPU" if torch.cuda.is_available() else "cpu"


def choose_threads(settings: TrainingSettings, specs: dict[str, BehaviorSpec]) -> int:
    if settings.run.threads:
        return settings.run.threads
    large = any(arithmetic(spec, settings.behavior(name)) >= _WORTH_THREADS for name, spec in specs.items())
    return min(cores(), 8) if large else 1
