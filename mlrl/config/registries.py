"""The config groups whose choices are registered by name, and so need no file."""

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
LISTS = ("listener", "reward_signal")
"""The groups that take several choices, each with a section of its own."""


def stand_ins(group: str) -> dict[str, dict[str, Any]]:
    """By registered name, what its file would hold."""
    names = REGISTRIES[group].names if group in REGISTRIES else []
    return {name: {name: {}} if group in LISTS else {"name": name} for name in names}
