"""Checks of a game's rewards, as pure functions of arrays.

`reward` and `episode` have one entry for each transition. An episode's rows are adjacent and in order, and
episodes are numbered from 0.
"""

from typing import NamedTuple

import numpy as np

from mlrl.experience.returns import solve_along_links
from mlrl.experience.store import NO_ROW

_STEPS_PER_RARE_EVENT = 1500
_RARE_SHARE = 0.05
_LARGE_REWARD, _LARGE_RETURN = 200, 1500
_SMALL_REWARD, _SMALL_RETURN = 0.005, 0.25
_MARGIN = 1.2
_HORIZON = 100
"""The decisions that a gamma of 0.99 looks ahead."""
_LONG_WAIT = 230
"""The decisions after which that gamma leaves a tenth."""
_FAINT = 0.1
"""The discounted weight below which a reward is out of sight."""


def returns_to_go(reward: np.ndarray, episode: np.ndarray, gamma: float) -> np.ndarray:
    link = np.where(np.diff(episode, append=-1) == 0, np.arange(1, len(episode) + 1), NO_ROW)
    return solve_along_links(reward, np.full(len(reward), gamma), link)


def count_unusual(values: np.ndarray) -> int:
    """How many values differ from the median by more than rounding explains."""
    usual = np.sort(values)[len(values) // 2]
    return int(np.count_nonzero(np.abs(values - usual) > 1e-5 * np.abs(values).max()))


def is_rare(unusual: int, among: int, steps: int) -> bool:
    """Rare both as a share and in time: one win in a hundred short episodes is plenty to learn from."""
    return unusual <= _RARE_SHARE * among and unusual <= steps / _STEPS_PER_RARE_EVENT


def is_surely_rare(unusual: int, among: int) -> bool:
    """One success in 37 episodes may well be one in 10. This uses Agresti and Coull's estimate of a share."""
    return not unusual or (unusual + 2) / (among + 4) <= _RARE_SHARE


def is_misscaled(reward: np.ndarray, episode: np.ndarray) -> bool:
    """Whether rewards are too large or too small for a value function that is not normalized."""
    largest = float(np.abs(reward).max())
    value = np.sqrt(np.mean(returns_to_go(reward, episode, 0.99) ** 2))
    too_large = largest > _LARGE_REWARD or value > _LARGE_RETURN
    too_small = 0 < largest < _SMALL_REWARD and np.abs(np.bincount(episode, reward)).max() < _SMALL_RETURN
    return bool(too_large or too_small)


class CheapEnding(NamedTuple):
    penalty: float
    """What an ending costs beyond an ordinary step."""
    step_cost: float
    """What a step costs in the episodes that pay least."""
    steps_saved: int


def cheap_ending(
    reward: np.ndarray, episode: np.ndarray, terminated: np.ndarray, policy: np.ndarray
) -> CheapEnding | None:
    """Found when endings are punished, but by less than every way of playing on costs.

    The steps that an early ending saves must cost more than its penalty. They count only up to a learner's
    horizon, or somewhat beyond it if hardly any ending is a win. `policy` labels the policy of each row.
    """
    length, last = np.bincount(episode), np.flatnonzero(terminated)
    running = ~terminated
    changes = np.abs(np.diff(reward))[running[1:] & (np.diff(episode) == 0)]
    if len(last) < 5 or len(changes) < 100:
        return None
    before = np.where(length[episode[last]] > 1, reward[last - 1], np.median(reward[running]))
    drop = before - reward[last]
    trend = np.where(length[episode[last]] > 2, np.abs(reward[last - 2] - before), 0)
    noise = np.maximum(trend, np.quantile(changes, 0.75))
    punished = (reward[last] < 0) & (drop > 3 * noise + 1e-4 * np.abs(before))
    if punished.sum() < 5 or (punished.mean() < 0.8 and reward[last].mean() > before.mean()):
        return None  # Ending is the goal.

    by_episode, by_policy = (_means(reward[running], labels[running]) for labels in (episode, policy))
    step_cost = -max(np.quantile(by_episode, 0.9), by_policy.max())
    penalty = float(np.median(drop[punished]))
    saved = int(length.max() - length[episode[last[punished]]].min())
    horizon = _HORIZON if punished.mean() < 0.9 else 2.5 * _HORIZON
    pays = step_cost * min(saved, horizon) > _MARGIN * penalty
    return CheapEnding(penalty, float(step_cost), saved) if pays else None


def reward_delay(reward: np.ndarray, episode: np.ndarray, age: np.ndarray) -> int | None:
    """The decisions that must pass before the first reward that matters, if the game imposes such a wait.

    A policy that wanders also finds its rewards late, but at scattered times. If n such times were uniform up
    to the latest, the earliest would exceed a share s of it with probability (1 - s)^(n - 1). When most
    episodes run out of time unrewarded, the lucky ones crowd near the limit, so more evidence is needed.
    """
    surprise = np.abs(reward - np.median(reward))
    matters = surprise > 0.1 * surprise.max()
    if not matters.any():
        return None
    delays = age[matters][np.diff(episode[matters], prepend=-1) > 0] + 1
    earliest = int(delays.min())
    shaped = surprise[age + 1 < earliest].sum() > 0.2 * surprise.sum()
    mostly_paid = 2 * len(delays) > np.count_nonzero(age + 1 == earliest)
    by_chance = (1 - earliest / delays.max()) ** (len(delays) - 1) > (0.01 if mostly_paid else 1e-6)
    return None if shaped or by_chance else earliest


def is_beyond_horizon(delay: int, gamma: float) -> bool:
    """Whether the discount leaves little of a reward. A long wait must also fit into 1 / (1 - gamma)."""
    return gamma ** (delay - 1) < _FAINT or (delay * (1 - gamma) > 1 and delay > _LONG_WAIT)


def _means(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    counts = np.bincount(labels)
    return np.bincount(labels, values)[counts > 0] / counts[counts > 0]
