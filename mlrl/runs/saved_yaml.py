"""Reads many saved configs quickly. PyYAML takes ten milliseconds for one, but runs repeat most entries."""

import json
import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from mlrl.core.errors import InputError
from mlrl.utils import yaml_loading

_SECTION = re.compile(r"(\w+):\n(?=  \w)")
_PLAIN = re.compile(
    r" *(?P<key>\w+): "
    r"((?P<number>(0|[1-9]\d{0,20})(\.\d{1,30}(e-\d+)?)?)|(?P<name>[A-Za-z]+[\d_/-][\w./-]*))",
    re.ASCII,
)
"""A number, or a name that is no keyword. These are the entries that differ in every run."""


def read_saved(text: str, path: Path) -> Any:
    """Parse a config in pieces, each of which is parsed once for all runs. The result must not be changed."""
    with suppress(InputError):
        return _entries(text, "")
    # The whole file is needed for an error's line number, or for an alias that a user has added.
    return yaml_loading.load(text, path, hydra=True)


def _entries(text: str, indent: str) -> dict[str, Any]:
    pieces = re.split(rf"\n(?={indent}\w)", text.rstrip("\n"))
    entries = {key: value for piece in pieces for key, value in _piece(piece).items()}
    if len(entries) != len(pieces):
        raise InputError("a key is repeated")
    return entries


@lru_cache(maxsize=1 << 14)
def _piece(text: str) -> dict[str, Any]:
    if section := _SECTION.match(text):
        return {section[1]: _entries(text[section.end() :], "  ")}
    if plain := _PLAIN.fullmatch(text):
        return {plain["key"]: plain["name"] or json.loads(plain["number"])}
    return yaml_loading.load(text, Path(), hydra=True) or {}
