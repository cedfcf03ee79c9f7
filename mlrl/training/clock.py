"""A run's time from its first step on, earlier sittings included."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from time import perf_counter
from typing import Any


class Clock:
    def __init__(self, seconds: float = 0.0, parts: Mapping[str, float] | None = None) -> None:
        self.parts: Any = Counter(parts or {})
        """Seconds by what they were spent on."""
        self._before = seconds
        self._started: float | None = None

    @property
    def seconds(self) -> float:
        return self._before + (0.0 if self._started is None else perf_counter() - self._started)

    def start(self) -> None:
        if self._started is None:
            self._started = perf_counter()

    def pause(self) -> None:
        self._before, self._started = self.seconds, None

    @contextmanager
    def spend(self, part: str) -> Iterator[None]:
        start = perf_counter()
        try:
            yield
        finally:
            self.parts[part] += perf_counter() - start
