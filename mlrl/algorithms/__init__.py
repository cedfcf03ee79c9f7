"""One file an algorithm. To add one, name its settings class here and in conf/trainer/."""

from typing import TYPE_CHECKING

from mlrl.core.registry import Registry

if TYPE_CHECKING:
    from mlrl.algorithms.base import TrainerSettings

TRAINERS: "Registry[TrainerSettings]" = Registry(
    "trainer",
    {
        "bc": "mlrl.algorithms.bc:BCSettings",
        "ppo": "mlrl.algorithms.ppo:PPOSettings",
    },
    default="ppo",
)
