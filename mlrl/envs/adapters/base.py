"""The base class of the Gymnasium and PettingZoo environments, which run copies of a Python game."""

import logging
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any
from weakref import WeakSet

import numpy as np
from gymnasium.error import DependencyNotInstalled

from mlrl.core.errors import InputError, MlrlError, setting_name, suggest
from mlrl.core.samplers import Sampler
from mlrl.core.seeding import derive_seed, generator
from mlrl.core.steps import Actions
from mlrl.envs.adapters.spaces import SpaceConverter
from mlrl.envs.adapters.validation import is_old_api_error, old_api, quit_error
from mlrl.envs.base import Environment, Frame

log = logging.getLogger("mlrl")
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
    """Copies of a game that are stepped one after another in this process, during `receive`.

    With `share`, it holds only that range of the `copies`. A copy's seeds and agent ids depend on its number
    among all of them, so it plays the same in any share. Methods take its index in `games`.
    """

    def __init__(
        self, factory: Callable[[], Any], name: str, copies: int, seed: int, share: range | None = None
    ) -> None:
        self.name = name
        self.games: list[Any] = []
        self._share = share or range(copies)
        self._already_open = is_open(name) or self._share.start > 0
        _OPEN.add(self)
        try:
            for copy in self._share:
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
            self._rngs = [generator(seed, "parameters", number) for number in self._share]
            self._seeds = {copy: derive_seed(seed, "copy", number) for copy, number in enumerate(self._share)}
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

    def _sample_parameters(self, copy: int) -> None:
        for name, sampler in self._samplers.items():
            game, value = self.games[copy].unwrapped, float(sampler.draw(self._rngs[copy], 1)[0])
            integer = isinstance(getattr(game, name), int) and value.is_integer()
            setattr(game, name, int(value) if integer else value)

    def _reset_game(self, copy: int) -> Any:
        """Sample the parameters into one copy's attributes and reset it. Only its first episode is seeded."""
        game = self.games[copy]
        self._sample_parameters(copy)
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
