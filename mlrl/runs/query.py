"""Filters and sorts rows of runs by any result, setting or metric."""

import operator
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from difflib import get_close_matches
from fnmatch import fnmatchcase
from typing import Any, Self

from mlrl.core.errors import InputError
from mlrl.runs.listing import DETAILS, RESULTS, RunRow

FILTER = re.compile(r"([^=<>!]+)(!=|>=|<=|==?|<|>)(.*)", re.DOTALL)
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_LARGEST_FIRST = ("score", "steps", "started", "seconds")
_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


@dataclass(frozen=True)
class Filter:
    key: str
    relation: str
    text: str

    @classmethod
    def parse(cls, word: str, rows: Sequence[RunRow]) -> Self:
        if not (parts := FILTER.fullmatch(word)):
            raise InputError(f"'{word}' is not a filter. Write one as trainer=ppo or 'score>100'.")
        key, relation, text = full_key(parts[1].strip(), rows), parts[2], parts[3].strip()
        if relation in _ORDERS and key != "started" and _number(text) is None:
            raise InputError(f"'{word}' should compare with a number.")
        return cls(key, relation, text)

    def __call__(self, row: RunRow) -> bool:
        value = row.get(self.key)
        if self.relation in _ORDERS:
            if self.key == "started":
                return _ORDERS[self.relation](datetime.fromisoformat(value), parse_time(self.text))
            return isinstance(value, int | float) and _ORDERS[self.relation](value, float(self.text))
        # `env` is the game's name, and `env=gym` should find what `mlrl env=gym` trained.
        values = [value, row.get("env.name")] if self.key == "env" else [value]
        choices = [self.text, *self.text.split(",")]
        return any(_equal(each, choice) for each in values for choice in choices) != (self.relation == "!=")


def select(rows: Sequence[RunRow], filters: Iterable[str]) -> list[RunRow]:
    """The rows that pass every filter."""
    tests = [Filter.parse(word, rows) for word in filters]
    return [row for row in rows if all(test(row) for test in tests)]


def sort(rows: Sequence[RunRow], key: str, *, reverse: bool = False) -> list[RunRow]:
    """Results and metrics go from the largest, and settings from the smallest. Missing values come last."""

    def order(row: RunRow) -> tuple[float, str]:
        value = row.get(key)
        if key == "started":
            return datetime.fromisoformat(value).timestamp(), ""
        return (value, "") if isinstance(value, int | float) else (float("inf"), str(value).lower())

    descending = "/" in key or key.partition(".")[0] in _LARGEST_FIRST
    present = sorted(
        (row for row in rows if row.get(key) is not None), key=order, reverse=descending != reverse
    )
    return present + [row for row in rows if row.get(key) is None]


def full_key(key: str, rows: Sequence[RunRow]) -> str:
    """Complete a key from its end, as `learning_rate`. One that no run has is an error."""
    if not rows or key in RESULTS + DETAILS or any(row.get(key) is not None for row in rows):
        return key
    known = {name for row in rows for name in (row.last_metrics if "/" in key else row.settings)}
    if key in known:
        return key
    longer = sorted(name for name in known if name.endswith(f".{key}") and not name.startswith("behaviors."))
    if len(longer) == 1:
        return longer[0]
    close = longer or get_close_matches(key, [*known, *RESULTS, *DETAILS], n=1)
    hint = f"Did you mean {' or '.join(close)}?" if close else "Name a column, a setting or a metric."
    raise InputError(f"'{key}' is {'ambiguous' if longer else 'not a key of these runs'}. {hint}")


def parse_time(text: str) -> datetime:
    """A date or time in the local zone, `today`, `yesterday`, or a time ago such as `3h` or `2d`."""
    now = datetime.now()
    with suppress(ValueError, OverflowError, OSError):
        if text in ("today", "yesterday"):
            return (datetime(now.year, now.month, now.day) - timedelta(text == "yesterday")).astimezone()
        if ago := re.fullmatch(r"([\d.]+)([mhdw])", text):
            return now.astimezone() - timedelta(**{_UNITS[ago[2]]: float(ago[1])})
        return datetime.fromisoformat(text).astimezone()
    raise InputError(f"'{text}' is not a time. Write today, yesterday, 3h, 2d or a date such as 2026-01-31.")


def _equal(value: Any, text: str) -> bool:
    if value is None:
        return text.lower() in ("null", "none")
    if isinstance(value, int | float) and not isinstance(value, bool):
        return value == _number(text)
    shown = f"[{','.join(map(str, value))}]" if isinstance(value, list) else str(value)
    return shown == text or fnmatchcase(shown.lower(), text.lower())


def _number(text: str) -> float | None:
    with suppress(ValueError):
        return float(text)
    return None
