"""Finds a settings class by its name, importing only the module that is asked for."""

import dataclasses
from collections.abc import Mapping
from functools import cache
from importlib.metadata import EntryPoints, entry_points
from pkgutil import resolve_name
from types import GenericAlias
from typing import Any, Generic, TypeVar

from mlrl.core.errors import suggest
from mlrl.core.settings import BadKey, validate

T = TypeVar("T")


class Registry(Generic[T]):
    """The options of one kind, such as trainers. Each is a settings class, given as `module:Class`.

    Installed packages add theirs as entry points, in a group such as `mlrl.trainers`. A config can only
    choose among these names, so it cannot import arbitrary code.
    """

    def __init__(
        self,
        kind: str,
        classes: Mapping[str, str],
        default: str,
        aliases: Mapping[str, str] | None = None,
        unlisted: Mapping[str, str] | None = None,
    ) -> None:
        self.kind = kind
        self.default = default
        self._classes: dict[str, str | type[T]] = {**classes, **(unlisted or {})}
        self._unlisted = set(unlisted or ())
        self._aliases = dict(aliases or {})

    @property
    def names(self) -> list[str]:
        return sorted((self._classes.keys() - self._unlisted) | self._installed().names)

    def add(self, name: str, location: str | type[T]) -> None:
        self._classes[name] = location

    def proper_name(self, name: str) -> str:
        """The name that an alias stands for."""
        return self._aliases.get(name, name)

    def find(self, name: str) -> type[T]:
        name = self.proper_name(name)
        if (location := self._classes.get(name)) is not None:
            return resolve_name(location) if isinstance(location, str) else location
        if name not in self._installed().names:
            raise BadKey("name", f"there is no {self.kind} '{name}'. {suggest(name, self.names, every=True)}")
        point = self._installed()[name]
        try:
            return point.load()
        except (ImportError, AttributeError) as error:
            raise BadKey("name", f"the {self.kind} '{name}' ({point.value}) fails to load: {error}") from None

    def validate(self, data: Any) -> Any:
        """Turn a config section into the settings class that its `name` picks."""
        if isinstance(data, str):
            data = {"name": data}
        if dataclasses.is_dataclass(data):
            return data
        if not isinstance(data, Mapping):
            raise ValueError(f"{data!r} should be the name of a {self.kind}, or a section of keys and values")
        name = self.proper_name(str(data.get("name", self.default)))
        return validate(self.find(name), {**data, "name": name})

    def validate_several(self, data: Any) -> Any:
        """Validate a list of names, or a section per name. A null section leaves that name out."""
        if isinstance(data, str | list):
            data = {name: {} for name in ([data] if isinstance(data, str) else data)}
        if not isinstance(data, Mapping):
            return data
        built = {}
        for name, section in data.items():
            if name not in self._classes and name not in self.names:
                raise BadKey(name, f"there is no such {self.kind}. {suggest(str(name), self.names)}")
            if section is not None:
                kind: Any = GenericAlias(dict, (str, self.find(name)))
                built[name] = validate(kind, {name: section})[name]
        return built

    def _installed(self) -> EntryPoints:
        return _entry_points(f"mlrl.{self.kind.replace(' ', '_')}s")


_all_entry_points = cache(entry_points)


@cache
def _entry_points(group: str) -> EntryPoints:
    return _all_entry_points().select(group=group)
