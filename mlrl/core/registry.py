"""Finds a settings class by its name, importing only the module that is asked for."""

import dataclasses
from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any, Generic, TypeVar

from mlrl.core.errors import suggest
from mlrl.core.settings import BadKey, validate

T = TypeVar("T")


class Registry(Generic[T]):
    """The choices of one kind, such as trainers. Each is a settings class, given as `module:Class`."""

    def __init__(self, kind: str, classes: Mapping[str, str], default: str) -> None:
        self.kind = kind
        self.default = default
        self._classes = dict(classes)

    @property
    def names(self) -> list[str]:
        return sorted(self._classes)

    def add(self, name: str, location: str) -> None:
        self._classes[name] = location

    def find(self, name: str) -> type[T]:
        if name not in self._classes:
            raise BadKey("name", f"there is no {self.kind} '{name}'. {suggest(name, self._classes)}")
        return resolve_name(self._classes[name])

    def validate(self, data: Any) -> Any:
        """Turn a config section into the settings class that its `name` picks."""
        if isinstance(data, str):
            data = {"name": data}
        if dataclasses.is_dataclass(data):
            return data
        if not isinstance(data, Mapping):
            raise ValueError(f"{data!r} should be the name of a {self.kind}, or a section of keys and values")
        name = str(data.get("name", self.default))
        return validate(self.find(name), {**data, "name": name})
