"""A run's time from its first step on, earlier sittings included and the computer's sleep left out."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from mlrl.utils.clock import awake_seconds


class Clock:
    def __init__(self, seconds: float = 0.0, parts: Mapping[str, float] | None = None) -> None:
        self.parts: Any = Counter(parts or {})
        """Seconds by what they were spent on."""
        self._before = seconds
        self._started: float | None = None

    @property
    def seconds(self) -> float:
        return self._before + (0.0 if self._started is None else awake_seconds() - self._started)

    def start(self) -> None:
        if self._started is None:
            self._started = awake_seconds()

    def pause(self) -> None:
        self._before, self._started = self.seconds, None

    @contextmanager
    def spend(self, part: str) -> Iterator[None]:
        start = awake_seconds()
        try:
            yield
        finally:
            self.parts[part] += awake_seconds() - start
