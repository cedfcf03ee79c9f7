"""How PPO and POCA choose the settings that are `auto`. No rule depends on the units of a game."""

import math
from typing import Any

import numpy as np
from torch import nn

from mlrl.algorithms.common.targets import RewardStream
from mlrl.experience.store import Experience
from mlrl.networks.tape import recordable

FIRST_ROLLOUT = 384
"""Transitions in the first updates, with 12 agents."""
IMAGE_ROLLOUTS = 4
"""How many times larger a rollout with images is. Their encoder learns poorly from a small one."""
MINIBATCHES = 4
GROWTH_STEPS = 8000
"""The step from which rollouts grow."""
MAX_ROLLOUT, MAX_ROLLOUT_BYTES, MAX_MINIBATCH = 1 << 16, 1 << 28, 512
FIRST_RATE, MIN_RATE, MAX_RATE = 2e-3, 1e-5, 5e-3
MIN_RANDOMNESS = 0.05
"""The share of `MAX_RATE` that a deterministic policy may use."""
MIN_ADVANTAGE = 0.02
"""Advantages below this share of the largest return are mostly noise, and are not scaled up."""
UNEVENTFUL_RATE = 0.2
"""The share of the policy's learning rate for an uneventful rollout."""
CRITIC_RATE = 2e-3
"""For a width of 64."""
MAX_KL = 3.0
"""The multiple of the target KL divergence after which an update leaves the policy alone."""
MIN_HORIZON, MAX_HORIZON = 20.0, 300.0
SURVIVAL_HORIZON = 45.0
"""The longest horizon in the first 10,000 steps of a game that mostly pays for staying alive."""
TRACE_WEIGHT = 0.6
"""Lambda is 1 - this / sqrt(horizon)."""


def rollout_size(step: int, agents: int, row_bytes: int, *, images: bool = False) -> int:
    """Transitions for an update. Later updates need more of them, because they have less left to gain.

    Many agents get fewer steps each. The size has three binary digits, so that few shapes are recorded.
    """
    first = FIRST_ROLLOUT * (IMAGE_ROLLOUTS if images else 1)
    size = first * math.sqrt(max(agents / 12, 0.5)) * _growth(step)
    size = max(min(size, MAX_ROLLOUT, MAX_ROLLOUT_BYTES / row_bytes), 4 * MINIBATCHES)
    unit = 2 ** (int(math.log2(size)) - 2)
    return round(size / unit) * unit


