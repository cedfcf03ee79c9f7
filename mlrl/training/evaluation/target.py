"""A saved policy and the game to play it in, for `mlrl eval` and `mlrl demo record`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from mlrl.core.seeding import derive_seed
from mlrl.training.evaluation.episodes import EvalGame
from mlrl.training.rollout.actors import RANDOM, OnnxPolicy, RunPolicy, fixed_mapping
from mlrl.training.rollout.collector import PolicyMapping
from mlrl.training.settings import TrainingSettings


@dataclass(frozen=True)
class EvalTarget:
    settings: TrainingSettings
    policy: RunPolicy | OnnxPolicy

    @property
    def opponents(self) -> Sequence[str]:
        """With none named, a self-play run plays against random actions, as it did during training."""
        self_play = isinstance(self.policy, RunPolicy) and self.policy.run.is_self_play
        return self.settings.eval.opponents or ([RANDOM] if self_play else [])

    @contextmanager
    def open_game(self, purpose: str) -> Iterator[tuple[EvalGame, PolicyMapping]]:
        """Start the game, with the policy on every team. `purpose` picks the seed."""
        settings, seed = self.settings, derive_seed(self.settings.seed, purpose)
        settings.evaluation_env.check()
        with settings.evaluation_env.build(seed) as environment:
            mapping = fixed_mapping(self.policy, environment, seed, settings.deterministic_evaluation)
            yield EvalGame(environment, settings, seed), mapping
