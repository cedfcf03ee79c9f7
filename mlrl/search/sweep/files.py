"""The files that a sweep starts from: its own, the spaces that ship, and an ML-Agents config."""

import dataclasses
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from mlrl.core.errors import InputError, suggest
from mlrl.core.settings import flatten
from mlrl.mlagents import config as mlagents
from mlrl.search.sweep.settings import SweepSettings
from mlrl.utils.files import shipped
from mlrl.utils.yaml_loading import read

_FALLBACK = "learning_rate"
"""The space of a trainer that has none of its own."""
_KEYS = ["overrides", *(each.name for each in dataclasses.fields(SweepSettings))]


@dataclasses.dataclass
class Sources:
    sweep: dict[str, Any] = dataclasses.field(default_factory=dict)
    """The `sweep` keys."""
    overrides: list[str] = dataclasses.field(default_factory=list)
    config: mlagents.Config | None = None
    path: Path | None = None
    """The sweep's own file."""

    @contextmanager
    def blaming(self, typed: Sequence[str]) -> Iterator[None]:
        """A fault in a key that the sweep's file sets, and that was not typed, is given the file's name."""
        keys = {*flatten(self.sweep), *(word.partition("=")[0] for word in self.overrides)}
        keys = {key.removeprefix("space.") for key in keys}
        keys -= {word.partition("=")[0].removeprefix("sweep.") for word in typed}
        try:
            yield
        except InputError as error:
            key = re.split("[=:]", re.sub(r"^sweep\.(space, at |space: )?", "", str(error)))[0]
            if key in keys:
                raise InputError(f"{self.path}: {error}") from None
            raise


def shipped_sweeps() -> dict[str, Path]:
    return {path.stem: path for path in sorted(shipped("sweeps").glob("*.yaml"))}


def shipped_space(trainer: str) -> dict[str, Any]:
    """A preset such as `dqn_simple` shares the space of its algorithm."""
    files = shipped_sweeps()
    return read(files.get(trainer) or files.get(trainer.partition("_")[0]) or files[_FALLBACK])["space"]


def read_sources(names: Sequence[str | Path]) -> Sources:
    """At most one sweep and one ML-Agents config, in either order."""
    sources, seen = Sources(), set()
    for path in map(_find, names):
        data = read(path)
        kind = "sweep" if _is_sweep(data) else "ML-Agents config"
        if kind in seen:
            raise InputError(f"{path} is a second {kind}. Give one, and write overrides as KEY=VALUE.")
        seen.add(kind)
        if kind != "sweep":
            sources.config = mlagents.load(path)
            continue
        sources.overrides = data.pop("overrides", None) or []
        if not isinstance(sources.overrides, list) or not all(isinstance(w, str) for w in sources.overrides):
            raise InputError(f"{path}: overrides should be a list, such as [trainer=ppo, env=3dball]")
        sources.sweep, sources.path = data, path
    return sources


def _find(name: str | Path) -> Path:
    """A file, or the name of one in ./sweeps or among those that ship."""
    if Path(name).is_file():
        return Path(name)
    known = shipped_sweeps() | {path.stem: path for path in Path("sweeps").glob("*.yaml")}
    if name not in known:
        raise InputError(f"'{name}' is neither a file nor the name of a sweep. {suggest(str(name), known)}")
    return known[str(name)]


def _is_sweep(data: dict[str, Any]) -> bool:
    """ML-Agents' files hold sections, and none is named like a `sweep` key. `behaviors` comes close."""
    named = any(key in _KEYS or get_close_matches(key, ["space"], cutoff=0.75) for key in data)
    return named or not any(isinstance(section, dict) for section in data.values())
