"""The config groups whose options are registered by name and need no YAML file."""

from typing import Any

from mlrl.algorithms import TRAINERS
from mlrl.algorithms.settings import TrainerSettings
from mlrl.core.errors import InputError
from mlrl.core.registry import Registry
from mlrl.envs import ENVIRONMENTS
from mlrl.envs.base import EnvSettings
from mlrl.networks import NETWORKS
from mlrl.networks.settings import NetworkSettings
from mlrl.rewards import REWARD_SIGNALS
from mlrl.rewards.settings import RewardSignalSettings
from mlrl.training.listeners import LISTENERS, ListenerSettings

REGISTRIES: dict[str, Registry[Any]] = {
    "env": ENVIRONMENTS,
    "listener": LISTENERS,
    "network": NETWORKS,
    "reward_signal": REWARD_SIGNALS,
    "trainer": TRAINERS,
}
MULTI_CHOICE_GROUPS = ("listener", "reward_signal")
"""Groups that accept a list of options, each with its own section."""
_GROUPS = {
    TrainerSettings: "trainer",
    EnvSettings: "env",
    NetworkSettings: "network",
    RewardSignalSettings: "reward_signal",
    ListenerSettings: "listener",
}


def registered_options(group: str) -> dict[str, dict[str, Any]]:
    """The config that each registered name stands for."""
    names = REGISTRIES[group].names if group in REGISTRIES else []
    return {name: {name: {}} if group in MULTI_CHOICE_GROUPS else {"name": name} for name in names}


def register(name: str, settings: type) -> None:
    """Make `name` a choice in the group that the settings class belongs to, as in `trainer=name`.

    The command line and a sweep's workers are other processes. They know only names that are entry points.
    """
    for base, group in _GROUPS.items():
        if isinstance(settings, type) and issubclass(settings, base):
            registry = REGISTRIES[group]
            if name in registry.names and registry.find(name).__module__.startswith("mlrl."):
                raise InputError(f"{group}={name} is one of mlrl's own. Pick another name.")
            registry.add(name, settings)
            return
    bases = ", ".join(base.__name__ for base in _GROUPS)
    raise InputError(f"'{name}' cannot be registered: {settings!r} is no subclass of any of {bases}.")
