"""Any Gymnasium environment, as one behavior with an agent in each copy."""

from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any, ClassVar

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec, load_env_creator
from gymnasium.error import DependencyNotInstalled

from mlrl.core.errors import InputError
from mlrl.core.settings import settings
from mlrl.core.steps import Steps
from mlrl.envs.adapter import Adapter, AdapterSettings
from mlrl.envs.base import Frame
from mlrl.envs.imports import import_games
from mlrl.envs.spaces import Translator


class GymEnvironment(Adapter):
    """`copies` of whatever `factory` returns."""

    def __init__(
        self, factory: Callable[[], gymnasium.Env], behavior: str, copies: int = 1, seed: int = 0
    ) -> None:
        super().__init__(factory, copies, seed)
        self._behavior = behavior
        self._translator = Translator(self.games[0].observation_space, self.games[0].action_space)
        self.specs = {behavior: self._translator.spec}
        self._agents = np.arange(copies, dtype=np.int64)
        self._zeros = np.zeros(copies, np.int64), np.zeros(copies, np.float32)

    def translator(self, behavior: str) -> Translator:
        return self._translator

    def receive(self) -> Frame:
        if self._actions is None:
            return Frame({self._behavior: self._first_decisions(self._agents)})
        actions = self._translator.actions(self._actions[self._behavior])
        results = [game.step(action) for game, action in zip(self.games, actions, strict=True)]
        steps = self._steps(self._agents, results)
        if any(terminated or truncated for _, _, terminated, truncated, _ in results):
            ending = steps.ending
            steps = Steps.concatenate([steps, self._first_decisions(np.flatnonzero(ending))])
            # Endings first, then one decision for each copy, in the copies' order.
            decisions = np.where(ending, len(ending) + np.cumsum(ending) - 1, self._agents)
            steps = steps[np.concatenate([np.flatnonzero(ending), decisions])]
        return Frame({self._behavior: steps})

    def _first_decisions(self, copies: np.ndarray) -> Steps:
        starts = map(self._begin, copies.tolist())
        return self._steps(copies, [(observation, 0.0, False, False, info) for observation, info in starts])

    def _steps(self, agents: np.ndarray, results: Sequence[tuple[Any, ...]]) -> Steps:
        observations, rewards, terminations, truncations, infos = zip(*results, strict=True)
        count = len(agents)
        no_id, no_reward = self._zeros
        terminated = np.array(terminations, bool)
        return Steps(
            agents,
            no_id[:count],
            no_id[:count],
            self._translator.observations(list(observations)),
            self._translator.masks(observations, infos),
            np.array(rewards, np.float32).reshape(count),
            no_reward[:count],
            terminated,
            np.array(truncations, bool) & ~terminated,
        )


@settings
class GymSettings(AdapterSettings):
    deterministic_evaluation: ClassVar[bool] = True

    name: str = "gym"

    def check(self) -> None:
        self._find()

    def build(self, seed: int, logs: Path | None = None) -> GymEnvironment:
        spec = self._find()

        def make() -> gymnasium.Env:
            with self._blaming_kwargs():
                try:
                    return gymnasium.make(spec, **self.kwargs)
                except (DependencyNotInstalled, ImportError) as error:
                    raise InputError(f"env.id={self.id}: {error}") from None

        return GymEnvironment(make, self.id, self.num_envs, seed)

    def _find(self) -> EnvSpec:
        game = import_games(self.id)
        if game not in gymnasium.registry:
            raise self._unknown_id(game, gymnasium.registry)
        spec = gymnasium.registry[game]
        if isinstance(spec.entry_point, str):
            try:
                load_env_creator(spec.entry_point)
            except (DependencyNotInstalled, ImportError) as error:
                raise InputError(f"env.id={self.id}: {error}") from None
        return spec

    @property
    def label(self) -> str:
        return f"gym/{self.id}"

    @property
    def behavior_names(self) -> Collection[str]:
        return (self.id,)
