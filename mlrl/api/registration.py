"""Naming a program's own parts, for use in that process."""

from mlrl.algorithms.base import TrainerSettings
from mlrl.config.registries import REGISTRIES
from mlrl.core.errors import InputError
from mlrl.envs.base import EnvSettings
from mlrl.networks.body import NetworkSettings
from mlrl.rewards.base import RewardSignalSettings
from mlrl.training.listeners import ListenerSettings

_GROUPS = {
    TrainerSettings: "trainer",
    EnvSettings: "env",
    NetworkSettings: "network",
    RewardSignalSettings: "reward_signal",
    ListenerSettings: "listener",
}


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
