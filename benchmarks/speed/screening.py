"""Decides whether a policy reaches a goal. Stable-Baselines3's environment imports this too."""

import math
from collections.abc import Callable

_FIRST_EPISODES, _STANDARD_ERRORS = 24, 3


def score_if_near(play: Callable[[int], tuple[float, float]], goal: float, episodes: int) -> dict:
    """Play all `episodes` only if a few leave the goal possible. `play` gives their mean and deviation."""
    mean, std = play(_FIRST_EPISODES)
    if mean + _STANDARD_ERRORS * std / math.sqrt(_FIRST_EPISODES - 1) >= goal:
        mean, _ = play(episodes)
    return {"score": float(mean), "reached": bool(mean >= goal)}
