"""Every config key with its default and meaning, read from the settings classes."""

import ast
import dataclasses
import inspect
import json
import textwrap
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, Literal, get_args, get_origin

from mlrl.algorithms.cloning import CloningSettings
from mlrl.config.registries import LISTS, REGISTRIES
from mlrl.config.settings import JobSettings
from mlrl.core.settings import as_data
from mlrl.training.lessons import CompletionCriteria
from mlrl.training.settings import SelfPlaySettings


@dataclasses.dataclass(frozen=True)
class Key:
    name: str
    default: str
    meaning: str
    choices: tuple[str, ...]


@dataclasses.dataclass(frozen=True)
class Section:
    title: str
    prefix: str
    keys: list[Key]
    extends: str | None = None
    """The section whose keys this one also has. Only those that are new or differ are listed."""


def sections() -> list[Section]:
    apart = {"run", "eval", "stop", "tracking"}
    top = [key for key in keys_of(JobSettings) if key.name.partition(".")[0] not in REGISTRIES.keys() | apart]
    found = [Section("Top level", "", [key for key in top if "." not in key.name and key.name != "tuned"])]
    classes = {field.name: field.type for field in dataclasses.fields(JobSettings) if field.name in apart}
    for name, cls in (classes | {"cloning": CloningSettings, "self_play": SelfPlaySettings}).items():
        found.append(Section(name, f"{name}.", keys_of(cls)))
    gate = "curriculum.<parameter>.lessons.<n>.completion_criteria."
    found.append(Section("A lesson's criteria", gate, keys_of(CompletionCriteria)))
    for group in REGISTRIES:
        found += _kinds(group)
    return found


def keys_of(cls: Any) -> list[Key]:
    """A settings class's keys, and those of the sections inside it."""
    return list(_keys(cls, ""))


def _kinds(group: str) -> Iterator[Section]:
    """The default kind first, and each other one as a change to the kind before it that it is most like."""
    registry = REGISTRIES[group]
    alike: dict[tuple[Key, ...], list[str]] = {}
    for name in sorted(registry.names, key=lambda name: name != registry.default):
        keys = tuple(key for key in keys_of(registry.find(name)) if key.name != "name")
        alike.setdefault(keys, []).append(name)
    listed: dict[str, set[Key]] = {}
    for keys in sorted(
        filter(None, alike), key=lambda keys: (registry.default not in alike[keys], len(keys))
    ):
        names, first = {key.name for key in keys}, alike[keys][0]
        fitting = [title for title, other in listed.items() if {key.name for key in other} <= names]
        like = max(fitting, key=lambda title: len(listed[title] & set(keys)), default=None)
        title, prefix = (
            f"{group}={', '.join(alike[keys])}",
            f"{group}.{first}." if group in LISTS else f"{group}.",
        )
        yield Section(title, prefix, [key for key in keys if key not in listed.get(like or "", ())], like)
        if len(keys) > 1:
            listed[title] = set(keys)


def _keys(cls: Any, prefix: str) -> Iterator[Key]:
    meanings = {name: text for base in reversed(cls.__mro__) for name, text in _meanings(base)}
    for field in dataclasses.fields(cls):
        parts = list(_parts(field.type))
        choices = [
            str(arg).lower() for part in parts if get_origin(part) is Literal for arg in get_args(part)
        ]
        choices += ["true", "false"] if bool in parts else []
        yield Key(prefix + field.name, _default(field), meanings.get(field.name, ""), tuple(choices))
        if field.name not in REGISTRIES and not any(get_origin(part) is dict for part in parts):
            for part in filter(dataclasses.is_dataclass, parts):
                yield from _keys(part, f"{prefix}{field.name}.")


def _parts(annotation: Any) -> Iterator[Any]:
    yield annotation
    for argument in get_args(annotation):
        if isinstance(argument, type) or get_origin(argument):
            yield from _parts(argument)


def _default(field: dataclasses.Field[Any]) -> str:
    value = field.default if field.default_factory is dataclasses.MISSING else field.default_factory()
    if value is dataclasses.MISSING:
        return "required"
    if dataclasses.is_dataclass(value):
        return "{}"
    return value if isinstance(value, str) and value else json.dumps(as_data(value))


def _meanings(cls: type) -> Iterator[tuple[str, str]]:
    """The docstring under each field."""
    if not dataclasses.is_dataclass(cls):
        return
    (definition,) = ast.parse(textwrap.dedent(inspect.getsource(cls))).body
    for pair in pairwise(getattr(definition, "body", ())):
        match pair:
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                yield name, " ".join(text.split())
