"""The port that one player dials. It holds each call open until the trainer answers it."""

import threading
import time
from dataclasses import dataclass
from queue import SimpleQueue

from google.protobuf.message import DecodeError

from mlrl.envs.unity.protocol.messages import CARRY_ON, CLOSING, Command, Proto, UnityMessage
from mlrl.envs.unity.transport.server import GrpcServer, Respond, is_connected, listen

_GOODBYE = UnityMessage(header={"status": CLOSING}, unity_input={"rl_input": {"command": Command.QUIT}})
_TAKEOVER_SECONDS = 1.0


@dataclass(frozen=True, eq=False)
class Call:
    message: Proto
    respond: Respond


def greeting(message: Proto) -> Proto | None:
    """The `InitializationOutput` of a player's first message, or None for any other message."""
    hello = message.unity_output.rl_initialization_output
    return hello if hello.communication_version and not message.unity_output.HasField("rl_output") else None


class Port:
    """Belongs to the first connection that greets it, and refuses the others while that one is open.

    With `takeovers`, the same greeting again replaces a connection that has gone quiet. That is how an
    Editor comes back after a crash, which nothing announces.
    """

    def __init__(self, host: str, number: int | None, inbox: SimpleQueue[Call], takeovers: bool) -> None:
        self.held: Call | None = None
        """The call that waits for an answer. It is also put in `inbox`."""
        self._inbox = inbox
        self._takeovers = takeovers
        self._lock = threading.Lock()
        self._peer: str | None = None
        self._version = ""
        self._answered = 0.0
        self._dismissing = False
        self._server = GrpcServer(self._hear)
        self.number = listen(self._server.bind, host, number)
        self._server.start()

    def answer(self, reply: Proto) -> None:
        """Answer the held call, if there is one."""
        with self._lock:
            call, self.held = self.held, None
            self._answered = time.monotonic()
        if call:
            call.respond(reply.SerializeToString())

    def dismiss(self) -> None:
        """Tell the player to quit, now or at its next call."""
        with self._lock:
            self._dismissing = True
        self.answer(_GOODBYE)

    def vacate(self) -> None:
        """Wait for a new player, after `dismiss`."""
        with self._lock:
            self._peer, self._dismissing = None, False

    def close(self) -> None:
        self.dismiss()
        self._server.stop()

    def _hear(self, peer: str, request: bytes, respond: Respond) -> None:
        try:
            message = UnityMessage.FromString(request)
        except DecodeError:
            respond(None)
            return
        with self._lock:
            if self.held or not (peer == self._peer or self._admits(message)):
                respond(None)
            elif self._dismissing:
                respond(_GOODBYE.SerializeToString())
            else:
                self._peer, self.held = peer, Call(message, respond)
                self._inbox.put(self.held)

    def _admits(self, message: Proto) -> bool:
        """Whether a message on a new connection is the player's."""
        hello = greeting(message)
        version = hello.communication_version if hello else ""
        if self._peer is None:
            self._version = version
            return bool(version)
        if version:
            quiet = time.monotonic() - self._answered
            return self._takeovers and quiet > _TAKEOVER_SECONDS and version == self._version
        # Nothing ties a game to one connection: gRPC dials again whenever it has lost or closed the last.
        return message.header.status in (CARRY_ON, CLOSING) and not is_connected(self._peer, self.number)
