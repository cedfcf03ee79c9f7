"""Identifies a build by its content, so that a copy has the same fingerprint and a changed game does not."""

import hashlib
import re
from functools import lru_cache
from pathlib import Path

from mlrl.envs.unity.transport.builds import layout
from mlrl.utils.hashing import hash_files

_CODE_BYTES, _ASSET_BYTES = 512 << 20, 128 << 20
_CODE_AND_SCENES = re.compile(
    r"program|GameAssembly\..*|(Managed|il2cpp_data)/.*|globalgamemanagers|level\d+|[^/]*\.assets"
)
_ASSETS = re.compile(
    r"UnityPlayer\..*|(Plugins|Resources|StreamingAssets)/.*(?<!\.log)|[^/]*\.(resS|resource|unity3d)"
)
"""A game writes other files into its data folder as it runs, such as ML-Agents' timers."""
_SYSTEM_FILES = (".DS_Store", "._", "Thumbs.db")


def fingerprint(program: Path) -> str:
    """The executable is the same for every game of one Unity version, so the files beside it count too."""
    program = program.resolve()
    libraries, data = layout(program)
    files = {
        "program": program,
        **{path.name: path for name in ("GameAssembly.*", "UnityPlayer.*") for path in libraries.glob(name)},
        **{path.relative_to(data).as_posix(): path for path in data.rglob("*")},
    }
    return _hash(
        frozenset(
            (name, path, path.stat().st_mtime_ns, path.stat().st_size)
            for name, path in files.items()
            if (_CODE_AND_SCENES.fullmatch(name) or _ASSETS.fullmatch(name))
            and path.is_file()
            and not path.name.startswith(_SYSTEM_FILES)
        )
    )


@lru_cache(maxsize=8)
def _hash(files: frozenset[tuple[str, Path, int, int]]) -> str:
    """The times and sizes are in the cache's key, so a sweep's worker reads an unchanged build once."""
    hashes = [
        hash_files({name: path for name, path, *_ in files if pattern.fullmatch(name)}, budget)
        for pattern, budget in ((_CODE_AND_SCENES, _CODE_BYTES), (_ASSETS, _ASSET_BYTES))
    ]
    return hashlib.sha256("".join(hashes).encode()).hexdigest()[:16]
