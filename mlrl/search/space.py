"""A search space: which keys are tried at which values, and under which choices."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from mlrl.core.errors import InputError, suggest
from mlrl.search import grammar
from mlrl.search.grammar import Span, Values, spell

Parameters = dict[str, Any]
"""A value for each searched key that applies."""


@dataclass(frozen=True)
class Dimension:
    key: str
    values: Values
    when: tuple[tuple[str, Any], ...] = ()
    """The choices of other keys under which it applies."""
    name: str = ""
    """What Optuna calls it: its key, after its conditions if the key appears under several."""

    def applies(self, parameters: Mapping[str, Any]) -> bool:
        return all(key in parameters and parameters[key] == value for key, value in self.when)

    @property
    def distribution(self) -> BaseDistribution:
        span = self.values
        if not isinstance(span, Span):
            return CategoricalDistribution([_scalar(choice) for choice in span])
        if isinstance(span.low, int):
            return IntDistribution(span.low, int(span.high), span.log, int(span.step or 1))
        return FloatDistribution(span.low, span.high, span.log, span.step)

    @property
    def extremes(self) -> Sequence[Any]:
        return (self.values.low, self.values.high) if isinstance(self.values, Span) else self.values

    def decode(self, drawn: Any) -> Any:
        """The setting that Optuna's value stands for. Four digits are plenty, and read well in best.yaml."""
        span = self.values
        if not isinstance(span, Span):
            return next(choice for choice in span if _scalar(choice) == drawn)
        if span.step is not None:
            return grammar.tidy(drawn)
        width = drawn * min(math.log(span.high / span.low), 1) if span.log else span.high - span.low
        return min(max(round(drawn, 3 - math.floor(math.log10(width))), span.low), span.high)

    def encode(self, value: Any) -> Any:
        """Optuna's value that is nearest to a setting, which may lie outside the space."""
        span = self.values
        if isinstance(span, Span):
            inside = min(max(value if _is_number(value) else span.high, span.low), span.high)
            if span.step is None:
                return inside
            return grammar.tidy(span.low + round((inside - span.low) / span.step) * span.step)
        if value not in span:
            numbers = [choice for choice in span if _is_number(choice) and _is_number(value)]
            value = min(numbers, key=lambda choice: abs(choice - value), default=span[0])
        return _scalar(span[span.index(value)])


class Space:
    """Read from `KEY: VALUES` entries. One headed `KEY=CHOICE` holds those that need that choice."""

    def __init__(self, entries: Mapping[str, Any], config_dir: Path | None = None) -> None:
        self._config_dir = config_dir
        found = list(self._read(entries, (), []))
        uses = Counter(each.key for each in found)
        self.dimensions = [
            replace(each, name=_qualified(each) if uses[each.key] > 1 else each.key) for each in found
        ]

    def pick(self, choose: Callable[[Dimension], Any]) -> Parameters:
        """One point. `choose` gives Optuna's value for each dimension that applies."""
        parameters: Parameters = {}
        for dimension in self.dimensions:
            if dimension.applies(parameters):
                parameters[dimension.key] = dimension.decode(choose(dimension))
        return parameters

    def encode(self, parameters: Mapping[str, Any]) -> dict[str, Any]:
        return {
            each.name: each.encode(parameters[each.key])
            for each in self.dimensions
            if each.key in parameters and each.applies(parameters)
        }

    def extremes(self) -> Iterator[Parameters]:
        """Each bound and each choice, with only the choices that it needs."""
        for dimension in self.dimensions:
            yield from (dict(dimension.when) | {dimension.key: value} for value in dimension.extremes)

    def grid(self, limit: int) -> list[Parameters]:
        """Every combination, if there are at most `limit`."""
        points: list[Parameters] = [{}]
        for dimension in self.dimensions:
            values = dimension.values
            count = values.count if isinstance(values, Span) else len(values)
            if math.isinf(count):
                raise InputError(f"{dimension.key}: an interval has no end of values. Use choice or range.")
            if sum(count if dimension.applies(point) else 1 for point in points) > limit:
                raise InputError(f"there are over {limit:,} combinations, the most that one command runs")
            listed = values.values() if isinstance(values, Span) else values
            options = [{dimension.key: value} for value in listed]
            points = [
                point | option
                for point in points
                for option in (options if dimension.applies(point) else [{}])
            ]
        return points

    def as_data(self) -> dict[str, str]:
        """One spelling for spaces that mean the same."""
        return {_qualified(each): _describe(each.values) for each in self.dimensions}

    def _read(
        self, entries: Mapping[str, Any], when: tuple[tuple[str, Any], ...], outer: list[Dimension]
    ) -> Iterator[Dimension]:
        flat = dict(_entries(entries, ""))
        own = [Dimension(key, self._values(key, flat[key], when), when) for key in flat if "=" not in key]
        for dimension in own:
            if any(each.key == dimension.key for each in outer):
                raise InputError(f"{_qualified(dimension)} is searched under every choice as well. Keep one.")
        yield from own
        for key in flat:
            if "=" in key:
                condition = _condition(key, flat[key], outer + own)
                yield from self._read(flat[key], (*when, condition), outer + own)

    def _values(self, key: str, entry: Any, when: Sequence[Any]) -> Values:
        if isinstance(entry, list):
            if not entry:
                raise InputError(f"{key} is empty. List at least one value.")
            return grammar.distinct(map(_listed, entry))
        values = grammar.several(key, entry, self._config_dir) if isinstance(entry, str) else None
        if values is None and not when:
            raise InputError(f"{key}: '{entry}' is one value. Give a choice, a range or an interval.")
        return values or (grammar.one(key, entry) if isinstance(entry, str) else entry,)


def _entries(entries: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, entry in entries.items():
        if isinstance(entry, Mapping) and "=" not in key:
            yield from _entries(entry, f"{prefix}{key}.")
        else:
            yield prefix + key.lstrip("+"), entry


def _condition(heading: str, entries: Any, known: Sequence[Dimension]) -> tuple[str, Any]:
    key, text = grammar.split(heading)
    choices = {each.key: each for each in known if not isinstance(each.values, Span)}
    if key not in choices:
        raise InputError(f"{heading}: the space has no choice of '{key}'. {suggest(key, choices)}")
    dimension, value = choices[key], grammar.one(key, text)
    if value not in dimension.extremes:
        hint = suggest(text, map(spell, dimension.extremes))
        raise InputError(f"{heading}: '{text}' is not among the choices of {key}. {hint}")
    if not isinstance(entries, Mapping):
        raise InputError(f"{heading}: should hold the keys that apply under this choice")
    return dimension.key, value


def _listed(choice: Any) -> Any:
    """YAML leaves `1e-4` as text."""
    return (
        float(choice) if isinstance(choice, str) and re.fullmatch(r"-?\d+\.?\d*e[-+]?\d+", choice) else choice
    )


def _qualified(dimension: Dimension) -> str:
    return "/".join([*(f"{key}={spell(value)}" for key, value in dimension.when), dimension.key])


def _describe(values: Values) -> str:
    if not isinstance(values, Span):
        return f"choice({', '.join(map(spell, values))})"
    steps = f" in steps of {values.step}" if values.step else ""
    return f"{values.low} to {values.high}{steps}{', log scale' if values.log else ''}"


def _scalar(choice: Any) -> Any:
    """Optuna stores only scalars, so a list or a section goes by its spelling."""
    return spell(choice) if isinstance(choice, list | dict) else choice


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)
