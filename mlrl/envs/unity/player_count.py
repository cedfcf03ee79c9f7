"""`env.num_envs=auto`: adds players while that raises the steps per second, and while memory allows."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

from mlrl.envs.unity.transport.handle import PlayerHandle
from mlrl.utils.clock import awake_seconds
from mlrl.utils.processes import affordable_processes, cores

logger = logging.getLogger("mlrl")

_WINDOW_SECONDS, _WINDOW_FRAMES = 1.0, 10
_MAX_PAUSE = 0.25
"""The most that the trainer's work between two frames counts, so that one long pause decides nothing."""
_MIN_GROWTH, _MAX_GROWTH = 1.2, 4
_MIN_GAIN, _MIN_EFFICIENCY = 0.1, 0.25
"""New players stay if they add a tenth to the rate, and each a quarter of what an earlier one gave."""
_WINDOWS = 3
"""The measurements before new players are closed or none are tried. Other work can slow any one window."""


@dataclass(frozen=True)
class Throughput:
    players: int
    rate: float
    """Decisions per second."""
    trainer_load: float
    """The share of the time in which the trainer did not wait for a player."""
    player_load: float
    """The cores that the players kept busy."""
    player_bytes: int
    """The memory of the largest player."""


class ThroughputMeter:
    """Measures one set of players, from the frame in which all of them have played."""

    def __init__(self, players: Sequence[PlayerHandle]) -> None:
        self._processes = [player.process for player in players if player.process]
        self._cpu_seconds = sum(process.usage()[0] for process in self._processes)
        self._last = awake_seconds()
        self._frames = self._decisions = 0
        self._waiting = self._working = 0.0

    def add(self, decisions: int, waited: float) -> Throughput | None:
        """Count a frame. Returns the result once there are enough of them."""
        before, self._last = self._last, awake_seconds()
        self._waiting += waited
        self._working += min(self._last - before - waited, _MAX_PAUSE)
        self._frames += decisions > 0
        self._decisions += decisions
        seconds = self._waiting + self._working
        if seconds < _WINDOW_SECONDS or self._frames < _WINDOW_FRAMES * len(self._processes):
            return None
        cpu_seconds, memory = zip(*(process.usage() for process in self._processes), strict=True)
        player_load = max(sum(cpu_seconds) - self._cpu_seconds, 0) / seconds
        return Throughput(
            len(memory), self._decisions / seconds, self._working / seconds, player_load, max(memory)
        )


class PlayerCount:
    """Starts with one player, tries as many as the idle time leaves room for, and keeps them if they pay.

    `runs` that play at once share this process's cores and memory. `reserved` cores are left for other work.
    """

    def __init__(self, limit: int, runs: int = 1, reserved: float = 0.0) -> None:
        self.wanted = 1
        self.kept = 1
        """The players that are known to pay. Any others are on trial."""
        self.settled = False
        self._runs = runs
        self._limits: dict[str, float] = {"that is the limit": limit}
        """The most players, by reason."""
        self._cores = max(cores() / runs - reserved, 0.5)
        self._kept_rate = 0.0
        self._windows = 0
        self._meter: ThroughputMeter | None = None

    def observe(self, players: Sequence[PlayerHandle], decisions: int, waited: float) -> None:
        if self._meter is None:
            if all(player.has_played for player in players):
                self._meter = ThroughputMeter(players)
        elif throughput := self._meter.add(decisions, waited):
            self._meter = None
            self.decide(throughput)

    def decide(self, now: Throughput) -> None:
        self._windows += 1
        needed = max(_MIN_GAIN, _MIN_EFFICIENCY * (now.players / self.kept - 1))
        if now.players == self.kept or now.rate >= (1 + needed) * self._kept_rate:
            self.kept, self._kept_rate = now.players, now.rate
            self._try_more(now)
        elif self._windows == _WINDOWS:
            self._try_fewer(now)

    def settle(self, reason: str) -> None:
        self.wanted, self.settled = self.kept, True
        logger.info(f"env.num_envs=auto: using {self.kept} player{'s' * (self.kept > 1)}, since {reason}.")

    def _try_more(self, now: Throughput) -> None:
        limits = self._limits | {
            "the trainer is busy": now.players / max(now.trainer_load, 1e-3),
            "the cores are busy": now.players * self._cores / max(now.trainer_load + now.player_load, 1e-3),
            "memory allows no more": now.players + affordable_processes(now.player_bytes) // self._runs,
        }
        reason = min(limits, key=limits.__getitem__)
        more = round(min(limits[reason], _MAX_GROWTH * now.players))
        if more >= _MIN_GROWTH * now.players:
            self._try(more)
        elif now.players > 1 or self._windows == _WINDOWS:
            self.settle(reason)

    def _try_fewer(self, now: Throughput) -> None:
        """If too many players were still a gain, half of the new ones may bring most of it."""
        reason, fewer = f"{now.players} were not much faster", (self.kept + now.players) // 2
        if fewer > self.kept and now.rate >= (1 + _MIN_GAIN) * self._kept_rate:
            self._limits[reason] = fewer
            self._try(fewer)
        else:
            self.settle(reason)

    def _try(self, players: int) -> None:
        self.wanted, self._windows = players, 0
        logger.info(f"env.num_envs=auto: trying {players} players.")
