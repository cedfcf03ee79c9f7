"""Any Gymnasium environment, as one behavior with an agent in each copy."""

import sys
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec, load_env_creator
from gymnasium.error import DependencyNotInstalled

from mlrl.core.errors import InputError
from mlrl.core.settings import BadKey, settings
from mlrl.core.steps import Steps
from mlrl.envs.adapters.base import Adapter
from mlrl.envs.adapters.info import episode_stats
from mlrl.envs.adapters.named_wrappers import NamedWrapper
from mlrl.envs.adapters.settings import AdapterSettings
from mlrl.envs.adapters.spaces import MASK, SpaceConverter, find_mask
from mlrl.envs.adapters.validation import as_flag, as_reward, old_api, quit_error, reset_result, step_result
from mlrl.envs.adapters.vector import GymVectorEnvironment
from mlrl.envs.adapters.wrappers import (
    RawStepRecorder,
    freeze_observation_normalizers,
    gymnasium_mask,
    reward_normalizer,
    score_boundary,
    with_stacked_frames,
)
from mlrl.envs.base import Environment, Frame, Stat
from mlrl.utils.imports import import_games, is_trusted

_Result = tuple[Any, float, bool, bool, Any]
"""The observation, reward, terminated, truncated and info of one step."""


class GymEnvironment(Adapter):
    """Runs `copies` Gymnasium environments created by `factory`."""

    def __init__(
        self,
        factory: Callable[[], gymnasium.Env],
        behavior: str,
        copies: int = 1,
        seed: int = 0,
        share: range | None = None,
    ) -> None:
        super().__init__(factory, behavior, copies, seed, share)
        first = self.games[0]
        for space in ("observation_space", "action_space"):
            if getattr(first, space, None) is None:
                raise InputError(f"{behavior} has no {space}. Set it in the game's constructor.")
        self._converter = self._new_converter(first.observation_space, first.action_space)
        normalizers = self._bypass_normalizers()
        self._training_recorders = _recorders(normalizers)
        self._score_recorders = _recorders(map(score_boundary, self.games, normalizers))
        self._masks = [
            gymnasium_mask(game) if self._converter.spec.actions.branches else None for game in self.games
        ]
        self.specs = {behavior: with_stacked_frames(self._converter.spec, first)}
        self._copies = np.arange(len(self.games), dtype=np.int64)
        self._zeros = np.zeros(len(self.games), np.int64), np.zeros(len(self.games), np.float32)

    def converter(self, behavior: str) -> SpaceConverter:
        return self._converter

    def _recorder(self, copy: int) -> RawStepRecorder | None:
        """Where a copy's rewards are read, if not from its outermost wrapper."""
        return (self._score_recorders if self.scoring else self._training_recorders)[copy]

    def _bypass_normalizers(self) -> list[Any | None]:
        """Returns each copy's reward normalizer, if it has one."""
        if sum(map(freeze_observation_normalizers, self.games)):
            self._warn(
                "NormalizeObservation is bypassed, since no model would hold its statistics. "
                "network.normalize=true does the same inside the model."
            )
        normalizers = [reward_normalizer(game) for game in self.games]
        if normalizers[0]:
            self._warn(
                f"{type(normalizers[0]).__name__} is bypassed, so that scores are the game's own return. "
                "To scale the rewards that are learned from, set reward_signal.extrinsic.strength."
            )
        return normalizers

    def _next_frame(self) -> Frame:
        if self._actions is None:
            return Frame({self.name: self._first_decisions(self._copies)})
        actions = self._converter.actions(self._actions[self.name])
        results = [self._step(copy, action) for copy, action in enumerate(actions)]
        steps = self._steps(self._copies, results)
        stats: list[Stat] = []
        if any(terminated or truncated for _, _, terminated, truncated, _ in results):
            ending = steps.ending
            for copy in np.flatnonzero(ending).tolist():  # Before the reset, which may reuse the dict.
                stats += episode_stats(results[copy][-1], self.name, self._share[copy])
            steps = Steps.concatenate([steps, self._first_decisions(np.flatnonzero(ending))])
            # Endings first, then one decision for each copy, in the copies' order.
            decisions = np.where(ending, len(ending) + np.cumsum(ending) - 1, self._copies)
            steps = steps[np.concatenate([np.flatnonzero(ending), decisions])]
        return Frame({self.name: steps}, stats=stats)

    def _step(self, copy: int, action: Any) -> _Result:
        observation, reward, terminated, truncated, info = step_result(self.games[copy].step(action))
        terminated, truncated = as_flag(terminated, "terminated"), as_flag(truncated, "truncated")
        recorder = self._recorder(copy)
        if self._masks[copy] and not (terminated or truncated):
            info = self._with_mask(copy, observation, info)
        reward = recorder.take_reward() if recorder else as_reward(reward)
        return observation, reward, terminated, truncated, info

    def _reset(self, copy: int) -> _Result:
        observation, info = reset_result(self._reset_game(copy))
        if recorder := self._recorder(copy):
            recorder.take_reward()  # A wrapper may play some steps as it resets.
        return observation, 0.0, False, False, self._with_mask(copy, observation, info)

    def _with_mask(self, copy: int, observation: Any, info: Any) -> Any:
        read = self._masks[copy]
        return {MASK: read()} if read and find_mask(observation, info) is None else info

    def _first_decisions(self, copies: np.ndarray) -> Steps:
        return self._steps(copies, [self._reset(copy) for copy in copies.tolist()])

    def _steps(self, copies: np.ndarray, results: Sequence[_Result]) -> Steps:
        observations, rewards, terminations, truncations, infos = zip(*results, strict=True)
        count = len(copies)
        no_id, no_reward = self._zeros
        terminated = np.array(terminations, bool)
        return Steps(
            copies + self._share.start,
            no_id[:count],
            no_id[:count],
            self._converter.observations(list(observations)),
            self._converter.masks(observations, infos),
            np.array(rewards, np.float32),
            no_reward[:count],
            terminated,
            np.array(truncations, bool) & ~terminated,
        )


