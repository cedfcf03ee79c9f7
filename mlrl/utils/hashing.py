"""Hashes the content of files in bounded time."""

import hashlib
from collections.abc import Iterator, Mapping
from pathlib import Path

_BLOCK = 1 << 16


def hash_files(files: Mapping[str, Path], budget: int) -> str:
    """Hash the files' names, sizes and content, reading about `budget` bytes at most.

    Files are read whole if they fit. Otherwise the largest ones are sampled, at both ends and evenly between.
    A path that is not a readable file counts as missing.
    """
    digest = hashlib.sha256()
    sizes = {name: path.stat().st_size if path.is_file() else -1 for name, path in files.items()}
    for done, name in enumerate(sorted(files, key=lambda name: (sizes[name], name))):
        digest.update(f"{name}\0{sizes[name]}\0".encode(errors="replace"))
        if sizes[name] > 0:
            for block in _blocks(files[name], sizes[name], budget // (len(files) - done)):
                digest.update(block)
                budget -= len(block)
    return digest.hexdigest()[:16]


def _blocks(path: Path, size: int, share: int) -> Iterator[bytes]:
    block = max(min(_BLOCK, share // 2), 1)
    count = max(share // block, 2)
    starts = (
        range(0, size, block) if size <= share else [(size - block) * n // (count - 1) for n in range(count)]
    )
    try:
        with path.open("rb") as file:
            for start in starts:
                file.seek(start)
                yield file.read(block)
    except OSError:
        return
