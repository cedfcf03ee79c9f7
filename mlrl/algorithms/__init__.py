"""One file for each algorithm. To add one, register its settings class here and in conf/trainer/."""

from typing import TYPE_CHECKING

from mlrl.core.registry import Registry

if TYPE_CHECKING:
    from mlrl.algorithms.base import TrainerSettings

TRAINERS: "Registry[TrainerSettings]" = Registry(
    "trainer",
    {
        "bc": "mlrl.algorithms.bc:BCSettings",
        "c51": "mlrl.algorithms.c51:C51Settings",
        "dqn": "mlrl.algorithms.dqn:DQNSettings",
        "dqn_simple": "mlrl.algorithms.dqn:SimpleDQNSettings",
        "poca": "mlrl.algorithms.poca:POCASettings",
        "ppo": "mlrl.algorithms.ppo:PPOSettings",
        "reinforce": "mlrl.algorithms.reinforce:ReinforceSettings",
        "reinforce_parallel": "mlrl.algorithms.reinforce:ParallelReinforceSettings",
        "reinforce_simple": "mlrl.algorithms.reinforce:SimpleReinforceSettings",
        "sequence": "mlrl.sequences.trainer:SequenceTrainerSettings",
        "sequence_simple": "mlrl.sequences.trainer:SimpleSequenceSettings",
        "sac": "mlrl.algorithms.sac:SACSettings",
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
