"""Helpers that validate the sections of a config."""

import dataclasses
import logging
from collections.abc import Collection, Mapping
from typing import Any

from mlrl.core.errors import InputError, suggest
from mlrl.core.settings import as_data, parse

Data = dict[str, Any]

log = logging.getLogger("mlrl")


def keys(schema: type) -> list[str]:
    return [field.name for field in dataclasses.fields(schema)]


def section(value: Any, key: str) -> Data:
    """Copy a section, which must be a mapping. A heading with nothing below it is an empty section."""
    if value is not None and not isinstance(value, Mapping):
        raise InputError("should be a section of keys and values", key=key, value=value)
    return dict(value or {})


def known(value: Any, names: Collection[str], key: str) -> Data:
    """Drop unknown keys with a warning. They are not errors, because ML-Agents ignores them."""
    data = section(value, key)
    for name in data:
        if name not in names:
            log.warning(f"{key}.{name} is an unknown key and has no effect. {suggest(name, names)}")
    return only(data, names)


def only(data: Mapping[str, Any], names: Collection[str]) -> Data:
    return {name: value for name, value in data.items() if name in names}


def filled(schema: type, value: Any, key: str, *, lenient: bool = False) -> Data:
    """Validate a section and fill in missing or null keys. `lenient` only warns about unknown keys."""
    data = known(value, keys(schema), key) if lenient else section(value, key)
    given = {name: item for name, item in data.items() if item is not None or name not in keys(schema)}
    return as_data(parse(schema, given, key))
