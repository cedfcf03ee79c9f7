"""The base class of the Gymnasium and PettingZoo environments, which run copies of a Python game."""

import dataclasses
import logging
from abc import abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import field
from difflib import get_close_matches
from typing import Any, Self
from weakref import WeakSet

import numpy as np
from gymnasium.error import DependencyNotInstalled

from mlrl.core.errors import InputError, MlrlError, setting_name, suggest
from mlrl.core.samplers import Sampler
from mlrl.core.seeding import derive_seed, generator
from mlrl.core.settings import settings
from mlrl.core.steps import Actions
from mlrl.envs.adapters.spaces import SpaceConverter
from mlrl.envs.adapters.validation import is_old_api_error, old_api, quit_error
from mlrl.envs.base import Environment, EnvSettings, Frame

log = logging.getLogger("mlrl")
EVALUATION_COPIES = 16
_OPEN: "WeakSet[Adapter]" = WeakSet()
"""The open adapters. A game that holds a device, a port or a window can fail when it is opened twice."""


def is_open(name: str) -> bool:
    return any(adapter.name == name and adapter.games for adapter in _OPEN)


@contextmanager
def starting(name: str, *, second: bool) -> Iterator[None]:
    """Explain errors from starting a game. `second` says that another copy has started successfully."""
    try:
        yield
    except MlrlError:
        raise
    except (Exception, SystemExit) as error:
        if isinstance(error, Exception) and is_old_api_error(error):
            raise old_api(str(error)) from None
        if second:
            raise InputError(
                f"cannot open a second copy of {name} ({type(error).__name__}: {error}). "
                "If the game cannot run twice at once, "
                f"set {setting_name('env.num_envs')}=1 and {setting_name('env.eval_player=false')}."
            ) from error
        if isinstance(error, SystemExit):
            raise quit_error(error) from None
        raise


class Adapter(Environment):
    """Copies of a game that are stepped one after another in this process, during `receive`."""

    def __init__(self, factory: Callable[[], Any], name: str, copies: int, seed: int) -> None:
        self.name = name
        self.games: list[Any] = []
        self._already_open = is_open(name)
        _OPEN.add(self)
        try:
            for copy in range(copies):
                with starting(self.name, second=copy > 0 or self._already_open):
                    self.games.append(factory())
        except BaseException:
            self.close()
            raise
        metadata = getattr(self.games[0], "metadata", {})
        self.frames_per_second = metadata.get("render_fps") or self.frames_per_second
        self._can_render = "rgb_array" in metadata.get("render_modes", ())
        self._samplers: dict[str, Sampler] = {}
        self.reset(seed)

    @abstractmethod
    def converter(self, behavior: str) -> SpaceConverter: ...

    @abstractmethod
    def _next_frame(self) -> Frame:
        """Apply `_actions`, or reset every copy if there are none."""

    def receive(self) -> Frame:
        try:
            return self._next_frame()
        except SystemExit as request:
            raise quit_error(request) from None
        except (TypeError, ValueError, AttributeError) as error:
            if isinstance(error, MlrlError) or not is_old_api_error(error):
                raise
            raise old_api(str(error)) from None

    def _warn(self, message: str) -> None:
        """Warn once per run, although evaluation opens the game again."""
        if not self._already_open:
            log.warning(f"{self.name}: {message}")

    def _new_converter(self, observation_space: Any, action_space: Any) -> SpaceConverter:
        converter = SpaceConverter(observation_space, action_space)
        for name in converter.ignored:
            self._warn(f"the observation '{name}' is text, so the policy trains without it.")
        return converter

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

    def _reset_game(self, copy: int) -> Any:
        """Sample the parameters into one copy's attributes and reset it. Only its first episode is seeded."""
        game = self.games[copy]
        for name, sampler in self._samplers.items():
            value = float(sampler.draw(self._rng, 1)[0])
            integer = isinstance(getattr(game.unwrapped, name), int) and value.is_integer()
            setattr(game.unwrapped, name, int(value) if integer else value)
        if copy not in self._seeds:
            return game.reset(seed=None)
        with starting(self.name, second=copy > 0 or self._already_open):
            return game.reset(seed=self._seeds.pop(copy))

    def render(self) -> np.ndarray | None:
        """Rendering is enabled only here, because some games render at every step once it is on."""
        if not self._can_render:
            return None
        game = self.games[0]
        game.unwrapped.render_mode = "rgb_array"
        try:
            if 0 in self._seeds:
                game.reset(seed=self._seeds[0])
            return game.render()
        except SystemExit as request:
            raise quit_error(request) from None
        except DependencyNotInstalled as error:
            raise InputError(f"cannot draw the game: {error}") from None
        except (AttributeError, RuntimeError) as error:
            raise InputError(
                f"cannot draw the game: {error}. It may need env.kwargs.render_mode=rgb_array from the start."
            ) from None

    def close(self) -> None:
        while self.games:
            with suppress(SystemExit):  # Games made with pygame often exit as they close.
                self.games.pop().close()


@settings
class AdapterSettings(EnvSettings):
    id: str
    """The game's registered id. `module:Id` first imports the module that registers it."""
    kwargs: dict[str, Any] = field(default_factory=dict)
    """Arguments for the game's constructor."""
    eval_player: bool = True
    """Whether to open separate copies for evaluation. If false, the score comes from training episodes."""

    def for_evaluation(self, episodes: int) -> Self | None:
        if not self.eval_player:
            return None
        return dataclasses.replace(self, num_envs=min(episodes, max(self.num_envs, EVALUATION_COPIES)))

    def _unknown_id(self, game: str, known: Collection[str], registering: str) -> InputError:
        """`registering` says what a module must do to provide a game."""
        module = self.id.rpartition(":")[0]
        hint = "Write module:Id for a game that another package registers."
        if get_close_matches(game.lower(), [name.lower() for name in known]):
            hint = suggest(game, known)
        elif module:
            hint = ""
        if module:
            hint = f"{hint} The module '{module}' must {registering}.".lstrip()
        return InputError(f"env.id={self.id}: there is no such game. {hint}")

    @contextmanager
    def _reporting_bad_kwargs(self, name: str) -> Iterator[None]:
        """Games raise any of these errors for a bad argument. If a copy is open, the arguments are valid."""
        try:
            yield
        except (TypeError, ValueError, KeyError, AssertionError) as error:
            if not self.kwargs or is_open(name) or is_old_api_error(error):
                raise
            raise InputError(f"env.kwargs={self.kwargs}: {self.id} refused them: {error}") from None
