"""Inspects a game's wrappers for action masks and for normalization by running statistics.

Running statistics differ between copies and are not saved in checkpoints or models. Normalized rewards would
make scores incomparable, and a policy trained on normalized observations would fail in any other copy, so
both are bypassed. A wrapper that applies a fixed function is treated as part of the game, except that scores
are not clipped, and are read at `RecordEpisodeStatistics` if there is one, as in Stable-Baselines3.
"""

import copy
import inspect
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import gymnasium
import numpy as np
from gymnasium.wrappers import (
    ClipReward,
    FrameStackObservation,
    NormalizeObservation,
    NormalizeReward,
    RecordEpisodeStatistics,
    TransformObservation,
)

from mlrl.core.errors import InputError
from mlrl.core.specs import BehaviorSpec
from mlrl.envs.adapters.spaces import MASK
from mlrl.envs.adapters.validation import as_reward, reset_result, step_result

_MASK_METHOD = "action_masks"
"""The name that sb3-contrib's MaskablePPO calls."""
_STATISTICS = re.compile("norm|scal|running|rms|mean|var|std", re.IGNORECASE)


class RawStepRecorder(gymnasium.Wrapper):
    """Inserted below another wrapper to record the observation and reward before that wrapper changes
    them."""

    observation: Any = None
    _reward = 0.0

    @classmethod
    def inside(cls, wrapper: Any) -> "RawStepRecorder":
        if not isinstance(wrapper.env, cls):
            wrapper.env = cls(wrapper.env)
        return wrapper.env

    def reset(self, **arguments: Any) -> Any:
        self.observation, info = reset_result(self.env.reset(**arguments))
        return self.observation, info

    def step(self, action: Any) -> Any:
        result = step_result(self.env.step(action))
        self.observation = result[0]
        self._reward += as_reward(result[1])
        return result

    def take_reward(self) -> float:
        """The total reward since the last call. An outer wrapper may have repeated the action."""
        reward, self._reward = self._reward, 0.0
        return reward


def layers(game: Any) -> Iterator[Any]:
    """The game's wrappers from the outside in, and then the game itself."""
    while game is not None:
        yield game
        inner = vars(game).get("env", vars(game).get("aec_env"))
        game = None if game is getattr(game, "unwrapped", game) else inner


def with_stacked_frames(spec: BehaviorSpec, game: gymnasium.Env) -> BehaviorSpec:
    """The spec with the depth of a `FrameStackObservation`, which flattening would otherwise hide."""
    stack = next((layer for layer in layers(game) if isinstance(layer, FrameStackObservation)), None)
    if stack is None:
        return spec
    return replace(spec, sensors=tuple(replace(each, frames=stack.stack_size) for each in spec.sensors))


def reward_normalizer(game: gymnasium.Env) -> Any | None:
    """The innermost wrapper that normalizes rewards by running statistics, if any."""
    wrappers = [layer for layer in layers(game) if isinstance(layer, gymnasium.Wrapper)]
    return next(filter(_normalizes_rewards, reversed(wrappers)), None)


def score_boundary(game: gymnasium.Env, normalizer: Any | None) -> Any | None:
    """The wrapper inside which rewards are the game's own. None if they are so all the way out."""
    for layer in reversed(list(layers(game))):
        if layer is normalizer or type(layer) in (ClipReward, RecordEpisodeStatistics):
            return layer
    return None


class _FixedRewardEnv(gymnasium.Env):
    """Replaces a wrapper's game and returns `reward` at every step."""

    reward = 0.0

    def step(self, action: Any) -> Any:
        return None, self.reward, False, False, {}


def _normalizes_rewards(wrapper: gymnasium.Wrapper) -> bool:
    """Whether a detached copy of the wrapper transforms the same reward differently after different
    histories.

    Only likely wrappers are probed, because others may write logs or videos when they are stepped.
    """
    if isinstance(wrapper, NormalizeReward):
        return True
    names = " ".join([type(wrapper).__name__, *vars(wrapper)])
    if not (isinstance(wrapper, gymnasium.RewardWrapper) or _STATISTICS.search(names)):
        return False

    def answer(*history: float) -> float:
        stub = _FixedRewardEnv()
        detached = copy.deepcopy(wrapper, {id(wrapper.env): stub})
        for stub.reward in (*history, 0.5):
            reward = detached.step(0)[1]
        return as_reward(reward)

    try:
        return answer(1.0, 2.0) == answer(1.0, 2.0) != answer(-3.0, 9.0)
    except Exception:  # It reads the game's state, so it does more than scale rewards.
        return False


def freeze_observation_normalizers(game: gymnasium.Env) -> bool:
    """Make each `NormalizeObservation` pass observations through. Returns whether there was one."""
    stack, found = list(layers(game)), False
    for outer, layer in zip([None, *stack], stack, strict=False):
        if isinstance(layer, NormalizeObservation) and layer.update_running_mean:
            layer.update_running_mean, found = False, True
            # The clipping that often follows it would flatten observations that are no longer scaled.
            small = np.random.default_rng(0).uniform(-1, 1, layer.obs_rms.mean.shape).astype(np.float32)
            if type(outer) is TransformObservation and np.array_equal(outer.func(small), small):
                outer.func = np.asarray
        elif isinstance(layer, gymnasium.ObservationWrapper) and getattr(layer, "update_running_mean", True):
            refuse_running_statistics(layer)
    return found


def refuse_running_statistics(wrapper: Any) -> None:
    """Reject a custom wrapper with a `RunningMeanStd` (from any library), because it cannot be bypassed."""
    for value in vars(wrapper).values():
        parts = value.values() if isinstance(value, dict) else [value]
        if any(type(part).__name__ == "RunningMeanStd" for part in parts):
            raise InputError(
                f"the wrapper {type(wrapper).__name__} normalizes by running statistics, which differ in "
                "each copy of the game and make scores wrong. Remove it. For observations, set "
                "network.normalize=true, and for rewards reward_signal.extrinsic.strength."
            )


def gymnasium_mask(game: gymnasium.Env) -> Callable[[], Any] | None:
    """A getter for a mask that comes from a method, or from an observation that a wrapper hides."""
    stack = [layer for layer in layers(game) if layer.action_space == game.action_space]
    for layer in stack:
        if _MASK_METHOD in dir(layer):
            return lambda: value() if callable(value := getattr(layer, _MASK_METHOD)) else value
    for layer in stack if not _observes_mask(game) else ():
        if isinstance(layer, gymnasium.Wrapper) and _observes_mask(layer.env):
            recorder = RawStepRecorder.inside(layer)
            return lambda: recorder.observation[MASK]
    return None


def _observes_mask(game: gymnasium.Env) -> bool:
    return isinstance(game.observation_space, gymnasium.spaces.Dict) and MASK in game.observation_space.spaces


def pettingzoo_mask(game: Any) -> Callable[[Any], Any] | None:
    """A getter for an agent's mask. The game's method can take the agent, or return all masks, or return the
    current agent's."""
    method = next(filter(callable, (getattr(layer, _MASK_METHOD, None) for layer in layers(game))), None)
    if method is None or inspect.signature(method).parameters:
        return method

    def mask(agent: Any) -> Any:
        masks = method()
        return masks.get(agent, masks) if isinstance(masks, Mapping) else masks

    return mask
