"""A game that a Python program hands over. No config can hold it, so none is saved."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar, Self

import gymnasium
from pydantic import InstanceOf

from mlrl.core.errors import InputError
from mlrl.core.settings import settings
from mlrl.envs.adapters.base import is_open, starting
from mlrl.envs.adapters.settings import EVALUATION_COPIES
from mlrl.envs.adapters.validation import from_old_gym, old_api
from mlrl.envs.base import Environment, EnvSettings
from mlrl.envs.gym import GymEnvironment

_ABSENT = "this run's data came from a Python program. Give it to `mlrl.Trainer` again, or name an env."
_GAMES = "a Gymnasium, PettingZoo or mlrl environment"


@dataclass(frozen=True)
class UserEnv:
    make: Callable[[], Any]
    """Gives a Gymnasium or PettingZoo environment, or an `Environment`."""
    single: bool
    """Whether it always gives the same object."""

    @classmethod
    def of(cls, env: Any) -> Self:
        if _is_game(env):
            return cls(lambda: env, single=True)
        if not callable(env):
            raise InputError(f"env={env!r}: give {_GAMES}, or a function or class that makes one.")
        latest = None

        def make() -> Any:
            nonlocal latest
            before, latest = latest, env()
            if not _is_game(latest):
                raise InputError(f"env: the function made {latest!r}, which is not {_GAMES}.")
            if latest is before:
                raise InputError(
                    "env: the function gave one object twice. Make a new one, or give the object."
                )
            return latest

        return cls(make, single=False)


@settings
class UserEnvSettings(EnvSettings):
    deterministic_evaluation: ClassVar[bool] = True

    name: str = "host"
    behavior: str = "Agent"
    """The name of a Gymnasium environment's behavior, and so of its model."""
    eval_player: bool = True
    """Whether evaluation makes its own copies. Without them, the score is that of the training episodes."""
    supplied: InstanceOf[UserEnv] | None = field(default=None, compare=False, repr=False)

    def check(self) -> None:
        if self.supplied is None:
            raise InputError(_ABSENT)
        if self.supplied.single and self.num_envs > 1:
            raise InputError(
                f"env.num_envs={self.num_envs}: one environment object cannot be copied. "
                "Give a function or class that makes one, or set env.num_envs=1."
            )

    def build(self, seed: int, logs: Path | None = None) -> Environment:
        self.check()
        assert self.supplied is not None
        with starting(self.behavior, second=is_open(self.behavior)):
            first = self.supplied.make()
        if isinstance(first, Environment):
            first.reset(seed)
            return first
        games = chain([first], iter(self.supplied.make, None))
        if isinstance(first, gymnasium.Env):
            return GymEnvironment(games.__next__, self.behavior, self.num_envs, seed)
        from mlrl.envs.pettingzoo import PettingZooEnvironment

        return PettingZooEnvironment(games.__next__, self.behavior, self.num_envs, seed)

    def for_evaluation(self, episodes: int) -> Self | None:
        if not self.eval_player or (self.supplied and self.supplied.single):
            return None
        return dataclasses.replace(self, num_envs=min(episodes, EVALUATION_COPIES))


def _is_game(value: Any) -> bool:
    if from_old_gym(value):
        raise old_api(f"{type(value).__name__} comes from the gym package")
    zoo = hasattr(value, "possible_agents") and not isinstance(value, type)
    return zoo or isinstance(value, gymnasium.Env | Environment)
