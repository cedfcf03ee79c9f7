"""A search space: the keys that vary, their values, and the conditions under which they apply."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from pathlib import Path
from typing import Any

import optuna

from mlrl.core.errors import InputError, suggest
from mlrl.search import grammar
from mlrl.search.grammar import NumericRange, Values, format_value

Parameters = dict[str, Any]
"""A value for each searched key that applies."""


@dataclass(frozen=True)
class Dimension:
    key: str
    values: Values
    conditions: tuple[tuple[str, Any], ...] = ()
    """The values that other keys must have for this one to apply."""
    name: str = ""
    """The parameter's name in Optuna. It includes the conditions if the key appears more than once."""

    def applies(self, parameters: Mapping[str, Any]) -> bool:
        return all(key in parameters and parameters[key] == value for key, value in self.conditions)

    @property
    def extremes(self) -> Sequence[Any]:
        return (self.values.low, self.values.high) if isinstance(self.values, NumericRange) else self.values

    def suggest(self, trial: optuna.Trial) -> Any:
        values = self.values
        if not isinstance(values, NumericRange):
            return trial.suggest_categorical(self.name, [_as_scalar(choice) for choice in values])
        low, high, step, log = astuple(values)
        if isinstance(low, int):
            return trial.suggest_int(self.name, low, int(high), step=int(step or 1), log=log)
        return trial.suggest_float(self.name, low, high, step=step, log=log)

    def decode(self, sampled: Any) -> Any:
        """Convert Optuna's value to a setting. Floats are rounded to four digits of the range's width."""
        values = self.values
        if not isinstance(values, NumericRange):
            return next(choice for choice in values if _as_scalar(choice) == sampled)
        if values.step is not None:
            return grammar.round_float_error(sampled)
        low, high = values.low, values.high
        width = sampled * min(math.log(high / low), 1) if values.log else high - low
        return min(max(round(sampled, 3 - math.floor(math.log10(width))), low), high)

    def contains(self, value: Any) -> bool:
        values = self.values
        if not isinstance(values, NumericRange):
            return value in values
        if not (_is_number(value) and values.low <= value <= values.high):
            return False
        return values.step is None or round((value - values.low) / values.step, 6).is_integer()

    def can_encode(self, value: Any) -> bool:
        """Optuna can record a number beyond a range, but no choice that it was not given."""
        values = self.values
        if not isinstance(values, NumericRange):
            return value in values
        whole = isinstance(value, int) or not isinstance(values.low, int)
        return _is_number(value) and whole and (value > 0 or not values.log)

    def encode(self, value: Any) -> Any:
        values = self.values
        return value if isinstance(values, NumericRange) else _as_scalar(values[values.index(value)])


class Space:
    """Built from `KEY: VALUES` entries. Those nested under `KEY=CHOICE` apply only with that choice."""

    def __init__(self, entries: Mapping[str, Any], config_dirs: Sequence[Path] = ()) -> None:
        self._config_dirs = config_dirs
        found = list(self._read(entries, (), []))
        uses = Counter(each.key for each in found)
        self.dimensions = [
            replace(each, name=_qualified_name(each) if uses[each.key] > 1 else each.key) for each in found
        ]

    def sample(self, choose: Callable[[Dimension], Any]) -> Parameters:
        """Build one point. `choose` returns Optuna's value for each dimension that applies."""
        parameters: Parameters = {}
        for dimension in self.dimensions:
            if dimension.applies(parameters):
                parameters[dimension.key] = dimension.decode(choose(dimension))
        return parameters

    def encode(self, parameters: Mapping[str, Any]) -> dict[str, Any]:
        """Optuna's values, for the parameters that it can record."""
        return {
            each.name: each.encode(parameters[each.key])
            for each in self.dimensions
            if each.key in parameters and each.applies(parameters) and each.can_encode(parameters[each.key])
        }

    def inside(self, parameters: Mapping[str, Any]) -> Parameters:
        """The parameters that the space offers, leaving out other keys and values."""
        kept: Parameters = {}
        for each in self.dimensions:
            if each.key in parameters and each.applies(kept) and each.contains(parameters[each.key]):
                kept[each.key] = parameters[each.key]
        return kept

    @property
    def keys(self) -> list[str]:
        return list(dict.fromkeys(each.key for each in self.dimensions))

    def extremes(self) -> Iterator[Parameters]:
        """Yield each bound and each choice, together with its conditions."""
        for dimension in self.dimensions:
            yield from (dict(dimension.conditions) | {dimension.key: value} for value in dimension.extremes)

    def grid(self, limit: int) -> list[Parameters]:
        """List every combination. Raise if there are more than `limit`."""
        points: list[Parameters] = [{}]
        for dimension in self.dimensions:
            values = dimension.values
            count = values.count if isinstance(values, NumericRange) else len(values)
            if math.isinf(count):
                raise InputError("a grid cannot cover an interval. Use choice or range.", key=dimension.key)
            if sum(count if dimension.applies(point) else 1 for point in points) > limit:
                raise InputError(f"there are over {limit:,} combinations, which is the limit")
            listed = values.values() if isinstance(values, NumericRange) else values
            options = [{dimension.key: value} for value in listed]
            points = [
                point | option
                for point in points
                for option in (options if dimension.applies(point) else [{}])
            ]
        return points

    def as_data(self) -> dict[str, str]:
        """Describe the space in a canonical form, so that equivalent spaces compare equal."""
        return {_qualified_name(each): _describe(each.values) for each in self.dimensions}

    def _read(
        self, entries: Mapping[str, Any], conditions: tuple[tuple[str, Any], ...], outer: list[Dimension]
    ) -> Iterator[Dimension]:
        flat = dict(_flatten_entries(entries))
        keys = [key for key in flat if "=" not in key]
        own = [Dimension(key, self._parse_values(key, flat[key], conditions), conditions) for key in keys]
        for dimension in own:
            if any(each.key == dimension.key for each in outer):
                condition = " ".join(grammar.to_overrides(dict(conditions)))
                problem = f"is searched both under {condition} and under every choice. Remove one."
                raise InputError(problem, key=dimension.key)
        yield from own
        for key in flat:
            if "=" in key:
                nested = (*conditions, _parse_condition(key, flat[key], outer + own))
                yield from self._read(flat[key], nested, outer + own)

    def _parse_values(self, key: str, entry: Any, conditions: Sequence[Any]) -> Values:
        if isinstance(entry, list):
            if not entry:
                raise InputError("is empty. List at least one value.", key=key)
            return grammar.distinct(map(_parse_exponent, entry))
        values = grammar.parse_multiple(key, entry, self._config_dirs) if isinstance(entry, str) else None
        if values is None and not conditions:
            raise InputError("is one value. Give a choice, a range or an interval.", key=key, value=entry)
        return values or (grammar.parse_single(key, entry) if isinstance(entry, str) else entry,)


