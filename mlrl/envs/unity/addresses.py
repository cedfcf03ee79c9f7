"""Finding a port, and saying why there is none."""

import errno
import socket
from collections.abc import Callable
from contextlib import ExitStack

import psutil

from mlrl.core.errors import MlrlError


def listen(bind: Callable[[str], bool], host: str, number: int | None) -> int:
    """Call `bind` with each `address:port` of `host`. Returns the port, any free one if `number` is None."""
    addresses = addresses_of(host)
    for _ in range(10):  # Another process may take the port in between.
        try:
            port = _free_port(addresses, number or 0)
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                continue
            raise MlrlError(f"env.host: cannot listen on {host}, port {number or 'any'}: {error}") from None
        if all(
            bind(f"[{address}]:{port}" if ":" in address else f"{address}:{port}") for address in addresses
        ):
            return port
    raise MlrlError(f"port {number} is in use, perhaps by another run. End that, or choose another env.port.")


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
    """Try with plain sockets first: gRPC does not say why it cannot bind."""
    with ExitStack() as probes:
        for address in addresses:
            family = socket.AF_INET6 if ":" in address else socket.AF_INET
            probe = probes.enter_context(socket.create_server((address, number), family=family))
            number = probe.getsockname()[1]
    return number
