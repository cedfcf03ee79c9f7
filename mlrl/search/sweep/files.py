"""Finds and reads the files that a sweep starts from: a sweep file and an ML-Agents config."""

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
from mlrl.mlagents.keys import mlrl_key
from mlrl.mlagents.learn.launch import without_missing_recordings
from mlrl.search import grammar
from mlrl.search.space import entry_keys
from mlrl.search.sweep.settings import SweepSettings
from mlrl.utils.files import shipped
from mlrl.utils.yaml_loading import read

_FALLBACK_SPACE = "learning_rate"
"""The shipped sweep for a trainer that has no space of its own."""
_SWEEP_FILE_KEYS = ["overrides", *(each.name for each in dataclasses.fields(SweepSettings))]


@dataclasses.dataclass
class SweepFiles:
    sweep: dict[str, Any] = dataclasses.field(default_factory=dict)
    """The `sweep` keys."""
    overrides: list[str] = dataclasses.field(default_factory=list)
    mlagents_config: mlagents.Config | None = None
    path: Path | None = None
    """The sweep file."""
    _written_keys: dict[str, str] = dataclasses.field(default_factory=dict)
    """The ML-Agents key that the user wrote for each of mlrl's."""

    def in_mlrl_keys(self, override: str) -> str:
        """With an ML-Agents config, translate that format's name for a key or for the key of an override."""
        if not self.mlagents_config:
            return override
        prefix, written, value = re.findall(r"(?s)([+~]*(?:sweep\.space\.)?)([^=]*)(.*)", override)[0]
        if (key := mlrl_key(self.mlagents_config, written)) != written:
            self._written_keys[key] = written
        return prefix + key + value

    @contextmanager
    def locating_errors(self, command_line: Sequence[str]) -> Iterator[None]:
        """Name the sweep file in an error about a key that it sets, unless the command line sets it too."""
        try:
            yield
        except InputError as error:
            error.key = self._written_keys.get(error.key or "", error.key)
            keys = {*flatten(self.sweep, "sweep."), *entry_keys(self.sweep.get("space"))}
            if not error.file and error.key in (keys | _keys_of(self.overrides)) - _keys_of(command_line):
                error.file = self.path
            raise


def _keys_of(overrides: Sequence[str]) -> set[str]:
    return {grammar.split(override)[0].removeprefix("sweep.space.") for override in overrides}


def shipped_sweeps() -> dict[str, Path]:
    return {path.stem: path for path in sorted(shipped("sweeps").glob("*.yaml"))}


def shipped_space(trainer: str) -> dict[str, Any]:
    """Return a trainer's default space. A preset such as `dqn_simple` shares the space of its algorithm."""
    files = shipped_sweeps()
    return read(files.get(trainer) or files.get(trainer.partition("_")[0]) or files[_FALLBACK_SPACE])["space"]


def read_files(names: Sequence[str | Path]) -> SweepFiles:
    """Read at most one sweep file and one ML-Agents config, in either order."""
    files, seen = SweepFiles(), set()
    for path in map(_find, names):
        data = read(path)
        kind = "sweep" if _is_sweep(data) else "ML-Agents config"
        if kind in seen:
            raise InputError(f"{path} is a second {kind}. Give one, and write overrides as KEY=VALUE.")
        seen.add(kind)
        if kind != "sweep":
            files.mlagents_config = without_missing_recordings(mlagents.load(path))
            continue
        files.overrides = data.pop("overrides", None) or []
        if not isinstance(files.overrides, list) or not all(isinstance(w, str) for w in files.overrides):
            raise InputError(
                "should be a list, such as [trainer=ppo, env=3dball]", key="overrides", file=path
            )
        files.sweep, files.path = data, path
    return files


def _find(name: str | Path) -> Path:
    """Resolve a path, or the name of a file in ./sweeps or among the shipped sweeps."""
    if Path(name).is_file():
        return Path(name)
    known = shipped_sweeps() | {path.stem: path for path in Path("sweeps").glob("*.yaml")}
    if name not in known:
        raise InputError(f"'{name}' is neither a file nor the name of a sweep. {suggest(str(name), known)}")
    return known[str(name)]


def _is_sweep(data: dict[str, Any]) -> bool:
    """An ML-Agents config has sections, and none is named like a `sweep` key or a misspelled `space`."""
    named = any(key in _SWEEP_FILE_KEYS or get_close_matches(key, ["space"], cutoff=0.75) for key in data)
    return named or not any(isinstance(section, dict) for section in data.values())