def described_entries(described: Mapping[str, str]) -> dict[str, Any]:
    """The entries of the space that `Space.as_data` gave this description of."""
    entries: dict[str, Any] = {}
    for name, text in described.items():
        *headings, key = re.split(r"/(?=[\w.-]+(?:=|$))", name) if "=" in name else [name]
        section = entries
        for heading in headings:
            section = section.setdefault(heading, {})
        if numbers := re.fullmatch(r"(\S+) to ([^\s,]+)(?: in steps of ([^\s,]+))?(, log scale)?", text):
            low, high, step, log = numbers.groups()
            if step:
                whole = f"{low}{step}".lstrip("-").isdigit()
                text = f"range({low}, {int(high) + 1 if whole else float(high) + float(step) / 2}, {step})"
            else:
                text = f"interval({low}, {high})"
            text = f"tag(log, {text})" if log else text
        section[key] = text
    return entries


def entry_keys(entries: Any) -> Iterator[str]:
    """Yield every key and `KEY=CHOICE` heading of a space as it was written, valid or not."""
    if isinstance(entries, Mapping):
        for key, entry in _flatten_entries(entries):
            yield from (key, *entry_keys(entry))


def with_renamed_keys(entries: Any, rename: Callable[[str], str]) -> Any:
    """A space as it was written, with `rename` applied to each key and each `KEY=CHOICE` heading."""
    if not isinstance(entries, Mapping):
        return entries
    return {rename(key): with_renamed_keys(entry, rename) for key, entry in _flatten_entries(entries)}


def _flatten_entries(entries: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, entry in entries.items():
        if isinstance(entry, Mapping) and "=" not in key:
            yield from _flatten_entries(entry, f"{prefix}{key}.")
        else:
            yield prefix + key.lstrip("+"), entry


def _parse_condition(heading: str, entries: Any, known: Sequence[Dimension]) -> tuple[str, Any]:
    key, text = grammar.split(heading)
    choices = {each.key: each for each in known if not isinstance(each.values, NumericRange)}
    if key not in choices:
        raise InputError(f"the space has no choice of '{key}'. {suggest(key, choices)}", key=heading)
    dimension, value = choices[key], grammar.parse_single(key, text)
    if value not in dimension.extremes:
        hint = suggest(text, map(format_value, dimension.extremes))
        raise InputError(f"'{text}' is not among the choices of {key}. {hint}", key=heading)
    if not isinstance(entries, Mapping):
        raise InputError("should hold the keys that apply under this choice", key=heading)
    return dimension.key, value


def _parse_exponent(choice: Any) -> Any:
    """YAML 1.1 reads `1e-4` as a string."""
    is_number = isinstance(choice, str) and re.fullmatch(r"-?\d+\.?\d*e[-+]?\d+", choice)
    return float(choice) if is_number else choice


def _qualified_name(dimension: Dimension) -> str:
    return "/".join([*(f"{key}={format_value(value)}" for key, value in dimension.conditions), dimension.key])


def _describe(values: Values) -> str:
    if not isinstance(values, NumericRange):
        return f"choice({', '.join(map(format_value, values))})"
    steps = f" in steps of {values.step}" if values.step else ""
    return f"{values.low} to {values.high}{steps}{', log scale' if values.log else ''}"


def _as_scalar(choice: Any) -> Any:
    """Optuna stores only scalars, so a list or a dict is stored as text."""
    return format_value(choice) if isinstance(choice, list | dict) else choice


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)
