"""Checks of how long a game's episodes are, as pure functions of their lengths in decisions."""

import numpy as np

ENDLESS = 1100
"""Unity's examples and Gymnasium's tasks commonly stop an episode after 1,000 decisions."""
MAX_WAIT = 100_000
"""The most steps that are recorded to find out whether episodes end."""
_SLACK = 1.05
_INSTANT = 3


def are_endless(length: np.ndarray, ended: np.ndarray) -> bool:
    return not ended.any() and bool(length.max() >= ENDLESS)


def steps_to_see_an_end(length: np.ndarray, ended: np.ndarray) -> int:
    """The steps after which these episodes will have ended or count as endless. 0 if that is already known.

    The agents of a scene share the steps, so with many agents each has made only a few decisions.
    """
    if ended.any() or are_endless(length, ended):
        return 0
    return int(length.sum() * _SLACK * ENDLESS / length.max())


def instant_length(length: np.ndarray) -> int | None:
    """The length that nearly all of these finished episodes have, if it is only a few decisions.

    A short game such as blackjack has lengths that depend on the play.
    """
    if len(length) < 50:
        return None
    counts = np.bincount(length)
    usual = int(counts.argmax())
    return usual if usual <= _INSTANT and counts[usual] >= 0.9 * len(length) else None
