"""The Unity Editor, or any number of players, as one environment."""

import atexit
import logging
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from tempfile import TemporaryDirectory

import numpy as np

from mlrl.core.errors import MlrlError
from mlrl.core.samplers import Sampler
from mlrl.core.steps import Actions, Steps
from mlrl.envs.base import Environment, Frame, Stat
from mlrl.envs.unity.player_count import PlayerCount
from mlrl.envs.unity.protocol.messages import STATUS_CLOSING, Proto
from mlrl.envs.unity.transport.connection import BehaviorRegistry, PlayerConnection
from mlrl.envs.unity.transport.endpoint import Call, handshake_request
from mlrl.envs.unity.transport.handle import QUIT_SECONDS, PlayerHandle
from mlrl.envs.unity.transport.settings import PlayerSettings
from mlrl.utils.clock import awake_seconds

_WAIT_SECONDS = 0.2
_MAX_SILENCE_PER_FRAME = 1.0
"""A longer gap between frames means that the trainer was busy or suspended, so it does not count."""

logger = logging.getLogger("mlrl")


class UnityEnvironment(Environment):
    """A frame has the steps of every player that is waiting for actions. Slower players join a later
    frame."""

    reseeds = False

    def __init__(
        self, settings: PlayerSettings, seed: int, logs: Path | None, count: PlayerCount | None = None
    ) -> None:
        self._settings, self._seed = settings, seed
        grows = settings.max_copies > settings.initial_copies
        self._count = count or (PlayerCount(settings.max_copies) if grows else None)
        self._registry = BehaviorRegistry()
        self.specs = self._registry.specs
        self._parameters: dict[str, Sampler] = {}
        self._facts: dict[str, str] = {}
        self._elapsed = self._cpu_seconds = self._waited = 0.0
        self._inbox: SimpleQueue[Call] = SimpleQueue()
        self._players: list[PlayerHandle] = []
        self._waiting: dict[PlayerHandle, PlayerConnection] = {}
        """The players that are waiting for actions, in the order of their steps in the last frame."""
        if settings.host not in ("localhost", "127.0.0.1", "::1"):
            logger.warning(f"Listening on {settings.host}. Anyone who can reach it can pose as the game.")
        with ExitStack() as cleanup:
            atexit.register(self.close)
            cleanup.callback(atexit.unregister, self.close)
            self._logs = logs or Path(cleanup.enter_context(TemporaryDirectory(ignore_cleanup_errors=True)))
            cleanup.callback(self._remove_players, 0)
            self._add_players(settings.initial_copies)
            self._cleanup = cleanup.pop_all()
        self._last_check = awake_seconds()

    def reset(self, seed: int | None = None) -> None:
        """Unity accepts a seed only in the handshake."""
        self._seed = self._seed if seed is None else seed
        for player in self._players:
            if player.connection:
                player.connection.drop_episodes()
                player.connection.resetting = True
        self.send({})

    def receive(self) -> Frame:
        with self._timed():
            frame = self._receive(self._resize(self._count) if self._count else [])
        if self._count and not self._count.settled:
            decisions = sum(int(np.count_nonzero(~steps.ending)) for steps in frame.steps.values())
            self._count.observe(self._players, decisions, self._waited)
        return frame

    def send(self, actions: Mapping[str, Actions]) -> None:
        with self._timed():
            taken: dict[str, int] = {}
            for player, connection in self._waiting.items():
                player.endpoint.answer(connection.reply(actions, taken))
            self._waiting.clear()

    def set_parameters(self, parameters: Mapping[str, Sampler]) -> None:
        self._parameters.update(parameters)
        for player in self._players:
            if player.connection:
                player.connection.set_parameters(parameters)

    def facts(self) -> dict[str, str]:
        return dict(self._facts)

    def seconds(self) -> dict[str, float]:
        """`transport` is this thread's CPU time spent on messages, and `game` is the time that it waited."""
        return {"game": max(self._elapsed - self._cpu_seconds, 0.0), "transport": self._cpu_seconds}

    def chosen_copies(self) -> int | None:
        return self._count.kept if self._count and self._count.settled else None

    def close(self) -> None:
        self._cleanup.close()

    def _add_players(self, total: int) -> None:
        first = len(self._players)
        for index in range(first, total):
            self._players.append(PlayerHandle(self._settings, index, self._logs, self._inbox))
        for player in self._players[first:]:
            player.start()

    def _remove_players(self, kept: int) -> None:
        self._players, players = self._players[:kept], self._players[kept:]
        with ExitStack() as cleanup:
            for player in players:
                cleanup.callback(player.close)
                player.endpoint.send_quit()
            deadline = time.monotonic() + QUIT_SECONDS
            for player in players:
                # A player ignores a quit command during the handshake, so do not wait for it.
                if player.process and player.connection and player.connection.started:
                    player.process.wait(deadline - time.monotonic())

    def _resize(self, count: PlayerCount) -> list[int]:
        """Start or stop players until there are as many as `count` wants. Returns the agents lost."""
        if count.wanted == len(self._players):
            return []
        with self._on_trial(len(self._players)):
            self._add_players(count.wanted)
        leaving = [player.connection for player in self._players[count.wanted :] if player.connection]
        self._remove_players(count.wanted)
        return [agent for connection in leaving for agent in connection.drop_episodes()]

    @contextmanager
    def _on_trial(self, index: int) -> Iterator[None]:
        """The failure of a player that `auto` is still trying ends the trial, and not the run."""
        try:
            yield
        except MlrlError as error:
            if self._count is None or index < self._count.kept:
                raise
            if not self._count.settled:
                logger.warning(str(error))
                self._count.settle("another one failed")

    def _receive(self, lost: list[int]) -> Frame:
        parts: dict[str, list[Steps]] = defaultdict(list)
        stats: list[Stat] = []
        partial: list[int] = []
        for player, call in self._calls():
            if call.message.header.status == STATUS_CLOSING:
                with self._on_trial(player.index):
                    lost += player.on_closing()
            elif handshake := handshake_request(call.message):
                lost += self._connect(player, handshake)
            elif connection := player.connection:
                steps, reported = connection.read(call.message.unity_output)
                stats += reported
                partial += connection.partial
                for behavior, part in steps:
                    parts[behavior].append(part)
                if steps:
                    player.has_played, player.silence = True, 0.0
                    self._waiting[player] = connection
                else:
                    player.endpoint.answer(connection.reply({}, {}))
        frame = {behavior: Steps.concatenate(steps) for behavior, steps in parts.items()}
        return Frame(frame, lost + self._check_players(), stats, partial)

    def _calls(self) -> Iterator[tuple[PlayerHandle, Call]]:
        """Wait briefly for one call, then take any others that have arrived."""
        calls, start = [], awake_seconds()
        with suppress(Empty):
            calls.append(self._inbox.get(timeout=_WAIT_SECONDS))
            while not self._inbox.empty():
                calls.append(self._inbox.get())
        self._waited = awake_seconds() - start
        # A call that is no longer pending came from a player that has since been restarted.
        return (
            (player, call) for call in calls for player in self._players if player.endpoint.pending is call
        )

    def _connect(self, player: PlayerHandle, handshake: Proto) -> list[int]:
        """Complete a handshake. If the Editor reconnects after a crash, returns the agents that were lost."""
        connection = PlayerConnection(
            self._settings, handshake, player.seed(self._seed), player.index, self._registry
        )
        connection.set_parameters(self._parameters)
        self._facts = {"unity_package": connection.package, "unity_communicator": connection.communicator}
        if not player.process:
            logger.info(f"Connected to the Unity Editor, with package {connection.package}.")
        lost = player.connection.drop_episodes() if player.connection else []
        player.connection, player.silence = connection, 0.0
        player.endpoint.answer(connection.handshake_reply())
        return lost

    @contextmanager
    def _timed(self) -> Iterator[None]:
        """Measure CPU time too, or a player that shares this thread's core would be counted as transport."""
        playing = any(player.has_played for player in self._players)
        began, cpu = awake_seconds(), time.thread_time()
        yield
        if playing:
            self._cpu_seconds += time.thread_time() - cpu
            self._elapsed += awake_seconds() - began

    def _check_players(self) -> list[int]:
        now = awake_seconds()
        silence, self._last_check = min(now - self._last_check, _MAX_SILENCE_PER_FRAME), now
        lost: list[int] = []
        for player in self._players:
            if player not in self._waiting:
                with self._on_trial(player.index):
                    lost += player.check(silence)
        return lost
