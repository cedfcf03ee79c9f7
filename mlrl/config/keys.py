"""Every config key with its default and description, read from the settings classes."""

import ast
import dataclasses
import inspect
import json
import textwrap
from collections import ChainMap
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import Any, Literal, get_args, get_origin

from mlrl.algorithms.settings import CloningSettings
from mlrl.config.registries import MULTI_CHOICE_GROUPS, REGISTRIES
from mlrl.config.settings import JobSettings
from mlrl.core.settings import as_data
from mlrl.training.lessons import CompletionCriteria
from mlrl.training.settings import SelfPlaySettings


@dataclasses.dataclass(frozen=True)
class Key:
    name: str
    default: str
    description: str
    choices: tuple[str, ...]


@dataclasses.dataclass(frozen=True)
class Section:
    title: str
    prefix: str
    keys: list[Key]
    extends: str | None = None
    """The section that this one inherits keys from. `keys` then holds only new or changed keys."""


def sections() -> list[Section]:
    own_sections = {"run", "eval", "stop", "tracking"}
    top = [
        key
        for key in keys_of(JobSettings)
        if key.name.partition(".")[0] not in REGISTRIES.keys() | own_sections
    ]
    found = [Section("Top level", "", [key for key in top if "." not in key.name and key.name != "tuned"])]
    classes = {
        field.name: field.type for field in dataclasses.fields(JobSettings) if field.name in own_sections
    }
    for name, cls in (classes | {"cloning": CloningSettings, "self_play": SelfPlaySettings}).items():
        found.append(Section(name, f"{name}.", keys_of(cls)))
    criteria = "curriculum.<parameter>.lessons.<n>.completion_criteria."
    found.append(Section("A lesson's criteria", criteria, keys_of(CompletionCriteria)))
    for group in REGISTRIES:
        found += _option_sections(group)
    return found


def keys_of(cls: Any) -> list[Key]:
    """The keys of a settings class, including those of nested sections."""
    return list(_keys(cls, ""))


def _option_sections(group: str) -> Iterator[Section]:
    """One section per option, default first. Each extends the most similar earlier section."""
    registry = REGISTRIES[group]
    names_by_keys: dict[tuple[Key, ...], list[str]] = {}
    for name in sorted(registry.names, key=lambda name: name != registry.default):
        keys = tuple(key for key in keys_of(registry.find(name)) if key.name != "name")
        names_by_keys.setdefault(keys, []).append(name)
    listed: dict[str, set[Key]] = {}
    for keys in sorted(
        filter(None, names_by_keys), key=lambda keys: (registry.default not in names_by_keys[keys], len(keys))
    ):
        names, first = {key.name for key in keys}, names_by_keys[keys][0]
        candidates = [title for title, other in listed.items() if {key.name for key in other} <= names]
        base = max(candidates, key=lambda title: len(listed[title] & set(keys)), default=None)
        title, prefix = (
            f"{group}={', '.join(names_by_keys[keys])}",
            f"{group}.{first}." if group in MULTI_CHOICE_GROUPS else f"{group}.",
        )
        yield Section(title, prefix, [key for key in keys if key not in listed.get(base or "", ())], base)
        if len(keys) > 1:
            listed[title] = set(keys)


def _keys(cls: Any, prefix: str) -> Iterator[Key]:
    bases: list[Any] = [base for base in cls.__mro__ if dataclasses.is_dataclass(base)]
    descriptions = ChainMap(*map(_descriptions, bases))
    for field in dataclasses.fields(cls):
        parts = list(_nested_types(field.type))
        choices = [
            str(arg).lower() for part in parts if get_origin(part) is Literal for arg in get_args(part)
        ]
        choices += ["true", "false"] if bool in parts else []
        yield Key(prefix + field.name, _default(field), descriptions.get(field.name, ""), tuple(choices))
        if field.name not in REGISTRIES and not any(get_origin(part) is dict for part in parts):
            for part in filter(dataclasses.is_dataclass, parts):
                yield from _keys(part, f"{prefix}{field.name}.")


def _nested_types(annotation: Any) -> Iterator[Any]:
    yield annotation
    for argument in get_args(annotation):
        if isinstance(argument, type) or get_origin(argument):
            yield from _nested_types(argument)


def _default(field: dataclasses.Field[Any]) -> str:
    value = field.default if field.default_factory is dataclasses.MISSING else field.default_factory()
    if value is dataclasses.MISSING:
        return "required"
    if dataclasses.is_dataclass(value):
        return "{}"
    return value if isinstance(value, str) and value else json.dumps(as_data(value))


@cache
def _descriptions(cls: type) -> dict[str, str]:
    """The docstring under each field."""
    (definition,) = ast.parse(textwrap.dedent(inspect.getsource(cls))).body
    found = {}
    for pair in pairwise(getattr(definition, "body", ())):
        match pair:
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                found[name] = " ".join(text.split())
    return found
