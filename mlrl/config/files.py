"""Finds and reads config files, whichever extension they were saved with, and the user's ./conf folder."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from mlrl.core.errors import InputError
from mlrl.core.settings import flatten
from mlrl.utils import yaml_loading
from mlrl.utils.files import shipped

EXTENSIONS = (".yaml", ".yml", ".yaml.txt", ".yml.txt", ".txt")
"""In order of preference. Notepad appends `.txt` by default."""
TUNED = "tuned"
NOT_GROUPS = (TUNED, "seed", "device", "precision")
"""Keys with a single value. A folder of the same name does not turn them into groups."""

_REACHING_OUT = {"path", "args", "host", "uri", "scheduler", "root", "force", "hydra"}
"""Parts of the keys that start a program, name a server or replace files."""


def config_name(file: str) -> str:
    return next((file[: -len(each)] for each in EXTENSIONS if file.lower().endswith(each)), file)


def find_config(folder: Path, name: str) -> Path | None:
    """`name` may include an extension. Upper-case extensions are found too."""
    stem = config_name(name)
    extensions = [name[len(stem) :], *EXTENSIONS, *map(str.upper, EXTENSIONS)]
    return next((path for each in extensions if each and (path := folder / (stem + each)).is_file()), None)


def config_names(folder: Path) -> set[str]:
    """The configs in a folder. A plain `.txt` file is not listed, since it may hold notes."""
    return {
        config_name(path.name) for path in folder.glob("*") if path.name.lower().endswith(EXTENSIONS[:-1])
    }


def read_config(path: Path) -> tuple[dict[str, Any], list[str]]:
    """Return the file's data and its lines of text."""
    text = yaml_loading.config_text(path)
    return yaml_loading.load(text, path, hydra=True) or {}, text.splitlines()


def find_conf() -> Path | None:
    """None if ./conf holds no config, or if it is mlrl's own, as in a checkout."""
    folder = Path("conf")
    if not folder.is_dir() or folder.samefile(shipped("conf")):
        return None
    return folder if config_names(folder) or groups_in(folder) or (folder / TUNED).is_dir() else None


def groups_in(folder: Path) -> dict[str, list[str]]:
    """The options of each group that has files in a folder."""
    groups = {each.name: sorted(config_names(each)) for each in sorted(folder.glob("*"))}
    return {name: options for name, options in groups.items() if options and name not in NOT_GROUPS}


def require_harmless(folder: Path, loaded: Mapping[Path, dict[str, Any]]) -> None:
    """Check the files of a folder that was only found, and that the command names nothing in.

    They apply by replacing built-in files, so `mlrl` alone would otherwise do whatever the folder says.
    """
    for path, data in loaded.items():
        if path.is_relative_to(root := folder.resolve()):
            built_in = find_config(shipped("conf"), path.relative_to(root).as_posix())
            if built_in and read_config(built_in)[0] == data:
                continue
            for key in _risky_keys(data, may_choose_unity=path.relative_to(root).match("env/unity.*")):
                raise InputError(
                    "a file that the command does not name may not set this. "
                    f"If you trust the folder, add --config-dir {folder}.",
                    key=key,
                    file=path,
                )


def _risky_keys(data: dict[str, Any], *, may_choose_unity: bool) -> Iterator[str]:
    for key, value in flatten(data).items():
        computed = re.search(r"\$\{[^}]*:|\$\{[^}]*\$|hydra", str(value))  # A resolver can produce any key.
        launches = re.search(r"\bunity\b", str(value)) and not may_choose_unity
        if computed or launches or _REACHING_OUT.intersection(key.split(".")):
            yield key
