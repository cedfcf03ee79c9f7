"""The gRPC server that one player dials. It holds each call open until the trainer answers it."""

import errno
import socket
import threading
import time
from collections.abc import Callable
from concurrent.futures import Executor, Future
from contextlib import ExitStack
from dataclasses import dataclass, field
from queue import SimpleQueue
from typing import Any

import grpc
from google.protobuf.message import DecodeError

from mlrl.core.errors import MlrlError
from mlrl.envs.unity.messages import CLOSING, METHOD, SERVICE, Command, Proto, UnityMessage

_OPTIONS = (
    ("grpc.so_reuseport", 0),  # Otherwise two trainers would share a port without a word.
    ("grpc.max_receive_message_length", 1 << 30),
    ("grpc.enable_channelz", 0),
    ("grpc.keepalive_time_ms", 2**31 - 1),  # Never: an Editor at a breakpoint answers no ping.
)
_GOODBYE = UnityMessage(header={"status": CLOSING}, unity_input={"rl_input": {"command": Command.QUIT}})
_TAKEOVER_SECONDS = 1.0
_REDIAL_SECONDS = 60.0
"""A long pause can cost a game its connection, and it then carries on over a new one."""


@dataclass(frozen=True, eq=False)
class Call:
    message: Proto
    arrived: float
    """By `time.perf_counter`."""
    reply: SimpleQueue[bytes] = field(default_factory=SimpleQueue)


def greeting(message: Proto) -> Proto | None:
    """The `InitializationOutput` of a player's first message, or None for any other message."""
    hello = message.unity_output.rl_initialization_output
    return hello if hello.communication_version else None


class Port:
    """Belongs to the first connection that greets it, and refuses the others.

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
        self._threads = _DaemonThreads()
        handlers = {METHOD: grpc.unary_unary_rpc_method_handler(self._exchange)}
        self._server = grpc.server(
            self._threads, [grpc.method_handlers_generic_handler(SERVICE, handlers)], options=_OPTIONS
        )
        self.number = _bind(self._server, host, number)
        self._server.start()

    def answer(self, reply: Proto) -> None:
        """Answer the held call, if there is one."""
        with self._lock:
            call, self.held = self.held, None
            self._answered = time.monotonic()
        if call:
            call.reply.put(reply.SerializeToString())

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
        self._server.stop(grace=0.5).wait()
        self._threads.shutdown()

    def _exchange(self, request: bytes, context: grpc.ServicerContext) -> bytes:
        arrived = time.perf_counter()
        try:
            call = Call(UnityMessage.FromString(request), arrived)
        except DecodeError:
            context.abort(grpc.StatusCode.INVALID_ARGUMENT, "this is not a message from Unity")
        peer = context.peer()
        with self._lock:
            if self.held or not (peer == self._peer or self._admits(call.message)):
                context.abort(grpc.StatusCode.FAILED_PRECONDITION, "this port is for another player")
            if self._dismissing:
                return _GOODBYE.SerializeToString()
            self._peer, self.held = peer, call
        self._inbox.put(call)
        return call.reply.get()

    def _admits(self, message: Proto) -> bool:
        """Whether a message on a new connection is the player's."""
        hello = greeting(message)
        if self._peer is None:
            self._version = hello.communication_version if hello else ""
            return hello is not None
        quiet = time.monotonic() - self._answered
        if hello:
            return (
                self._takeovers and quiet > _TAKEOVER_SECONDS and hello.communication_version == self._version
            )
        return quiet > _REDIAL_SECONDS and bool(message.unity_output.rl_output.agentInfos)


def _bind(server: grpc.Server, host: str, number: int | None) -> int:
    """Listen on every address of `host`. Unity's `localhost` may be either of the loopback addresses."""
    addresses = [host]
    if host == "localhost":
        addresses = ["127.0.0.1", "::1"] if _can_bind("::1") else ["127.0.0.1"]
    for _ in range(10):
        try:
            port = _free_port(addresses, number or 0)
            for address in addresses:
                server.add_insecure_port(f"[{address}]:{port}" if ":" in address else f"{address}:{port}")
            return port
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise MlrlError(f"cannot listen on {host}, port {number or 'any'}: {error}") from None
        except RuntimeError:
            pass  # Another process took the port in between.
    raise MlrlError(f"port {number} is in use, perhaps by another run. End that, or choose another env.port.")


def _free_port(addresses: list[str], number: int) -> int:
    """Try with plain sockets first: gRPC does not say why it cannot bind."""
    with ExitStack() as sockets:
        for address in addresses:
            family = socket.AF_INET6 if ":" in address else socket.AF_INET
            number = sockets.enter_context(
                socket.create_server((address, number), family=family)
            ).getsockname()[1]
    return number


def _can_bind(address: str) -> bool:
    try:
        _free_port([address], 0)
    except OSError:
        return False
    return True


class _DaemonThreads(Executor):
    """Python waits for a `ThreadPoolExecutor` as it exits, which a held call would make forever."""

    def __init__(self) -> None:
        self._tasks: SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None] = SimpleQueue()
        self._idle = threading.Semaphore(0)

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()
        self._tasks.put((future, lambda: function(*args, **kwargs)))
        if not self._idle.acquire(blocking=False):
            threading.Thread(target=self._work, name="mlrl-unity", daemon=True).start()
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._tasks.put(None)

    def _work(self) -> None:
        while task := self._tasks.get():
            future, function = task
            try:
                future.set_result(function())
            except Exception as error:
                future.set_exception(error)
            self._idle.release()
        self._tasks.put(None)
