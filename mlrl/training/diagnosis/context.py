"""What the checks of a game need to know of a run's settings."""

from collections.abc import Collection

from mlrl.algorithms.common.adaptation import MAX_HORIZON
from mlrl.algorithms.settings import PPOSettings
from mlrl.core.errors import NonFiniteStepError
from mlrl.diagnosis.game import TrainingContext
from mlrl.envs.adapters.settings import AdapterSettings
from mlrl.runs.records import Finding
from mlrl.training.settings import TrainingSettings


def game_context(
    settings: TrainingSettings, behavior: str, behaviors: Collection[str] = ()
) -> TrainingContext:
    own = settings.behavior(behavior)
    extrinsic = own.reward_signal.get("extrinsic")
    gamma = extrinsic.gamma if extrinsic else 1.0
    highest_auto_gamma = (
        1 - 1 / MAX_HORIZON if isinstance(own.trainer, PPOSettings) else TrainingContext.gamma
    )
    return TrainingContext(
        behavior,
        unity=not isinstance(settings.env, AdapterSettings),
        gamma=highest_auto_gamma if isinstance(gamma, str) else gamma,
        reward_strength=extrinsic.strength if extrinsic else 0.0,
        normalizes_observations=own.network.normalize,
        normalizes_values=getattr(own.trainer, "normalize_value", None),
        has_other_signal=bool(own.cloning or own.reward_signal.keys() - {"extrinsic"}),
        has_other_behaviors=len(behaviors) > 1,
    )


def not_finite(settings: TrainingSettings, error: NonFiniteStepError) -> Finding:
    evidence = f"{error.problem[0].upper()}{error.problem[1:]}."
    return game_context(settings, error.behavior).fault("not_finite", "error", evidence)
