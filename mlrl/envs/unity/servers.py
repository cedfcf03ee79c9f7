"""gRPC servers for one method whose calls are answered later, from another thread.

`grpc.server` parks a thread for each call, and passing a call between its threads costs more than a small
game's step. `DirectServer` spares that by using the layer beneath. That layer is not public, so it serves
only under the versions of grpcio that it was tested with.
"""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future
from functools import partial
from queue import SimpleQueue
from typing import Any

import grpc
from grpc._cython import cygrpc

from mlrl.core import limits
from mlrl.envs.unity.messages import METHOD, SERVICE

Respond = Callable[[bytes | None], None]
"""Answers a call, once. None refuses it."""
Handler = Callable[[str, bytes, Respond], None]
"""Hears a call's connection and request, and must not block."""

_DIRECT_VERSIONS = (1, 66), (1, 86)
_OPTIONS = (
    ("grpc.so_reuseport", 0),  # Otherwise two trainers would share a port without a word.
    ("grpc.max_receive_message_length", limits.MESSAGE_BYTES),
    ("grpc.enable_channelz", 0),
    ("grpc.keepalive_time_ms", 2**31 - 1),  # Never: an Editor at a breakpoint answers no ping.
)
_REFUSAL = "this port is for another player"
_GRACE_SECONDS = 0.5


def make_server(handler: Handler) -> "PlainServer | DirectServer":
    oldest, newest = _DIRECT_VERSIONS
    tested = oldest <= tuple(map(int, grpc.__version__.split(".")[:2])) <= newest
    return DirectServer(handler) if tested else PlainServer(handler)


class PlainServer:
    def __init__(self, handler: Handler) -> None:
        self._handler = handler
        self._threads = _DaemonThreads()
        methods = {METHOD: grpc.unary_unary_rpc_method_handler(self._exchange)}
        service = grpc.method_handlers_generic_handler(SERVICE, methods)
        self._server = grpc.server(self._threads, [service], options=_OPTIONS)

    def bind(self, address: str) -> bool:
        try:
            return bool(self._server.add_insecure_port(address))
        except RuntimeError:
            return False

    def start(self) -> None:
        self._server.start()

    def stop(self) -> None:
        self._server.stop(_GRACE_SECONDS).wait()
        self._threads.shutdown()

    def _exchange(self, request: bytes, context: grpc.ServicerContext) -> bytes | None:
        replies: SimpleQueue[bytes | None] = SimpleQueue()
        self._handler(context.peer(), request, replies.put)
        if (reply := replies.get()) is None:
            context.abort(grpc.StatusCode.FAILED_PRECONDITION, _REFUSAL)
        return reply


class DirectServer:
    """One thread polls a completion queue. Each event's tag is the function that deals with it."""

    def __init__(self, handler: Handler) -> None:
        self._handler = handler
        self._queue = cygrpc.CompletionQueue()
        self._server = cygrpc.Server(_OPTIONS, False)
        self._server.register_completion_queue(self._queue)
        self._lock = threading.Lock()
        self._stopping = False
        self._stopped = threading.Event()

    def bind(self, address: str) -> bool:
        return bool(self._server.add_http2_port(address.encode()))

    def start(self) -> None:
        self._server.start()
        self._server.request_call(self._queue, self._queue, self._accept)
        threading.Thread(target=self._serve, name="mlrl-unity", daemon=True).start()

    def stop(self) -> None:
        with self._lock:
            self._stopping = True
            self._server.shutdown(self._queue, lambda _: self._stopped.set())
        if not self._stopped.wait(_GRACE_SECONDS):
            self._server.cancel_all_calls()
            self._stopped.wait()
        self._server.destroy()
        self._queue.shutdown()

    def _serve(self) -> None:
        while (event := self._queue.poll()).completion_type != cygrpc.CompletionType.queue_shutdown:
            event.tag(event)
            del event  # A call lives as long as its event.

    def _accept(self, event: Any) -> None:
        with self._lock:
            if not self._stopping:
                self._server.request_call(self._queue, self._queue, self._accept)
        if event.success and event.call_details.method == f"/{SERVICE}/{METHOD}".encode():
            self._begin(event.call, [cygrpc.ReceiveMessageOperation(0)], partial(self._hear, event.call))
        elif event.success:
            self._respond(event.call, None)

    def _hear(self, call: Any, event: Any) -> None:
        if (request := event.batch_operations[0].message()) is None:
            self._respond(call, None)
        else:
            self._handler(call.peer().decode(), request, partial(self._respond, call))

    def _respond(self, call: Any, reply: bytes | None) -> None:
        operations = [cygrpc.SendInitialMetadataOperation((), 0), cygrpc.ReceiveCloseOnServerOperation(0)]
        status = cygrpc.StatusCode.failed_precondition, _REFUSAL
        if reply is not None:
            operations.append(cygrpc.SendMessageOperation(reply, 0))
            status = cygrpc.StatusCode.ok, ""
        self._begin(call, [*operations, cygrpc.SendStatusFromServerOperation((), *status, 0)], lambda _: None)

    def _begin(self, call: Any, operations: Sequence[Any], then: Callable[[Any], None]) -> None:
        with self._lock:  # gRPC aborts the process if it is given work for a queue that is shut down.
            if not self._stopping:
                call.start_server_batch(operations, then)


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