def _recorders(wrappers: Iterable[Any | None]) -> list[RawStepRecorder | None]:
    return [wrapper and RawStepRecorder.inside(wrapper) for wrapper in wrappers]


@settings
class GymSettings(AdapterSettings):
    deterministic_evaluation: ClassVar[bool] = True

    name: str = "gym"
    wrappers: tuple[Any, ...] = ()
    """Gymnasium wrappers, innermost first. Each is `Name`, `module.Class` or `{Name: {argument: value}}`."""
    vectorized: bool = False
    """Step all the copies with the game's own vector form, its `vector_entry_point`."""

    def __post_init__(self) -> None:
        if self.vectorized and self.wrappers:
            raise BadKey("wrappers", "these wrap single copies, so they need env.vectorized=false")
        if self.vectorized and self.workers not in (1, "auto"):
            raise BadKey("workers", "a vector form runs in one process. Set env.vectorized=false")

    def check(self) -> None:
        self._find()
        self._find_wrappers()

    def build(self, seed: int, logs: Path | None = None) -> Environment:
        spec = self._find()
        if not self.vectorized or (self.num_envs == 1 and spec.entry_point):
            return super().build(seed, logs)
        make = partial(self._make, gymnasium.make_vec, spec, self.num_envs, "vector_entry_point")
        return GymVectorEnvironment(make, self.id, seed)

    def open(self, seed: int, share: range | None = None) -> GymEnvironment:
        spec, wrappers = self._find(), self._find_wrappers()

        def make() -> gymnasium.Env:
            # Gymnasium's checker looks at one step only. The adapter checks them all.
            game = self._make(partial(gymnasium.make, disable_env_checker=True), spec)
            for wrapper in wrappers:
                game = wrapper.apply(game)
            return game

        return GymEnvironment(make, self.id, self.num_envs, seed, share)

    def registration(self) -> object | None:
        spec = self._find()
        built_in = isinstance(spec.entry_point, str) and spec.entry_point.startswith("gymnasium.")
        return (spec, self._find_wrappers()) if built_in or is_trusted(self.id.rpartition(":")[0]) else None

    def _make(self, make: Callable[..., Any], *arguments: Any) -> Any:
        with self._reporting_bad_kwargs():
            try:
                return make(*arguments, **self.kwargs)
            except (DependencyNotInstalled, ImportError) as error:
                raise InputError(f"env.id={self.id}: {error}") from None

    def _find_wrappers(self) -> list[NamedWrapper]:
        return [NamedWrapper.find(entry) for entry in self.wrappers]

    def _find(self) -> EnvSpec:
        game = import_games(self.id)
        if game not in gymnasium.registry:
            old_registry = getattr(sys.modules.get("gym.envs.registration"), "registry", {})
            if game in getattr(old_registry, "env_specs", old_registry):
                raise old_api(f"{game} is registered with the gym package")
            raise self._unknown_id(game, gymnasium.registry, "call gymnasium.register")
        spec = gymnasium.registry[game]
        if self.vectorized and spec.vector_entry_point is None:
            raise InputError(f"{game} has no vector form. Leave this key out.", key="env.vectorized")
        if not self.vectorized and spec.entry_point is None:
            raise InputError(f"env.id={self.id}: it has only a vector form. Set env.vectorized=true.")
        if isinstance(spec.entry_point, str):
            try:
                load_env_creator(spec.entry_point)
            except SystemExit as request:
                raise quit_error(request) from None
            except (DependencyNotInstalled, ImportError) as error:
                raise InputError(f"env.id={self.id}: {error}") from None
        return spec

    @property
    def label(self) -> str:
        return f"gym/{self.id}"

    @property
    def behavior_names(self) -> Collection[str]:
        return (self.id,)
