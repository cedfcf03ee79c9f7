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

from mlrl.core.samplers import Sampler
from mlrl.core.steps import Actions, Steps
from mlrl.envs.base import Environment, Frame, Stat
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

    def __init__(self, settings: PlayerSettings, seed: int, logs: Path | None) -> None:
        self._settings, self._seed = settings, seed
        self._registry = BehaviorRegistry()
        self.specs = self._registry.specs
        self._parameters: dict[str, Sampler] = {}
        self._facts: dict[str, str] = {}
        self._elapsed = self._cpu_seconds = 0.0
        self._inbox: SimpleQueue[Call] = SimpleQueue()
        self._players: list[PlayerHandle] = []
        self._waiting: dict[PlayerHandle, PlayerConnection] = {}
        """The players that are waiting for actions, in the order of their steps in the last frame."""
        if settings.host not in ("localhost", "127.0.0.1", "::1"):
            logger.warning(f"Listening on {settings.host}. Anyone who can reach it can pose as the game.")
        with ExitStack() as cleanup:
            atexit.register(self.close)
            cleanup.callback(atexit.unregister, self.close)
            logs = logs or Path(cleanup.enter_context(TemporaryDirectory(ignore_cleanup_errors=True)))
            for index in range(settings.num_envs):
                self._players.append(PlayerHandle(settings, index, logs, self._inbox))
                cleanup.callback(self._players[-1].close)
            for player in self._players:
                player.start()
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
            return self._receive()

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

    def close(self) -> None:
        players, self._players = self._players, []
        with self._cleanup:
            for player in players:
                player.endpoint.send_quit()
            deadline = time.monotonic() + QUIT_SECONDS
            for player in players:
                # A player ignores a quit command during the handshake, so do not wait for it.
                if player.process and player.connection and player.connection.started:
                    player.process.wait(deadline - time.monotonic())

    def _receive(self) -> Frame:
        parts: dict[str, list[Steps]] = defaultdict(list)
        lost: list[int] = []
        stats: list[Stat] = []
        partial: list[int] = []
        for player, call in self._calls():
            if call.message.header.status == STATUS_CLOSING:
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
        calls = []
        with suppress(Empty):
            calls.append(self._inbox.get(timeout=_WAIT_SECONDS))
            while not self._inbox.empty():
                calls.append(self._inbox.get())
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
        return [
            agent
            for player in self._players
            if player not in self._waiting
            for agent in player.check(silence)
        ]
