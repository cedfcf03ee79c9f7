"""Reward signals. To add one, register its settings class here and in conf/reward_signal/."""

from typing import TYPE_CHECKING

from mlrl.core.registry import Registry

if TYPE_CHECKING:
    from mlrl.rewards.base import RewardSignalSettings

REWARD_SIGNALS: "Registry[RewardSignalSettings]" = Registry(
    "reward signal",
    {
        "extrinsic": "mlrl.rewards.extrinsic:ExtrinsicSettings",
        "curiosity": "mlrl.rewards.curiosity:CuriositySettings",
        "gail": "mlrl.rewards.gail:GAILSettings",
        "rnd": "mlrl.rewards.rnd:RNDSettings",
    },
    default="extrinsic",
)
