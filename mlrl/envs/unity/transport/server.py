"""The gRPC server that a player calls, and the search for its port."""

import errno
import socket
import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future
from contextlib import ExitStack, suppress
from queue import SimpleQueue
from typing import Any

import grpc
import psutil

from mlrl.core import limits
from mlrl.core.errors import MlrlError, setting_name
from mlrl.envs.unity.protocol.messages import METHOD, SERVICE

_OPTIONS = (
    ("grpc.so_reuseport", 0),  # Otherwise two trainers would silently share a port.
    ("grpc.max_receive_message_length", limits.MESSAGE_BYTES),
    ("grpc.enable_channelz", 0),
    ("grpc.keepalive_time_ms", 2**31 - 1),  # Never: an Editor at a breakpoint answers no ping.
)
_GRACE_SECONDS = 0.5


class GrpcServer:
    """Listens from its creation on. `exchange` runs on a thread of the server, and may block."""

    def __init__(
        self, exchange: Callable[[bytes, grpc.ServicerContext], bytes | None], host: str, port: int | None
    ) -> None:
        self._threads = _DaemonThreads()
        methods = {METHOD: grpc.unary_unary_rpc_method_handler(exchange)}
        service = grpc.method_handlers_generic_handler(SERVICE, methods)
        self._server = grpc.server(self._threads, [service], options=_OPTIONS)
        self.port = _listen(self._server, host, port)
        self._server.start()

    def stop(self) -> None:
        self._server.stop(_GRACE_SECONDS).wait()
        self._threads.shutdown()


class _DaemonThreads(Executor):
    """Python joins a `ThreadPoolExecutor` at exit, which would hang while a call is pending."""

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


def _listen(server: grpc.Server, host: str, number: int | None) -> int:
    """Bind every address of `host`. Returns the port, any free one if `number` is None."""
    addresses = addresses_of(host)
    for _ in range(10):  # Another process may take the port in between.
        try:
            port = _free_port(addresses, number or 0)
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                continue
            raise MlrlError(
                f"{setting_name('env.host')}: cannot listen on {host}, port {number or 'any'}: {error}"
            ) from None
        with suppress(RuntimeError):
            for address in addresses:
                server.add_insecure_port(f"[{address}]:{port}" if ":" in address else f"{address}:{port}")
            return port
    raise MlrlError(
        f"port {number} is in use, perhaps by another run. End that, "
        f"or choose another {setting_name('env.port')}."
    )


def addresses_of(host: str) -> list[str]:
    """Unity's `localhost` may be either of the loopback addresses."""
    if host != "localhost":
        return [host]
    try:
        _free_port(["::1"], 0)
    except OSError:
        return ["127.0.0.1"]
    return ["127.0.0.1", "::1"]


def is_connected(peer: str, port: int) -> bool:
    """Whether `peer`, named as gRPC does (`ipv4:127.0.0.1:50000`), still has its connection to our `port`."""
    ports = port, int(peer.rpartition(":")[2])
    return any(
        each.status == psutil.CONN_ESTABLISHED and (*each.laddr[1:], *each.raddr[1:]) == ports
        for each in psutil.Process().net_connections("tcp")
    )


def _free_port(addresses: list[str], number: int) -> int:
    """Bind plain sockets first, because gRPC does not report why binding failed."""
    with ExitStack() as probes:
        for address in addresses:
            family = socket.AF_INET6 if ":" in address else socket.AF_INET
            probe = probes.enter_context(socket.create_server((address, number), family=family))
            number = probe.getsockname()[1]
    return number
