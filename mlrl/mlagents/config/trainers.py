"""Validates `trainer_type` and `hyperparameters`, for ML-Agents' trainers and for mlrl's own."""

import logging
from typing import Any

from mlrl.algorithms import TRAINERS
from mlrl.core.errors import InputError, suggest
from mlrl.mlagents.config import schema
from mlrl.mlagents.config.sections import Data, filled, keys, only, section

log = logging.getLogger("mlrl")

BEHAVIOR_KEYS = ("max_steps", "summary_freq", "time_horizon", "init_path")
"""Keys of a behavior that mlrl keeps under `trainer`."""
_DQN_PLUGIN_KEYS = {
    "gamma": "the discount is reward_signals.extrinsic.gamma",
    "tau": "the target network is copied every target_update_interval updates",
    **dict.fromkeys(
        ("exploration_schedule", "exploration_initial_eps", "exploration_final_eps"),
        "set exploration, epsilon_end and epsilon_fraction instead",
    ),
}
"""The keys of ML-Agents' example DQN plugin that mlrl's DQN lacks."""


def trainer_name(written: str, key: str) -> str:
    """Resolve an alias, and check that the trainer exists."""
    name = TRAINERS.proper_name(written)
    if name in schema.TRAINERS or name in TRAINERS.names:
        return name
    if name == "a2c":
        hint = "A2C is ppo with num_epoch: 1 and a batch_size equal to buffer_size."
    else:
        hint = suggest(name, TRAINERS.names)
    raise InputError(f"there is no trainer '{name}'. {hint}", key=key)


def hyperparameter_keys(trainer: str) -> list[str]:
    """Empty for a trainer that does not exist."""
    name = TRAINERS.proper_name(trainer)
    if name not in schema.TRAINERS and name not in TRAINERS.names:
        return []
    return [
        key for key in keys(_settings_class(name)) if key not in ("name", "steps_per_agent", *BEHAVIOR_KEYS)
    ]


def hyperparameters(trainer: str, value: Any, key: str) -> Data:
    """Validate the section and fill in its defaults."""
    data, names = section(value, key), hyperparameter_keys(trainer)
    for name in list(data):
        if trainer == "dqn" and name in _DQN_PLUGIN_KEYS:
            log.warning(f"{key}.{name} has no effect on mlrl's DQN: {_DQN_PLUGIN_KEYS[name]}")
            del data[name]
        elif name not in names:
            raise InputError(f"unknown key. {suggest(name, names)}", key=f"{key}.{name}")
    derived = {
        "beta_schedule": data.get("learning_rate_schedule"),
        "epsilon_schedule": data.get("learning_rate_schedule"),
        "reward_signal_steps_per_update": data.get("steps_per_update"),
    }
    return only(filled(_settings_class(trainer), only(derived, names) | data, key), names)


def _settings_class(trainer: str) -> type:
    return schema.TRAINERS.get(trainer) or TRAINERS.find(trainer)
