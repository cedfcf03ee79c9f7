"""The config groups whose options are registered by name and need no YAML file."""

from typing import Any

from mlrl.algorithms import TRAINERS
from mlrl.core.registry import Registry
from mlrl.envs import ENVIRONMENTS
from mlrl.networks import NETWORKS
from mlrl.rewards import REWARD_SIGNALS
from mlrl.training.listeners import LISTENERS

REGISTRIES: dict[str, Registry[Any]] = {
    "env": ENVIRONMENTS,
    "listener": LISTENERS,
    "network": NETWORKS,
    "reward_signal": REWARD_SIGNALS,
    "trainer": TRAINERS,
}
MULTI_CHOICE_GROUPS = ("listener", "reward_signal")
"""Groups that accept a list of options, each with its own section."""


def registered_options(group: str) -> dict[str, dict[str, Any]]:
    """The config that each registered name stands for."""
    names = REGISTRIES[group].names if group in REGISTRIES else []
    return {name: {name: {}} if group in MULTI_CHOICE_GROUPS else {"name": name} for name in names}
