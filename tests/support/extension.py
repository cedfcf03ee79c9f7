"""The package in examples/extension, without installing it."""

import pkgutil
import tomllib
from pathlib import Path

from mlrl import register
from mlrl.config.registries import REGISTRIES

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
EXTENSION = EXAMPLES / "extension"
ENTRY_POINTS = tomllib.loads((EXTENSION / "pyproject.toml").read_text())["project"]["entry-points"]


def register_extension(monkeypatch):
    monkeypatch.syspath_prepend(EXTENSION)
    for registry in REGISTRIES.values():
        monkeypatch.setattr(registry, "_classes", dict(registry._classes))
    for group in ENTRY_POINTS.values():
        for name, location in group.items():
            register(name, pkgutil.resolve_name(location))
