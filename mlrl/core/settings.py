"""Frozen, validated settings classes, and their conversion to and from plain data."""

import dataclasses
from collections.abc import Mapping
from functools import cache
from typing import Annotated, Any, Literal, TypeVar, cast, dataclass_transform

import pydantic
from pydantic import BeforeValidator, Field, GetPydanticSchema, WrapValidator

from mlrl.core.errors import InputError, suggest

T = TypeVar("T")


def _number(value: Any) -> Any:
    """Refuse booleans, and read `5e5`, which YAML 1.1 leaves as text."""
    if isinstance(value, bool):
        raise ValueError(f"{value} is not a number")
    if isinstance(value, str) and "e" in value.lower():
        try:
            return float(value)
        except ValueError:
            pass
    return value


Integer = Annotated[int, BeforeValidator(_number)]
Count = Annotated[int, Field(gt=0), BeforeValidator(_number)]
CountOrZero = Annotated[int, Field(ge=0), BeforeValidator(_number)]
Number = Annotated[float, Field(allow_inf_nan=False), BeforeValidator(_number)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False), BeforeValidator(_number)]
NonNegative = Annotated[float, Field(ge=0, allow_inf_nan=False), BeforeValidator(_number)]
Fraction = Annotated[float, Field(ge=0, le=1), BeforeValidator(_number)]

Auto = Literal["auto"]
"""The value of a setting that mlrl is to fit to the game."""


def or_auto(kind: Any) -> GetPydanticSchema:
    """Annotates `kind | Auto`, so that any other value gets the error of `kind`, and not that of a union."""
    keep_auto = WrapValidator(lambda value, check: value if value == "auto" else check(value))
    return GetPydanticSchema(lambda _, handler: handler.generate_schema(Annotated[kind, keep_auto]))


CountOrAuto = Annotated[int | Auto, or_auto(Count)]
NonNegativeOrAuto = Annotated[float | Auto, or_auto(NonNegative)]
FractionOrAuto = Annotated[float | Auto, or_auto(Fraction)]

_CONFIG = pydantic.ConfigDict(extra="forbid", coerce_numbers_to_str=True, defer_build=True)


class BadKey(InputError):
    """An invalid field, raised inside a settings class. `parse` adds the field's full key."""

    def __init__(self, field: object, message: str) -> None:
        super().__init__(message)
        self.field = field


def _reject_unknown_keys(cls: type, data: Any) -> Any:
    if isinstance(data, Mapping):
        known = [field.name for field in dataclasses.fields(cls)]
        for key in data:
            if key not in known:
                raise BadKey(key, f"unknown key. {suggest(str(key), known)}")
    return data


@dataclass_transform(frozen_default=True, kw_only_default=True, field_specifiers=(dataclasses.field,))
def settings(cls: type[T]) -> type[T]:
    """Make a class a frozen, keyword-only dataclass that checks its fields whenever one is built.

    A docstring under each field says what it means. Checks across fields go in `__post_init__`, and
    raise `BadKey`.
    """
    check: Any = classmethod(_reject_unknown_keys)
    cls._reject_unknown_keys = pydantic.model_validator(mode="before")(check)  # type: ignore[attr-defined]
    return cast(type[T], pydantic.dataclasses.dataclass(cls, frozen=True, kw_only=True, config=_CONFIG))


@cache
def _adapter(cls: type) -> pydantic.TypeAdapter[Any]:
    return pydantic.TypeAdapter(cls)


def validate(cls: type[T], data: Any) -> T:
    """Build nested settings from inside a validator, so that an error keeps its full key."""
    return cast(T, _adapter(cast(type, cls)).validate_python(data))


def parse(cls: type[T], data: Any, key: str = "") -> T:
    """Build settings from plain data found under `key`. The first problem becomes an `InputError`."""
    try:
        return validate(cls, data)
    except pydantic.ValidationError as error:
        raise _input_error(error.errors()[0], key) from None
    except UnicodeEncodeError as error:  # Pydantic rejects messages that quote undecodable bytes.
        raise InputError(error.object.encode(errors="backslashreplace").decode()) from None


def _input_error(details: Any, prefix: str) -> InputError:
    cause = details.get("ctx", {}).get("error")
    if isinstance(cause, InputError) and cause.key:
        return cause
    path = [prefix, *details["loc"], cause.field if isinstance(cause, BadKey) else ""]
    key = ".".join(str(part) for part in path if part != "") or None
    if cause is not None:
        return InputError(str(cause), key=key)
    if details["type"] == "missing":
        return InputError("a value is required", key=key)
    if details["type"] == "dataclass_type":
        return InputError("should be a section of keys and values", key=key, value=details["input"])
    return InputError(details["msg"].removeprefix("Input "), key=key, value=details["input"])


def as_data(value: Any) -> Any:
    """Settings as dicts, lists and scalars, which `parse` turns back into equal settings.

    A field that takes no part in comparisons, such as a program's own game, is left out.
    """
    if hasattr(value, "as_data"):
        return value.as_data()
    if dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value) if field.compare]
        return {name: as_data(getattr(value, name)) for name in names}
    if isinstance(value, Mapping):
        return {key: as_data(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_data(item) for item in value]
    return value


def flatten(data: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested dicts as one dict with dotted keys. Lists stay whole."""
    flat = {}
    for key, value in data.items():
        if isinstance(value, Mapping):
            flat.update(flatten(value, f"{prefix}{key}."))
        else:
            flat[f"{prefix}{key}"] = value
    return flat
