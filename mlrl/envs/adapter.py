"""What the Gymnasium and PettingZoo environments share: several copies of a game written in Python."""

import dataclasses
from abc import abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import field
from difflib import get_close_matches
from typing import Any, Self

import numpy as np
from gymnasium.error import DependencyNotInstalled

from mlrl.core.errors import InputError, suggest
from mlrl.core.samplers import Sampler
from mlrl.core.seeding import derive_seed, generator
from mlrl.core.settings import settings
from mlrl.core.steps import Actions
from mlrl.envs.base import Environment, EnvSettings
from mlrl.envs.spaces import Translator

EVALUATION_COPIES = 16


class Adapter(Environment):
    """Copies of a game, stepped in turn in this process. All the work happens in `receive`."""

    def __init__(self, factory: Callable[[], Any], copies: int, seed: int) -> None:
        self.games = [factory() for _ in range(copies)]
        metadata = getattr(self.games[0], "metadata", {})
        self.frames_per_second = metadata.get("render_fps") or self.frames_per_second
        self._draws = "rgb_array" in metadata.get("render_modes", ())
        self._samplers: dict[str, Sampler] = {}
        self.reset(seed)

    @abstractmethod
    def translator(self, behavior: str) -> Translator: ...

    def reset(self, seed: int | None = None) -> None:
        if seed is not None:
            self._rng = generator(seed, "parameters")
            self._seeds = {copy: derive_seed(seed, "copy", copy) for copy in range(len(self.games))}
        self._actions: Mapping[str, Actions] | None = None

    def send(self, actions: Mapping[str, Actions]) -> None:
        self._actions = actions

    def set_parameters(self, parameters: Mapping[str, Sampler]) -> None:
        game = self.games[0].unwrapped
        for name in parameters:
            if not hasattr(game, name):
                numbers = [key for key, value in vars(game).items() if isinstance(value, int | float)]
                raise InputError(
                    f"the environment parameter '{name}' is no attribute of {type(game).__name__}. "
                    + suggest(name, (key for key in numbers if not key.startswith("_")))
                )
        self._samplers.update(parameters)

    def _begin(self, copy: int) -> Any:
        """Draw the parameters into one copy's attributes and reset it. Only its first episode is seeded."""
        game = self.games[copy]
        for name, sampler in self._samplers.items():
            value = float(sampler.draw(self._rng, 1)[0])
            counts = isinstance(getattr(game.unwrapped, name), int) and value.is_integer()
            setattr(game.unwrapped, name, int(value) if counts else value)
        return game.reset(seed=self._seeds.pop(copy, None))

    def render(self) -> np.ndarray | None:
        """Drawing is switched on only now, since some games draw at every step once it is."""
        if not self._draws:
            return None
        game = self.games[0]
        game.unwrapped.render_mode = "rgb_array"
        if 0 in self._seeds:
            game.reset(seed=self._seeds[0])
        try:
            return game.render()
        except DependencyNotInstalled as error:
            raise InputError(f"cannot draw the game: {error}") from None
        except (AttributeError, RuntimeError) as error:
            raise InputError(
                f"cannot draw the game: {error}. It may need env.kwargs.render_mode=rgb_array from the start."
            ) from None

    def close(self) -> None:
        while self.games:
            self.games.pop().close()


@settings
class AdapterSettings(EnvSettings):
    id: str
    """The game's registered id. `module:Id` first imports the module that registers it."""
    kwargs: dict[str, Any] = field(default_factory=dict)
    """Arguments for the game's constructor."""

    def for_evaluation(self, episodes: int) -> Self:
        return dataclasses.replace(self, num_envs=min(episodes, max(self.num_envs, EVALUATION_COPIES)))

    def _unknown_id(self, game: str, known: Collection[str]) -> InputError:
        hint = "Write module:Id for a game that another package registers."
        if get_close_matches(game.lower(), [name.lower() for name in known]):
            hint = suggest(game, known)
        return InputError(f"env.id={self.id}: there is no such game. {hint}")

    @contextmanager
    def _blaming_kwargs(self) -> Iterator[None]:
        """Games refuse an argument with whichever of these they like."""
        try:
            yield
        except (TypeError, ValueError, KeyError, AssertionError) as error:
            if not self.kwargs:
                raise
            raise InputError(f"env.kwargs={self.kwargs}: {self.id} refused them: {error}") from None
