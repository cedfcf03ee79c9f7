"""One file for each algorithm. To add one, register its settings class here and in conf/trainer/."""

from typing import TYPE_CHECKING

from mlrl.core.registry import Registry

if TYPE_CHECKING:
    from mlrl.algorithms.settings import TrainerSettings

TRAINERS: "Registry[TrainerSettings]" = Registry(
    "trainer",
    {
        "bc": "mlrl.algorithms.settings:BCSettings",
        "c51": "mlrl.algorithms.settings:C51Settings",
        "dqn": "mlrl.algorithms.settings:DQNSettings",
        "dqn_simple": "mlrl.algorithms.settings:SimpleDQNSettings",
        "poca": "mlrl.algorithms.settings:POCASettings",
        "ppo": "mlrl.algorithms.settings:PPOSettings",
        "reinforce": "mlrl.algorithms.settings:ReinforceSettings",
        "reinforce_parallel": "mlrl.algorithms.settings:ParallelReinforceSettings",
        "reinforce_simple": "mlrl.algorithms.settings:SimpleReinforceSettings",
        "sequence": "mlrl.sequences.trainer:SequenceTrainerSettings",
        "sequence_simple": "mlrl.sequences.trainer:SimpleSequenceSettings",
        "sac": "mlrl.algorithms.settings:SACSettings",
    },
    default="ppo",
    # MyCaffe's names.
    aliases={
        "C51.ST": "c51",
        "DQN.SIMPLE": "dqn_simple",
        "DQN.ST": "dqn",
        "PG": "reinforce_parallel",
        "PG.MT": "reinforce_parallel",
        "PG.SIMPLE": "reinforce_simple",
        "PG.ST": "reinforce",
        "RNN.SIMPLE": "sequence",
        "RNN.SUPER.SIMPLE": "sequence_simple",
    },
)
