"""Environments: Unity, Gymnasium, PettingZoo and built-in tasks.

To add one, register its settings class here and add a file to conf/env/.
"""

from typing import Annotated

from pydantic import PlainValidator

from mlrl.core.registry import Registry
from mlrl.envs.base import EnvSettings

ENVIRONMENTS: Registry[EnvSettings] = Registry(
    "environment",
    {
        "3dball": "mlrl.envs.builtin.ball:BallSettings",
        "3dball_hard": "mlrl.envs.builtin.ball:HardBallSettings",
        "basic": "mlrl.envs.builtin.basic:BasicSettings",
        "gridworld": "mlrl.envs.builtin.gridworld:GridWorldSettings",
        "dungeon": "mlrl.envs.builtin.dungeon:DungeonSettings",
        "gym": "mlrl.envs.gym:GymSettings",
        "hallway": "mlrl.envs.builtin.hallway:HallwaySettings",
        "none": "mlrl.envs.base:NoGameSettings",
        "pettingzoo": "mlrl.envs.pettingzoo:PettingZooSettings",
        "pyramids": "mlrl.envs.builtin.pyramids:PyramidsSettings",
        "soccer": "mlrl.envs.builtin.soccer:SoccerSettings",
        "sorter": "mlrl.envs.builtin.sorter:SorterSettings",
        "series": "mlrl.sequences.settings:SeriesSettings",
        "text": "mlrl.sequences.settings:TextSettings",
        "unity": "mlrl.envs.unity.settings:UnitySettings",
        "walljump": "mlrl.envs.builtin.walljump:WallJumpSettings",
    },
    default="3dball",
    # Only a Python program can supply these.
    unlisted={
        "host": "mlrl.envs.user_env:UserEnvSettings",
        "host_sequence": "mlrl.sequences.settings:UserSequenceSettings",
    },
)

Chosen = Annotated[EnvSettings, PlainValidator(ENVIRONMENTS.validate)]
"""The settings of the environment that a config section's `name` selects."""
