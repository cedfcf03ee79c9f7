"""Where the messages lie in a `.demo` file.

Byte 0 holds the metadata's length, and the next 32 bytes the metadata. The brain parameters start at byte
33 and the records follow, each after its length. Closing appends the metadata again, with no length.
"""

import io
from collections.abc import Iterator
from typing import BinaryIO

from google.protobuf.message import DecodeError

from mlrl.core import limits
from mlrl.envs.unity.protocol.messages import BrainParameters, DemonstrationMeta

API_VERSION = 1
METADATA_SLOT = 32
HEADER_START = 1 + METADATA_SLOT
CHANNELS_LAST_MARK = b"\xc0\x3e\x01"
"""Ends the brain parameters of a file that mlrl wrote. It is field 1000, which other readers skip."""

_TRAILER_START = b"\x08\x01"
"""`api_version` 1. Taken for a record, it would open with field 0, which no message has."""
_LONGEST_LENGTH = 5
_BATCH_BYTES = 1 << 20


class BadDemo(Exception):
    """Why a file cannot be read as a recording."""


class Layout:
    """An open file's header, and its records as bytes. A `BadDemo` here leaves the file unnamed."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._size = file.seek(0, io.SEEK_END)
        file.seek(0)
        slot = file.read(HEADER_START)
        if not slot:
            raise BadDemo("the file is empty")
        if slot[0] > METADATA_SLOT and slot[1:3] == _TRAILER_START:
            raise BadDemo("Unity overwrote its header, which happens to a long recording with a long name")
        brain = self._read_message()
        try:
            self.metadata = DemonstrationMeta.FromString(slot[1 : 1 + slot[0]])
            self.brain = BrainParameters.FromString(brain or b"")
        except DecodeError:
            brain = None
        if brain is None or slot[0] > METADATA_SLOT or self.metadata.number_steps < 0:
            raise BadDemo("this is not a demonstration, or its header is damaged")
        if self.metadata.api_version not in (0, API_VERSION):
            raise BadDemo(f"its format version is {self.metadata.api_version}, and only 0 and 1 exist")
        self.channels_last = brain.endswith(CHANNELS_LAST_MARK)
        """Whether the file says in which order its pixels are. Unity's own files do not."""
        self._records_start = file.tell()
        self.leftover = 0
        """How many bytes follow the last record. Known once `batches` has run to its end."""

    @property
    def closed(self) -> bool:
        """The counts are written on closing, and one episode is counted even when there are no records."""
        return self.metadata.number_steps > 0 or self.metadata.number_episodes > 0

    def batches(self, most: int | None = None) -> Iterator[list[bytes]]:
        """The whole records, about a megabyte or `most` of them at a time."""
        self._file.seek(self._records_start)
        promised, count, size, held = self.metadata.number_steps, 0, 0, 0
        batch: list[bytes] = []
        while not 0 < promised == count and (record := self._read_message()):
            batch.append(record)
            count += 1
            size += len(record)
            if size - held > _BATCH_BYTES or len(batch) == most:
                yield batch
                batch, held = [], size
        if count < promised:
            raise BadDemo(f"it is cut short or damaged: only {count:,} of its {promised:,} records are whole")
        self.leftover = self._size - self._file.tell()
        if batch:
            yield batch

    def _read_message(self) -> bytes | None:
        """The next message that is whole. When there is none, the position stays."""
        length = 0
        for read in range(1, _LONGEST_LENGTH + 1):
            byte = self._file.read(1)
            if not byte:
                self._file.seek(1 - read, io.SEEK_CUR)
                return None
            length |= (byte[0] & 0x7F) << 7 * (read - 1)
            if byte[0] < 0x80:
                break
        message = self._file.read(length if length <= min(self._size, limits.DEMO_RECORD_BYTES) else 0)
        if length and len(message) == length and byte + message[:1] != _TRAILER_START:
            return message
        self._file.seek(-read - len(message), io.SEEK_CUR)
        return None
