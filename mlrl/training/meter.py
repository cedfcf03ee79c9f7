"""Gathers metrics between two summaries."""

import math
from typing import Any, Literal


class MetricAggregator:
    def __init__(self) -> None:
        self._totals: dict[str, tuple[float, int]] = {}

    def add(
        self, name: str, total: float, count: int = 1, how: Literal["mean", "last", "sum"] = "mean"
    ) -> None:
        """Add `count` values that sum to `total`."""
        before, counted = (0.0, 0) if how == "last" else self._totals.get(name, (0.0, 0))
        self._totals[name] = (before + float(total), 1 if how == "sum" else counted + count)

    def take(self) -> dict[str, float]:
        """Each metric since the last call. One that is not a finite number is left out."""
        means = {name: total / count for name, (total, count) in sorted(self._totals.items())}
        self._totals = {}
        return {name: mean for name, mean in means.items() if math.isfinite(mean)}

    def state_dict(self) -> dict[str, Any]:
        return dict(self._totals)

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._totals = dict(state)
