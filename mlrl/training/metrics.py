"""Accumulates a run's metrics and its time."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Literal

from mlrl.utils.clock import awake_seconds


class MetricAggregator:
    """Gathers metrics between two summaries."""

    def __init__(self) -> None:
        self._totals: dict[str, tuple[float, int]] = {}

    def add(
        self, name: str, total: float, count: int = 1, how: Literal["mean", "last", "sum"] = "mean"
    ) -> None:
        """Add `count` values that sum to `total`."""
        before, counted = (0.0, 0) if how == "last" else self._totals.get(name, (0.0, 0))
        self._totals[name] = (before + float(total), 1 if how == "sum" else counted + count)

    def flush(self) -> dict[str, float]:
        """Each metric since the last call. One that is not a finite number is left out."""
        means = {name: total / count for name, (total, count) in sorted(self._totals.items())}
        self._totals = {}
        return {name: mean for name, mean in means.items() if math.isfinite(mean)}

    def state_dict(self) -> dict[str, Any]:
        return dict(self._totals)

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._totals = dict(state)


class TrainingTimer:
    """A run's time from its first step on. It includes time before a resume, and not the computer's sleep."""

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
    def measure(self, part: str) -> Iterator[None]:
        start = awake_seconds()
        try:
            yield
        finally:
            self.parts[part] += awake_seconds() - start
