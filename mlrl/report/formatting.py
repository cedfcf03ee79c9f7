"""Formats numbers, values and lists for the console and the HTML pages."""

import json
import math
import re
from collections.abc import Sequence
from typing import Any


def format_number(value: float) -> str:
    """Four significant digits, and whole thousands without an exponent."""
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e12 else f"{value + 0.0:.4g}"


def format_interval(low: float, high: float) -> str:
    if low == -math.inf and math.isfinite(high):
        return f"at most {format_number(high)}"
    return f"{format_number(low)} to {format_number(high)}" if math.isfinite(high - low) else "too few seeds"


def format_value(value: Any) -> str:
    """A setting's value, with floats rounded for reading."""
    if value is None:
        return "none"
    if isinstance(value, float):
        return f"{value:.4g}"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def one_line(text: str) -> str:
    """Replace line breaks and other control characters, which a terminal or a table would act on."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]", " ", text)


def format_duration(seconds: float) -> str:
    """Round up, in the largest unit of which there are at least two."""
    for unit, length in (("day", 86_400), ("hour", 3600), ("minute", 60)):
        if seconds >= 2 * length:
            return pluralize(math.ceil(seconds / length), unit)
    return pluralize(math.ceil(seconds), "second")


def pluralize(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_list(names: Sequence[str], limit: int = 5, separator: str = ", ") -> str:
    """The first few names, and how many more there are."""
    more = len(names) - limit
    return separator.join(names[:limit]) + (f" and {more:,} more" if more > 0 else "")
