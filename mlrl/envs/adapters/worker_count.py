"""Chooses how many processes step the copies of a Python game, from the time that one copy takes."""

import math
import sys
import time
from dataclasses import dataclass
from itertools import islice
from statistics import median
from typing import Self

from mlrl.envs.base import Environment
from mlrl.envs.random_play import play_randomly

MIN_STEP_SECONDS = 3e-4
"""A faster game never gets workers."""
_MESSAGE_SECONDS = 2e-4
"""What each worker adds to a frame."""
_MIN_GAIN = 1.2
_MAX_WAITING_WORKERS = 16
_MIN_STEPS, _MAX_STEPS, _MEASURING_SECONDS = 3, 40, 0.1


@dataclass(frozen=True)
class StepTime:
    """The seconds that a step of one copy takes, and the part of them that it keeps a core busy."""

    elapsed: float
    busy: float

    @classmethod
    def measure(cls, game: Environment) -> Self:
        """Other programs do not count: they delay few steps of a fast game, and the time of a game that never
        waits is its CPU time."""
        frames, times = play_randomly(game), list[float]()
        next(frames)  # The first one only resets the game.
        cpu, waits = time.thread_time(), _count_waits()
        for seconds in islice(frames, _MAX_STEPS):
            times.append(seconds)
            if len(times) >= _MIN_STEPS and sum(times) > _MEASURING_SECONDS:
                break
        busy = min((time.thread_time() - cpu) / len(times), median(times))
        never_waits = _count_waits() - waits < len(times) / 2 and sys.platform != "win32"
        return cls(busy if never_waits else median(times), busy)


def _count_waits() -> int:
    """How often this process has given up its core of its own accord. Windows does not tell."""
    if sys.platform == "win32":
        return 0
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw


def choose_workers(step: StepTime, copies: int, cores: int, limit: int) -> int:
    """The number of processes, up to `limit`, that gives the shortest frame. Only waiting games gain from
    more processes than cores."""

    def frame_seconds(workers: int) -> float:
        longest = max(math.ceil(copies / workers) * step.elapsed, copies * step.busy / cores)
        return longest + (workers - 1) * _MESSAGE_SECONDS

    if step.elapsed < MIN_STEP_SECONDS:
        return 1
    most = cores if step.busy > step.elapsed / 2 else max(cores, _MAX_WAITING_WORKERS)
    best = min(range(1, max(min(copies, most, limit), 1) + 1), key=frame_seconds)
    return best if frame_seconds(1) >= _MIN_GAIN * frame_seconds(best) else 1
