"""The numbers in an episode's last `info`, as statistics."""

import math
from collections.abc import Iterator, Mapping
from numbers import Real
from typing import Any

import numpy as np

from mlrl.core.events import INFO
from mlrl.envs.base import Stat


def episode_stats(info: Any, behavior: str, agent: int) -> list[Stat]:
    numbers = _numbers("", info) if isinstance(info, Mapping) else ()
    return [Stat(INFO + name, value, behavior=behavior, agent=agent) for name, value in numbers]


def _numbers(name: str, value: Any, depth: int = 2) -> Iterator[tuple[str, float]]:
    """True counts as 1, so that the mean of a flag is a rate. A nested dict's keys are joined by a slash."""
    if isinstance(value, Mapping) and depth:
        for key, item in value.items():
            if isinstance(key, str):
                yield from _numbers(f"{name}/{key}" if name else key, item, depth - 1)
    elif isinstance(value, np.ndarray | np.bool_) and value.size == 1:
        yield from _numbers(name, value.item(), 0)
    elif isinstance(value, Real) and math.isfinite(value):
        yield name, float(value)
