"""The binary layout of a `.demo` file.

Byte 0 is the metadata's length, and the next 32 bytes are the metadata. The brain parameters start at byte 33
and the records follow, each prefixed by its length. Closing appends the metadata again, without a length.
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
"""Appended to the brain parameters of files that mlrl writes. It is field 1000, which other readers skip."""

_TRAILER_START = b"\x08\x01"
"""How the trailing metadata starts. A record cannot start this way, because no message has a field 0."""
_LONGEST_LENGTH = 5
_BATCH_BYTES = 1 << 20


class DemoFormatError(Exception):
    """A file is not a valid demonstration. The caller adds its name to the message."""


class DemoFile:
    """Reads the header and the raw records of an open `.demo` file."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._size = file.seek(0, io.SEEK_END)
        file.seek(0)
        slot = file.read(HEADER_START)
        if not slot:
            raise DemoFormatError("the file is empty")
        if slot[0] > METADATA_SLOT and slot[1:3] == _TRAILER_START:
            raise DemoFormatError(
                "Unity overwrote its header, which happens to a long recording with a long name"
            )
        brain = self._read_message()
        try:
            self.metadata = DemonstrationMeta.FromString(slot[1 : 1 + slot[0]])
            self.brain = BrainParameters.FromString(brain or b"")
        except DecodeError:
            brain = None
        if brain is None or slot[0] > METADATA_SLOT or self.metadata.number_steps < 0:
            raise DemoFormatError("this is not a demonstration, or its header is damaged")
        if self.metadata.api_version not in (0, API_VERSION):
            raise DemoFormatError(
                f"its format version is {self.metadata.api_version}, and only 0 and 1 exist"
            )
        self.channels_last = brain.endswith(CHANNELS_LAST_MARK)
        """Whether the file says in which order its pixels are. Unity's own files do not."""
        self._records_start = file.tell()
        self.leftover = 0
        """How many bytes follow the last record. Known once `batches` has run to its end."""

    @property
    def closed(self) -> bool:
        """The counts are written on closing, and one episode is counted even when there are no records."""
        return self.metadata.number_steps > 0 or self.metadata.number_episodes > 0

    def batches(self, max_records: int | None = None) -> Iterator[list[bytes]]:
        """The complete records, in batches of about a megabyte or at most `max_records`."""
        self._file.seek(self._records_start)
        expected, count, size, yielded = self.metadata.number_steps, 0, 0, 0
        batch: list[bytes] = []
        while not 0 < expected == count and (record := self._read_message()):
            batch.append(record)
            count += 1
            size += len(record)
            if size - yielded > _BATCH_BYTES or len(batch) == max_records:
                yield batch
                batch, yielded = [], size
        if count < expected:
            raise DemoFormatError(
                f"it is cut short or damaged: only {count:,} of its {expected:,} records are whole"
            )
        self.leftover = self._size - self._file.tell()
        if batch:
            yield batch

    def _read_message(self) -> bytes | None:
        """The next complete message. If there is none, the file position is unchanged."""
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
