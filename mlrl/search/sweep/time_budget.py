"""A sweep's time, over all its sittings."""

import math

from mlrl.search.sweep.study import Study
from mlrl.utils.clock import awake_seconds

_CLOSING_SECONDS, _CLOSING_SHARE = 10, 0.1
"""Kept back for starting up and for the report: the smaller of these two."""
_SAVE_SECONDS = 30


class Clock:
    def __init__(self, study: Study, minutes: float | None) -> None:
        self._study = study
        self._saved = awake_seconds()
        self._zero = self._saved - (study.recall("seconds") or 0)
        allowed = 60 * minutes if minutes else math.inf
        self.budget = allowed - min(_CLOSING_SECONDS, _CLOSING_SHARE * allowed)

    @property
    def spent(self) -> float:
        return awake_seconds() - self._zero

    @property
    def left(self) -> float:
        return self.budget - self.spent

    def save(self, *, always: bool = True) -> None:
        if always or awake_seconds() > self._saved + _SAVE_SECONDS:
            self._study.remember("seconds", round(self.spent, 3))
            self._saved = awake_seconds()
