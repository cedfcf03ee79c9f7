"""Reward signals. To add one, register its settings class here and in conf/reward_signal/."""

from typing import TYPE_CHECKING

from mlrl.core.registry import Registry

if TYPE_CHECKING:
    from mlrl.rewards.settings import RewardSignalSettings

REWARD_SIGNALS: "Registry[RewardSignalSettings]" = Registry(
    "reward signal",
    {
        "extrinsic": "mlrl.rewards.settings:ExtrinsicSettings",
        "curiosity": "mlrl.rewards.settings:CuriositySettings",
        "gail": "mlrl.rewards.settings:GAILSettings",
        "rnd": "mlrl.rewards.settings:RNDSettings",
    },
    default="extrinsic",
)
