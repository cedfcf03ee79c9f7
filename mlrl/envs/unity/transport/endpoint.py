"""The gRPC endpoint of one player. Each call stays open until the trainer answers it."""

import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from queue import SimpleQueue

import grpc
from google.protobuf.message import DecodeError

from mlrl.envs.unity.protocol.messages import STATUS_CLOSING, STATUS_OK, Command, Proto, UnityMessage
from mlrl.envs.unity.transport.server import GrpcServer, is_connected

_QUIT = UnityMessage(header={"status": STATUS_CLOSING}, unity_input={"rl_input": {"command": Command.QUIT}})
_TAKEOVER_SECONDS = 1.0


@dataclass(frozen=True, eq=False)
class Call:
    message: Proto
    reply: SimpleQueue[bytes]


def handshake_request(message: Proto) -> Proto | None:
    """The `InitializationOutput` of a player's first message, or None for any other message."""
    handshake = message.unity_output.rl_initialization_output
    return (
        handshake
        if handshake.communication_version and not message.unity_output.HasField("rl_output")
        else None
    )


class PlayerEndpoint:
    """Serves the first connection that sends a handshake, and rejects others while that one is open.

    With `takeovers`, a new handshake of the same version replaces a connection that has gone quiet. This lets
    the Editor reconnect after a crash, which the trainer cannot otherwise detect.
    """

    def __init__(self, host: str, port: int | None, inbox: SimpleQueue[Call], takeovers: bool) -> None:
        self.pending: Call | None = None
        """The call that waits for an answer. It is also put in `inbox`."""
        self._inbox = inbox
        self._takeovers = takeovers
        self._lock = threading.Lock()
        self._peer: str | None = None
        self._version = ""
        self._answered = 0.0
        self._quitting = False
        self._server = GrpcServer(self._exchange, host, port)
        self.port = self._server.port

    def answer(self, reply: Proto) -> None:
        """Answer the pending call, if there is one."""
        with self._lock:
            call, self.pending = self.pending, None
            self._answered = time.monotonic()
        if call:
            call.reply.put(reply.SerializeToString())

    def send_quit(self) -> None:
        """Tell the player to quit, now or at its next call."""
        with self._lock:
            self._quitting = True
        self.answer(_QUIT)

    def reopen(self) -> None:
        """Accept a new player after `send_quit`."""
        with self._lock:
            self._peer, self._quitting = None, False

    def close(self) -> None:
        self.send_quit()
        self._server.stop()

    def _exchange(self, request: bytes, context: grpc.ServicerContext) -> bytes | None:
        with suppress(DecodeError):
            call = Call(UnityMessage.FromString(request), SimpleQueue())
            if self._admit(context.peer(), call):
                return call.reply.get()
        return context.abort(grpc.StatusCode.FAILED_PRECONDITION, "this port is for another player")

    def _admit(self, peer: str, call: Call) -> bool:
        with self._lock:
            if self.pending or not (peer == self._peer or self._accepts(call.message)):
                return False
            if self._quitting:
                call.reply.put(_QUIT.SerializeToString())
            else:
                self._peer, self.pending = peer, call
                self._inbox.put(call)
            return True

    def _accepts(self, message: Proto) -> bool:
        """Whether a message on a new connection comes from this endpoint's player."""
        handshake = handshake_request(message)
        version = handshake.communication_version if handshake else ""
        if self._peer is None:
            self._version = version
            return bool(version)
        if version:
            quiet = time.monotonic() - self._answered
            return self._takeovers and quiet > _TAKEOVER_SECONDS and version == self._version
        # gRPC reconnects whenever it loses a connection, so a game can continue on a new one.
        return message.header.status in (STATUS_OK, STATUS_CLOSING) and not is_connected(
            self._peer, self._server.port
        )
