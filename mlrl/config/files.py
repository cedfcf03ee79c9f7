"""Finds and reads config files, whichever extension they were saved with."""

from pathlib import Path
from typing import Any

from mlrl.utils import yaml_loading

EXTENSIONS = (".yaml", ".yml", ".yaml.txt", ".yml.txt", ".txt")
"""In order of preference. Notepad appends `.txt` by default."""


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
