"""Checks of how long a game's episodes are, as pure functions of their lengths in decisions."""

import numpy as np

ENDLESS = 1100
"""Unity's examples and Gymnasium's tasks commonly stop an episode after 1,000 decisions."""
_INSTANT = 3


def are_endless(length: np.ndarray, ended: np.ndarray) -> bool:
    return not ended.any() and bool(length.max() >= ENDLESS)


def instant_length(length: np.ndarray) -> int | None:
    """The length that nearly all of these finished episodes have, if it is only a few decisions.

    A short game such as blackjack has lengths that depend on the play.
    """
    if len(length) < 50:
        return None
    counts = np.bincount(length)
    usual = int(counts.argmax())
    return usual if usual <= _INSTANT and counts[usual] >= 0.9 * len(length) else None
