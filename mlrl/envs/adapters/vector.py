"""A Gymnasium game's own vector form, in which one object steps all the copies."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import concatenate, create_empty_array, iterate

from mlrl.core.errors import InputError
from mlrl.core.samplers import Constant, Sampler
from mlrl.core.steps import Steps
from mlrl.envs.adapters.base import Adapter
from mlrl.envs.adapters.info import episode_stats
from mlrl.envs.adapters.spaces import SpaceConverter
from mlrl.envs.adapters.validation import reset_result, step_result
from mlrl.envs.base import Frame


class GymVectorEnvironment(Adapter):
    """Supports Gymnasium's three autoreset modes.

    With `NEXT_STEP`, a copy whose episode has ended makes no decision, since its next step only resets it.
    """

    def __init__(self, factory: Callable[[], VectorEnv], behavior: str, seed: int = 0) -> None:
        super().__init__(factory, behavior, 1, seed)
        self._game = game = self.games[0]
        self._mode = AutoresetMode(game.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
        self._converter = self._new_converter(game.single_observation_space, game.single_action_space)
        self.specs = {behavior: self._converter.spec}
        self._copies = self._deciding = np.arange(game.num_envs)
        self._latest_actions: list[Any] = [None] * game.num_envs

    def converter(self, behavior: str) -> SpaceConverter:
        return self._converter

    def set_parameters(self, parameters: Mapping[str, Sampler]) -> None:
        """The copies share their attributes, so a value applies to all of them at once."""
        super().set_parameters(parameters)
        for name, sampler in parameters.items():
            if not isinstance(sampler, Constant):
                raise InputError(
                    f"'{name}' is sampled for each episode, which needs env.vectorized=false.",
                    key="curriculum",
                )
        self._sample_parameters(0)

    def render(self) -> np.ndarray | None:
        images = super().render()
        return None if images is None else images[0]

    def _next_frame(self) -> Frame:
        if self._actions is None:
            self._deciding = self._copies
            return Frame({self.name: self._steps(self._copies, *reset_result(self._reset_game(0)))})
        observations, rewards, terminations, truncations, infos = step_result(self._game.step(self._batch()))
        terminated = np.array(terminations, bool)
        steps = replace(
            self._steps(self._copies, observations, infos),
            reward=np.array(rewards, np.float32),
            terminated=terminated,
            truncated=np.array(truncations, bool) & ~terminated,
        )
        ending, self._deciding = steps.ending, self._copies
        if not len(ended := np.flatnonzero(ending)):
            return Frame({self.name: steps})
        endings, decisions = steps[ended], steps[~ending]
        if self._mode == AutoresetMode.SAME_STEP:
            final = self._converter.observations([infos["final_obs"][copy] for copy in ended])
            endings = replace(endings, obs=final)
            firsts, infos = [self._steps(ended, observations, infos)], infos.get("final_info", {})
        else:
            firsts = []
        stats = [s for copy in ended.tolist() for s in episode_stats(_info_of(copy, infos), self.name, copy)]
        if self._mode == AutoresetMode.DISABLED:
            firsts = [self._steps(ended, *reset_result(self._game.reset(options={"reset_mask": ending})))]
        steps = Steps.concatenate([endings, decisions, *firsts])
        self._deciding = steps.agent[len(ended) :]
        return Frame({self.name: steps}, stats=stats)

    def _batch(self) -> Any:
        """The actions of all copies. One that made no decision repeats its last action."""
        if self._actions:
            chosen = self._converter.actions(self._actions[self.name])
            for copy, action in zip(self._deciding.tolist(), chosen, strict=True):
                self._latest_actions[copy] = action
        space = self._game.single_action_space
        batch: Any = create_empty_array(space, len(self._copies))
        return concatenate(space, self._latest_actions, batch)

    def _steps(self, copies: np.ndarray, observations: Any, infos: Mapping[str, Any]) -> Steps:
        """Decisions without a reward for these `copies`, from the results of all of them."""
        every = list(iterate(self._game.observation_space, observations))
        rows = [every[copy] for copy in copies.tolist()]
        masks = self._converter.masks(rows, [_info_of(copy, infos) for copy in copies.tolist()])
        return Steps.of(copies, self._converter.observations(rows), action_mask=masks)


def _info_of(copy: int, infos: Mapping[str, Any]) -> dict[str, Any]:
    """Gymnasium keeps an array for each key, and under `_key` whether each copy has a value."""
    info = {}
    for key, values in infos.items():
        if key.startswith("_") or (f"_{key}" in infos and not infos[f"_{key}"][copy]):
            continue
        if isinstance(values, Mapping):
            info[key] = _info_of(copy, values)
        elif isinstance(values, list | tuple) or np.ndim(values):
            info[key] = values[copy]
    return info