def minibatch_size(rollout: int, step: int) -> int:
    """An equal part of the rollout. More agents bring more minibatches, and not larger ones."""
    wanted = min(FIRST_ROLLOUT / MINIBATCHES * _growth(step), MAX_MINIBATCH)
    return max(rollout // max(MINIBATCHES, round(rollout / wanted)), 1)


def _growth(step: int) -> float:
    return math.sqrt(max(step / GROWTH_STEPS, 1))


def critic_rate(width: int) -> float:
    return CRITIC_RATE * math.sqrt(min(64 / width, 1))


def randomness(log_prob: np.ndarray, continuous: int) -> float:
    """From 0 for a deterministic policy to 1, given the log-probabilities [N, parts] of its actions.

    A continuous action counts as 1, and a branch as twice the chance that two of its samples differ.
    """
    branches = np.minimum(2 * (1 - np.exp(log_prob[:, continuous:]).mean(axis=0)), 1)
    return float(continuous + branches.sum()) / log_prob.shape[1]


def is_uneventful(stream: RewardStream, rows: np.ndarray) -> bool:
    """Whether every agent survived and was paid the same for each step, as in a solved balancing game.

    Such a rollout hardly moves the policy, so the learning rate would rise until the next failure wrecked
    it. Its observations would also crowd the rare difficult states out of the normaliser's statistics.
    """
    reward = stream.reward[rows]
    return bool(reward.min() > 0.999 * abs(reward.max())) and not stream.terminated.any()


def trace_decay(gamma: float) -> float:
    """GAE's lambda. The further a critic must see, the less its estimates can be trusted."""
    return 1 - TRACE_WEIGHT * math.sqrt(1 - gamma)


def reward_spacing(reward: np.ndarray) -> float:
    """The steps between the rewards that stand out: n for one in every n steps, and about 1 for dense ones.

    It is E[d^2] / E[|d|]^2 for the deviations d from the median, so large rewards count for more.
    """
    deviation = np.abs(reward - np.median(reward), dtype=np.float64)
    return float(np.square(deviation).mean() / deviation.mean() ** 2) if deviation.any() else math.inf


def needed_horizon(experience: Experience, step: int, current: float = MAX_HORIZON) -> float:
    """How many steps an agent must look ahead: to its next reward, and to an ending that it can cause."""
    rows = experience.transitions()
    reward = experience["reward"][rows] + experience["group_reward"][rows]
    length = 2 * experience["age"][rows].mean() + 1  # Unlike the lengths of endings, this is always known.
    terminated = experience["terminated"].sum() / max(experience["ending"].sum(), 1)
    horizon = max(min(reward_spacing(reward), length), terminated * length, min(length / 20, 50))
    usual = np.median(reward)
    ordinary = np.isclose(reward, usual, rtol=1e-3, atol=0)
    if usual > 0 and ordinary.mean() > 0.5:
        # A short horizon needs less data, but rewards putting off a bad ending. Here that is the aim.
        horizon = min(horizon, SURVIVAL_HORIZON * math.sqrt(max(step / 10_000, 1)))
        # A failure early in an episode has a recent cause, however long the other episodes last.
        eventful = experience["terminated"][experience["next"][rows]] | ~ordinary
        ages = experience["age"][rows[eventful]]
        horizon = min(horizon, 2 * ages.mean() + 1 if len(ages) else current)
    return min(max(horizon, MIN_HORIZON), MAX_HORIZON)


@recordable
class Adaptation(nn.Module):
    """The settings that follow the run, and are saved with it. Nothing reads one that the user has typed."""

    def __init__(self) -> None:
        super().__init__()
        # Assigning to an attribute would discard the kernel recordings of a loss that never reads it.
        self._state = {"learning_rate": FIRST_RATE, "horizon": 0.0}

    @property
    def learning_rate(self) -> float:
        return self._state["learning_rate"]

    @property
    def gamma(self) -> float:
        return 1 - 1 / max(self._state["horizon"], MIN_HORIZON)

    def follow_kl(self, kl: float, target: float, randomness: float) -> None:
        """Steer the learning rate towards the target. The KL divergence grows with its square.

        A nearly deterministic policy shows no divergence until it breaks, so it has a lower maximum rate.
        """
        factor = min(max(math.sqrt(target / max(kl, 1e-12)), 0.6), 1.3)
        most = MAX_RATE * max(randomness, MIN_RANDOMNESS)
        self._state["learning_rate"] = min(max(self.learning_rate * factor, MIN_RATE), most)

    def follow_episodes(self, experience: Experience, step: int) -> None:
        """The horizon rises quickly and falls slowly, since one rollout may hold no ending or reward."""
        needed = float(needed_horizon(experience, step, self._state["horizon"] or MAX_HORIZON))
        horizon = self._state["horizon"] or needed
        self._state["horizon"] = horizon * (needed / horizon) ** (0.3 if needed > horizon else 0.03)

    def get_extra_state(self) -> Any:
        return dict(self._state)

    def set_extra_state(self, state: Any) -> None:
        self._state.update(state)

    def _load_from_state_dict(self, state_dict: Any, prefix: str, *args: Any) -> None:
        """A checkpoint without this state has adapted nothing."""
        super()._load_from_state_dict({f"{prefix}_extra_state": {}, **state_dict}, prefix, *args)
