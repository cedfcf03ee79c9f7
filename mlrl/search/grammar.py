"""Reads and writes values in Hydra's override grammar, including `choice`, `range` and `interval`."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from hydra.core.override_parser.types import ChoiceSweep, Glob, IntervalSweep, Quote, QuotedString, RangeSweep
from hydra.errors import HydraException

from mlrl.config.groups import Groups
from mlrl.config.overrides import is_text, parse_value
from mlrl.core.errors import InputError

_SWEEP_CALL = re.compile(r"\s*(choice|range|interval|tag|int|float|glob|sort|shuffle)\s*\(")


@dataclass(frozen=True)
class NumericRange:
    """The numbers from `low` to `high`, both included. They are integers if `low` is an int."""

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
        return [round_float_error(self.low + index * self.step) for index in range(int(self.count))]


Values = NumericRange | tuple[Any, ...]
"""The values to try for a key: a numeric range or a list of choices."""


def split(override: str) -> tuple[str, str]:
    """Split an override into its key, without any `+` prefix, and the text of its value."""
    key, _, text = override.partition("=")
    return key.lstrip("+").strip(), text


def parse_multiple(key: str, text: str, config_dirs: Sequence[Path] = ()) -> Values | None:
    """Parse a list of choices, a range or an interval. Return None if `text` is a single value."""
    listed = re.fullmatch(r"\s*choice\((.*,.*)\)\s*", text)  # Hydra allows null only in the form a,b.
    try:
        parsed: Any = parse_value(key, (listed[1] if listed and "null" in text else text).strip()).value()
    except HydraException as error:
        if not _SWEEP_CALL.match(text):
            return None  # For example a Windows path, which is quoted later.
        reason = [line for line in str(error).splitlines() if not line.startswith("See ")][-1]
        reason = reason.rpartition("': ")[2].rstrip(".")
        problem = f"{reason}. Write choice(a,b), range(1,9) or interval(0,1)."
        raise InputError(problem, key=key, value=text) from None
    values: Values | None
    if isinstance(parsed, Glob):
        values = tuple(parsed.filter(Groups(config_dirs).options(key)))
    elif isinstance(parsed, ChoiceSweep):
        values = distinct(map(_unquote, parsed.list))
    elif isinstance(parsed, RangeSweep | IntervalSweep):
        values = _parse_range(key, text, parsed)
    else:
        return None
    if not values:
        raise InputError("is empty. Give at least one value, lower bound first.", key=key, value=text)
    return values


def distinct(choices: Iterable[Any]) -> tuple[Any, ...]:
    return tuple({format_value(choice): choice for choice in choices}.values())


def split_fixed_and_varied(
    overrides: Sequence[str], config_dirs: Sequence[Path]
) -> tuple[list[str], dict[str, str]]:
    """Return the overrides that set a single value, and the text of each key that has several."""
    fixed, varied = [], {}
    for override in overrides:
        key, text = split(override)
        is_free_text = is_text(key) and key.startswith(("run.", "tracking."))
        if is_free_text or parse_multiple(key, text, config_dirs) is None:
            fixed.append(override)
        else:
            varied[key] = text
    return fixed, varied


def parse_single(key: str, text: str) -> Any:
    try:
        override = parse_value(key, text.strip())
    except HydraException:
        return text
    if override.is_sweep_override():
        raise InputError("takes one value. Write a list as [a,b].", key=key, value=text)
    return override.value()


def format_value(value: Any) -> str:
    """Write a value so that Hydra parses it back unchanged."""
    if isinstance(value, Mapping):
        return "{" + ",".join(f"{key}:{format_value(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(format_value, value)) + "]"
    if not isinstance(value, str):
        return "null" if value is None else repr(value).lower()
    if re.fullmatch(r"[\w./-]+", value, re.ASCII) and parse_value("", value).value() == value:
        return value
    return QuotedString(value, Quote.single).with_quotes()


def to_overrides(parameters: Mapping[str, Any]) -> list[str]:
    return [f"{key}={format_value(value)}" for key, value in parameters.items()]


def drop_overridden(overrides: Sequence[str]) -> list[str]:
    """Keep only the last override of each key."""
    last = {split(override)[0].lstrip("~"): index for index, override in enumerate(overrides)}
    return [overrides[index] for index in sorted(last.values())]


def round_float_error(number: float) -> float:
    """Round to 12 digits, so that 0.1 + 0.2 is 0.3."""
    return number if isinstance(number, int) else float(f"{number:.12g}")


def _unquote(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _unquote(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_unquote, value))
    return value.text if isinstance(value, QuotedString) else value


def _parse_range(key: str, text: str, sweep: Any) -> NumericRange | None:
    invalid = partial(InputError, key=key, value=text)
    if unknown := sweep.tags - {"log"}:
        raise invalid(f"there is no tag '{min(unknown)}'. The only one is 'log'.")
    log = "log" in sweep.tags
    start, stop = sweep.start, sweep.end if hasattr(sweep, "end") else sweep.stop
    if not math.isfinite(stop - start):
        raise invalid("the bounds should be finite")
    step: Any = sweep.step if isinstance(sweep, RangeSweep) else None
    if step is None and start < stop:
        low, high, step = start, stop, 1 if isinstance(start, int) else None
    elif step and (count := math.ceil(round_float_error((stop - start) / step))) > 0:
        last = round_float_error(start + (count - 1) * step)
        (low, high), step = sorted([type(last)(start), last]), abs(step)
    else:
        return None
    if log and low <= 0:
        raise invalid("a log scale should start above 0")
    if log and step is not None and not (isinstance(low, int) and step == 1):
        raise invalid(f"a log scale has no step. Write tag(log, interval({start}, {stop})).")
    return NumericRange(low, high, step, log)
