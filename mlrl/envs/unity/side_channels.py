"""Unity's side channels: engine settings, environment parameters, statistics and custom channels."""

import struct
from collections.abc import Iterable, Iterator
from typing import ClassVar
from uuid import UUID

from mlrl.core.errors import InputError
from mlrl.core.samplers import Constant, Gaussian, MultiRange, Sampler, Uniform
from mlrl.envs.base import Stat
from mlrl.envs.unity.protocol.decode import WireError

ENGINE = UUID("e951342c-4f7e-11ea-b238-784f4387d1f7")
PARAMETERS = UUID("534c891e-810f-11ea-a9d0-822485860400")
STATS = UUID("a1d8f7b7-cec8-50f9-b78b-d3e165a78520")

_HEAD = struct.Struct("<16sI")
_AGGREGATIONS = ("mean", "last", "sum")


class SideChannel:
    """The trainer's end of a custom side channel. List your subclass in `env.side_channels`.

    It is constructed without arguments each time a player connects.
    """

    id: ClassVar[UUID]

    def receive(self, payload: bytes) -> Iterable[Stat] | None:
        """Handle one message from the game. Returned statistics are logged with the run's metrics."""
        return None

    def send(self) -> Iterable[bytes]:
        """The messages to put in the next reply. The first reply precedes the game's first episode."""
        return ()


class StatsChannel(SideChannel):
    id = STATS

    def receive(self, payload: bytes) -> Iterable[Stat]:
        try:
            name, rest = _read_string(payload)
            value, kind = struct.unpack_from("<fI", rest)
        except struct.error:
            return ()
        # The fourth kind is a histogram, of which the mean is kept.
        return [Stat(name, value, "last" if kind == 1 else "sum" if kind == 2 else "mean")]


def write_frame(channel: UUID, payload: bytes) -> bytes:
    return _HEAD.pack(channel.bytes_le, len(payload)) + payload  # .NET's byte order


def read_frames(data: bytes) -> Iterator[tuple[UUID, bytes]]:
    """The channel and payload of each complete frame."""
    end = 0
    while end + _HEAD.size <= len(data):
        channel, size = _HEAD.unpack_from(data, end)
        end += _HEAD.size + size
        if end <= len(data):
            yield UUID(bytes_le=channel), data[end - size : end]


def write_engine(
    width: int, height: int, quality_level: int, time_scale: float, target_rate: int, capture_rate: int
) -> bytes:
    payloads = (
        struct.pack("<iii", 0, width, height),
        struct.pack("<ii", 1, quality_level),
        struct.pack("<if", 2, time_scale),
        struct.pack("<ii", 3, target_rate),
        struct.pack("<ii", 4, capture_rate),
    )
    return b"".join(write_frame(ENGINE, payload) for payload in payloads)


def write_stat(stat: Stat) -> bytes:
    body = struct.pack("<fi", stat.value, _AGGREGATIONS.index(stat.aggregation))
    return write_frame(STATS, _string(stat.name) + body)


def write_parameter(name: str, sampler: Sampler, seed: int) -> bytes:
    try:
        return write_frame(PARAMETERS, _string(name) + _sampler_bytes(sampler, seed))
    except OverflowError:
        raise InputError(f"the environment parameter '{name}' is {sampler}, too large for Unity") from None


def _sampler_bytes(sampler: Sampler, seed: int) -> bytes:
    """A constant is sent as a plain value, because only those trigger the game's callbacks."""
    match sampler:
        case Constant(value=value):
            return struct.pack("<if", 0, value)
        case Uniform(min_value=low, max_value=high):
            return struct.pack("<iiiff", 1, seed, 0, low, high)
        case Gaussian(mean=mean, st_dev=st_dev):
            return struct.pack("<iiiff", 1, seed, 1, mean, st_dev)
        case MultiRange(intervals=intervals):
            bounds = [bound for interval in intervals for bound in interval]
            return struct.pack(f"<iiii{len(bounds)}f", 1, seed, 2, len(bounds), *bounds)
    raise TypeError(f"Unity has no sampler like {sampler}")


def read_parameter(payload: bytes) -> tuple[str, Sampler]:
    try:
        name, body = _read_string(payload)
        return name, _read_sampler(body)
    except (struct.error, ValueError):
        raise WireError("an environment parameter cannot be read") from None


def _read_sampler(body: bytes) -> Sampler:
    sampled, value = struct.unpack_from("<if", body)
    if not sampled:
        return Constant(value=value)
    seed, kind = struct.unpack_from("<ii", body, 4)
    if kind == 2:
        return MultiRange(seed=seed, intervals=tuple(struct.iter_unpack("<ff", body[16:])))
    first, second = struct.unpack_from("<ff", body, 12)
    if kind == 1:
        return Gaussian(seed=seed, mean=first, st_dev=second)
    return Uniform(seed=seed, min_value=first, max_value=second)


def _string(text: str) -> bytes:
    data = text.encode()
    return struct.pack("<I", len(data)) + data


def _read_string(payload: bytes) -> tuple[str, bytes]:
    end = 4 + struct.unpack_from("<I", payload)[0]
    return payload[4:end].decode(errors="replace"), payload[end:]
