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
from mlrl.envs.unity.protocol.messages import CLOSING, Proto
from mlrl.envs.unity.settings import UnitySettings
from mlrl.envs.unity.transport.connection import Roster, Session
from mlrl.envs.unity.transport.endpoint import Call, greeting
from mlrl.envs.unity.transport.handle import QUIT_SECONDS, Worker
from mlrl.utils.clock import awake_seconds

_WAIT_SECONDS = 0.2
_LONGEST_TICK = 1.0
"""A longer gap between frames is the trainer's doing, or a sleeping computer's, not a player's silence."""

logger = logging.getLogger("mlrl")


class UnityEnvironment(Environment):
    """A frame holds every player that is waiting. The others play on, and join a later frame."""

    reseeds = False

    def __init__(self, settings: UnitySettings, seed: int, logs: Path | None) -> None:
        self._settings, self._seed = settings, seed
        self._roster = Roster()
        self.specs = self._roster.specs
        self._parameters: dict[str, Sampler] = {}
        self._facts: dict[str, str] = {}
        self._elapsed = self._worked = 0.0
        self._inbox: SimpleQueue[Call] = SimpleQueue()
        self._workers: list[Worker] = []
        self._asking: dict[Worker, Session] = {}
        """The players of the last frame, in the order of their rows."""
        if settings.host not in ("localhost", "127.0.0.1", "::1"):
            logger.warning(f"Listening on {settings.host}. Whoever can reach it can pose as the game.")
        with ExitStack() as cleanup:
            atexit.register(self.close)
            cleanup.callback(atexit.unregister, self.close)
            logs = logs or Path(cleanup.enter_context(TemporaryDirectory(ignore_cleanup_errors=True)))
            for index in range(settings.num_envs):
                self._workers.append(Worker(settings, index, logs, self._inbox))
                cleanup.callback(self._workers[-1].close)
            for worker in self._workers:
                worker.start()
            self._cleanup = cleanup.pop_all()
        self._watched = awake_seconds()

    def reset(self, seed: int | None = None) -> None:
        """Unity takes a seed only as it connects."""
        self._seed = self._seed if seed is None else seed
        for worker in self._workers:
            if worker.session:
                worker.session.drop_episodes()
                worker.session.resetting = True
        self.send({})

    def receive(self) -> Frame:
        with self._timed():
            return self._receive()

    def send(self, actions: Mapping[str, Actions]) -> None:
        with self._timed():
            taken: dict[str, int] = {}
            for worker, session in self._asking.items():
                worker.port.answer(session.reply(actions, taken))
            self._asking.clear()

    def set_parameters(self, parameters: Mapping[str, Sampler]) -> None:
        self._parameters.update(parameters)
        for worker in self._workers:
            if worker.session:
                worker.session.set_parameters(parameters)

    def facts(self) -> dict[str, str]:
        return dict(self._facts)

    def seconds(self) -> dict[str, float]:
        """`transport` is this thread's own work on messages, and `game` is its waiting."""
        return {"game": max(self._elapsed - self._worked, 0.0), "transport": self._worked}

    def close(self) -> None:
        workers, self._workers = self._workers, []
        with self._cleanup:
            for worker in workers:
                worker.port.dismiss()
            deadline = time.monotonic() + QUIT_SECONDS
            for worker in workers:
                # A player that is sent away during the handshake plays on, so waiting for it is no use.
                if worker.process and worker.session and worker.session.started:
                    worker.process.wait(deadline - time.monotonic())

    def _receive(self) -> Frame:
        parts: dict[str, list[Steps]] = defaultdict(list)
        lost: list[int] = []
        stats: list[Stat] = []
        partial: list[int] = []
        for worker, call in self._calls():
            if call.message.header.status == CLOSING:
                lost += worker.part()
            elif hello := greeting(call.message):
                lost += self._welcome(worker, hello)
            elif session := worker.session:
                steps, reported = session.read(call.message.unity_output)
                stats += reported
                partial += session.partial
                for behavior, part in steps:
                    parts[behavior].append(part)
                if steps:
                    worker.has_played, worker.silence = True, 0.0
                    self._asking[worker] = session
                else:
                    worker.port.answer(session.reply({}, {}))
        frame = {behavior: Steps.concatenate(steps) for behavior, steps in parts.items()}
        return Frame(frame, lost + self._watch(), stats, partial)

    def _calls(self) -> Iterator[tuple[Worker, Call]]:
        """Wait a moment for one call, then take those that are already there."""
        calls = []
        with suppress(Empty):
            calls.append(self._inbox.get(timeout=_WAIT_SECONDS))
            while not self._inbox.empty():
                calls.append(self._inbox.get())
        # A call that no port holds is the last of a player that has been restarted since.
        return ((worker, call) for call in calls for worker in self._workers if worker.port.held is call)

    def _welcome(self, worker: Worker, hello: Proto) -> list[int]:
        """Returns the agents of the Editor's last session, if it crashed and has come back."""
        session = Session(self._settings, hello, worker.seed(self._seed), worker.index, self._roster)
        session.set_parameters(self._parameters)
        self._facts = {"unity_package": session.package, "unity_communicator": session.communicator}
        if not worker.process:
            logger.info(f"Connected to the Unity Editor, with package {session.package}.")
        lost = worker.session.drop_episodes() if worker.session else []
        worker.session, worker.silence = session, 0.0
        worker.port.answer(session.welcome())
        return lost

    @contextmanager
    def _timed(self) -> Iterator[None]:
        """By the clock alone, a player that takes this thread's core would be counted as transport."""
        playing = any(worker.has_played for worker in self._workers)
        began, worked = awake_seconds(), time.thread_time()
        yield
        if playing:
            self._worked += time.thread_time() - worked
            self._elapsed += awake_seconds() - began

    def _watch(self) -> list[int]:
        now = awake_seconds()
        tick, self._watched = min(now - self._watched, _LONGEST_TICK), now
        return [
            agent for worker in self._workers if worker not in self._asking for agent in worker.watch(tick)
        ]
