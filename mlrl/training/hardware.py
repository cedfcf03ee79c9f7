"""Chooses the device and the thread count for a behavior's networks."""

import logging

import torch

from mlrl.core.errors import InputError
from mlrl.core.processes import cores
from mlrl.core.specs import BehaviorSpec
from mlrl.networks.body import NetworkSettings
from mlrl.networks.compute import Compute
from mlrl.training.settings import TrainingSettings

log = logging.getLogger("mlrl")


def require_device(device: str) -> None:
    index = int(device.partition(":")[2] or 0)
    if device.startswith("cuda") and index >= torch.cuda.device_count():
        found = f"{torch.cuda.device_count()} CUDA devices"
        raise InputError(f"device={device}: torch {torch.__version__} finds {found}. Use device=cpu or auto.")
    if device == "mps" and not torch.backends.mps.is_available():
        raise InputError("device=mps: torch finds no Apple GPU. Use device=cpu or auto.")


def is_large(spec: BehaviorSpec, network: NetworkSettings) -> bool:
    """Small networks are bound by calls, not arithmetic, and gain nothing from a GPU or from threads."""
    return network.hidden_units >= 512 or any(len(sensor.shape) == 3 for sensor in spec.sensors)


def choose_compute(settings: TrainingSettings, name: str, spec: BehaviorSpec) -> Compute:
    large = is_large(spec, settings.behavior(name).network)
    device = settings.device
    if device == "auto":
        device = "cuda" if large and torch.cuda.is_available() else "cpu"
        if torch.cuda.is_available():
            why = "has images or wide layers" if large else "is small, and runs faster there"
            log.info(f"{name} trains on {device}: its network {why}.")
    return Compute(device, getattr(torch, settings.precision))


def choose_threads(settings: TrainingSettings, specs: dict[str, BehaviorSpec]) -> int:
    if settings.run.threads:
        return settings.run.threads
    large = any(is_large(spec, settings.behavior(name).network) for name, spec in specs.items())
    return min(cores(), 8) if large else 1
