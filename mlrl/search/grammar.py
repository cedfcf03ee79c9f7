"""Hydra's override grammar: which words stand for several values, and writing one value back."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hydra.core.override_parser.types import (
    ChoiceSweep,
    Glob,
    IntervalSweep,
    Override,
    Quote,
    QuotedString,
    RangeSweep,
)
from hydra.errors import HydraException

from mlrl.config.groups import Groups
from mlrl.config.overrides import is_text, parse_value
from mlrl.core.errors import InputError

_SWEEP_CALL = re.compile(r"\s*(choice|range|interval|tag|int|float|glob|sort|shuffle)\s*\(")


@dataclass(frozen=True)
class Span:
    """The numbers from `low` to `high`, both included. They are whole if `low` is an int."""

    low: float
    high: float
    step: float | None
    """None for an interval of real numbers."""
    log: bool

    @property
    def count(self) -> float:
        return math.inf if self.step is None else round((self.high - self.low) / self.step) + 1

    def values(self) -> list[float]:
        assert self.step is not None
        return [tidy(self.low + index * self.step) for index in range(int(self.count))]


Values = Span | tuple[Any, ...]
"""What a key is tried at: a span of numbers, or a list of choices."""


def split(override: str) -> tuple[str, str]:
    """An override's key and its value. A new key needs no `+`."""
    key, _, text = override.partition("=")
    return key.lstrip("+").strip(), text


def several(key: str, text: str, config_dir: Path | None = None) -> Values | None:
    """The values that `text` stands for, or None when it is one value."""
    listed = re.fullmatch(r"\s*choice\((.*,.*)\)\s*", text)  # Only the bare form a,b takes a null.
    try:
        parsed: Any = parse_value(key, (listed[1] if listed and "null" in text else text).strip()).value()
    except HydraException as error:
        if not _SWEEP_CALL.match(text):
            return None  # Such as a path that only composing knows how to quote.
        reason = [line for line in str(error).splitlines() if not line.startswith("See ")][-1]
        reason = reason.rpartition("': ")[2].rstrip(".")
        raise InputError(f"{key}={text}: {reason}. Write choice(a,b), range(1,9) or interval(0,1).") from None
    values: Values | None
    if isinstance(parsed, Glob):
        values = tuple(parsed.filter(Groups(config_dir).options(key)))
    elif isinstance(parsed, ChoiceSweep):
        values = distinct(map(Override._convert_value, parsed.list))
    elif isinstance(parsed, RangeSweep | IntervalSweep):
        values = _span(f"{key}={text}", parsed)
    else:
        return None
    if not values:
        raise InputError(f"{key}={text} is empty. Give it at least one value, with the lower bound first.")
    return values


def distinct(choices: Iterable[Any]) -> tuple[Any, ...]:
    return tuple({spell(choice): choice for choice in choices}.values())


def separate(words: Sequence[str], config_dir: Path | None) -> tuple[list[str], dict[str, str]]:
    """The overrides that set one value, and by key the text of those that stand for several."""
    fixed, varied = [], {}
    for word in words:
        key, text = split(word)
        if (is_text(key) and key.startswith(("run.", "tracking."))) or several(key, text, config_dir) is None:
            fixed.append(word)
        else:
            varied[key] = text
    return fixed, varied


def one(key: str, text: str) -> Any:
    """The value that `text` stands for."""
    try:
        override = parse_value(key, text.strip())
    except HydraException:
        return text
    if override.is_sweep_override():
        raise InputError(f"{key}={text}: takes one value. A list is written [a,b].")
    return override.value()


def spell(value: Any) -> str:
    """A value as the grammar reads it back."""
    if isinstance(value, Mapping):
        return "{" + ",".join(f"{key}:{spell(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(spell, value)) + "]"
    if not isinstance(value, str):
        return "null" if value is None else repr(value).lower()
    if re.fullmatch(r"[\w./-]+", value, re.ASCII) and parse_value("", value).value() == value:
        return value
    return QuotedString(value, Quote.single).with_quotes()


def overrides(parameters: Mapping[str, Any]) -> list[str]:
    return [f"{key}={spell(value)}" for key, value in parameters.items()]


def latest(words: Sequence[str]) -> list[str]:
    """The overrides, without those that a later one of the same key replaces."""
    last = {split(word)[0].lstrip("~"): index for index, word in enumerate(words)}
    return [words[index] for index in sorted(last.values())]


def tidy(number: float) -> float:
    """Without the error of adding up steps, so that 0.1 + 0.2 is 0.3."""
    return number if isinstance(number, int) else float(f"{number:.12g}")


def _span(name: str, sweep: Any) -> Span | None:
    if unknown := sweep.tags - {"log"}:
        raise InputError(f"{name}: there is no tag '{min(unknown)}'. The only one is 'log'.")
    log = "log" in sweep.tags
    start, stop = sweep.start, sweep.end if hasattr(sweep, "end") else sweep.stop
    if not math.isfinite(stop - start):
        raise InputError(f"{name}: the bounds should be finite")
    if isinstance(sweep, IntervalSweep):
        span = Span(start, stop, 1 if isinstance(start, int) else None, log) if start < stop else None
    elif sweep.step and (count := math.ceil(tidy((stop - start) / sweep.step))) > 0:
        last = tidy(start + (count - 1) * sweep.step)
        low, high = sorted([type(last)(start), last])
        span = Span(low, high, abs(sweep.step), log)
    else:
        span = None
    if span and log and span.low <= 0:
        raise InputError(f"{name}: a log scale should start above 0")
    if span and log and span.step is not None and not (isinstance(span.low, int) and span.step == 1):
        raise InputError(f"{name}: a log scale has no step. Write tag(log, interval({start}, {stop})).")
    return span
