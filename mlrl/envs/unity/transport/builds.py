"""Checks that a build is complete, because an interrupted copy or download crashes without explanation.

Executables, libraries and Unity's data files all state their length in their headers.
"""

import re
import struct
from collections.abc import Iterator
from pathlib import Path

from mlrl.core.errors import InputError

ADVICE = "Copy or download the whole build again."
DAMAGE_IN_LOG = re.compile(
    r"Data folder not found|There should be '.*_Data'|UnityPlayer\.so: |Library not loaded: .*UnityPlayer"
    r"|Failed to load PlayerSettings|is corrupted! Remove it"
)
"""What a player, or the system's loader, prints when the build's files are missing or damaged."""

_HEAD_BYTES = 1 << 16
_LAUNCHER_BYTES = 4 << 20
_ELF, _PE, _MACH_O, _UNIVERSAL = b"\x7fELF", b"MZ", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe"
_MACH_O_SEGMENT = 0x19
_ARCHIVE = b"UnityFS\0"
_LIBRARIES = (".so", ".dll", ".dylib", ".bundle")
_ENGINE = re.compile(rb"UnityPlayer\.(?:so|dll|dylib)(?=\0)")
_SERIALIZED = re.compile(r"globalgamemanagers|level\d+|.*\.assets")
_MAIN_DATA = ("globalgamemanagers", "data.unity3d")


def require_complete(program: Path, key: str) -> None:
    """Raise `InputError` for a missing or truncated file. A launcher script is accepted."""
    try:
        problem = next(_problems(program.resolve()), None)
    except OSError as error:
        raise InputError(f"'{error.filename}' cannot be read: {error.strerror}.", key=key) from None
    if problem:
        raise InputError(f"the build is incomplete: {problem}. {ADVICE}", key=key)


def layout(program: Path) -> tuple[Path, Path]:
    """The folder of a build's libraries, and its data folder. They need not exist."""
    if program.parent.name == "MacOS":
        return program.parents[1] / "Frameworks", program.parents[1] / "Resources" / "Data"
    folders = [program.with_name(name) for name in (f"{program.stem}_Data", "Data")]
    return program.parent, next(filter(Path.is_dir, folders), folders[0])


def _problems(program: Path) -> Iterator[str]:
    yield from _truncation(program)
    start = _head(program, _LAUNCHER_BYTES)
    if not start.startswith((_ELF, _PE, _MACH_O, _UNIVERSAL)):
        return
    libraries, data = layout(program)
    if engine := _ENGINE.search(start):
        library = libraries / engine[0].decode()
        yield from (f"'{path}' is missing" for path in (library, data) if not path.exists())
        if not any((data / name).exists() for name in _MAIN_DATA):
            yield f"'{data}' holds neither {' nor '.join(_MAIN_DATA)}"
    elif not any((data / name).exists() for name in _MAIN_DATA):
        return  # Not a Unity build. Older players embed the engine, so they name no library.
    files = [
        *libraries.glob("UnityPlayer.*"),
        *libraries.glob("GameAssembly.*"),
        *(file for folder in ("Managed", "Plugins") for file in (data / folder).rglob("*")),
    ]
    for file in sorted(files):
        if file.suffix in _LIBRARIES and file.is_file():
            yield from _truncation(file)
    for file in sorted(data.iterdir()):
        if file.name in _MAIN_DATA or _SERIALIZED.fullmatch(file.name):
            yield from _truncation(file)


def _truncation(file: Path) -> Iterator[str]:
    head, size = _head(file, _HEAD_BYTES), file.stat().st_size
    if not head.strip(b"\0"):  # Some downloaders set the length first, and fill the file later.
        yield f"'{file}' is empty"
        return
    try:
        stated = _serialized_size(head) if _SERIALIZED.fullmatch(file.name) else _stated_size(head)
    except struct.error:
        if size < _HEAD_BYTES:
            yield f"'{file}' is cut off within its header, after {size:,} bytes"
        return
    if size < stated:
        yield f"'{file}' is cut off after {size:,} of at least {stated:,} bytes"


def _head(file: Path, count: int) -> bytes:
    with file.open("rb") as stream:
        return stream.read(count)


def _stated_size(head: bytes) -> int:
    """The minimum size of a file that begins with `head`, or 0 for an unknown format."""
    if head.startswith(_ELF):
        # The table of sections comes last.
        (bits,) = struct.unpack_from("B", head, 4)
        start, entry, count = struct.unpack_from("<40xQ10xHH" if bits == 2 else "<32xI10xHH", head)
        return start + entry * count
    if head.startswith(_PE):
        (header,) = struct.unpack_from("<I", head, 60)
        count, optional = struct.unpack_from("<6xH12xH", head, header)
        table = header + 24 + optional
        return max((sum(struct.unpack_from("<16xII", head, table + 40 * n)) for n in range(count)), default=0)
    if head.startswith(_UNIVERSAL):
        (count,) = struct.unpack_from(">I", head, 4)
        return max((sum(struct.unpack_from(">8xII", head, 8 + 20 * n)) for n in range(count)), default=0)
    if head.startswith(_MACH_O):
        end, position = 0, 32
        for _ in range(min(struct.unpack_from("<I", head, 16)[0], _HEAD_BYTES)):
            command, length = struct.unpack_from("<II", head, position)
            if command == _MACH_O_SEGMENT:
                end = max(end, sum(struct.unpack_from("<40xQQ", head, position)))
            position += length
        return end
    if head.startswith(_ARCHIVE):
        # The length follows the format's number and two version strings.
        return struct.unpack_from(">Q", head[12:].split(b"\0", 2)[-1])[0]
    return 0


def _serialized_size(head: bytes) -> int:
    """From format 22, which came with Unity 2020, the length has 64 bits. An encrypted file states none."""
    short, version = struct.unpack_from(">4xII", head)
    if version < 22:
        return short
    return struct.unpack_from(">24xQ", head)[0] if version < 100 else 0
