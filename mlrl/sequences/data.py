"""Sequence data, and the two ways in which its items become a network's numbers and back."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from mlrl.core.errors import InputError
from mlrl.core.specs import ActionSpec, BehaviorSpec, Sensor

Items = Sequence[Any] | np.ndarray
"""A string, a list of tokens, or numbers."""
MIN_ITEMS = 16


@dataclass(frozen=True)
class Vocabulary:
    """Codes each item as its token's index. With buckets, a number's token is the nearest one."""

    kind: Literal["characters", "buckets", "tokens"]
    tokens: tuple[Any, ...]

    @classmethod
    def of_numbers(cls, values: np.ndarray, buckets: int) -> Self:
        """The distinct values if there are few enough, or else values evenly spaced over their range."""
        distinct = np.unique(values)
        tokens = distinct if len(distinct) <= buckets else np.linspace(distinct[0], distinct[-1], buckets)
        return cls("buckets", tuple(tokens.tolist()))

    @property
    def spec(self) -> BehaviorSpec:
        return BehaviorSpec((Sensor((1,), "token"),), ActionSpec(branches=(len(self.tokens),)))

    @cached_property
    def indices(self) -> dict[Any, int]:
        return {token: place for place, token in enumerate(self.tokens)}

    def encode(self, items: Items) -> np.ndarray:
        if self.kind == "buckets":
            tokens = np.array(self.tokens)
            return np.searchsorted((tokens[1:] + tokens[:-1]) / 2, _numbers(items))
        try:
            return np.fromiter(map(self.indices.__getitem__, items), np.int64, len(items))
        except KeyError as error:
            raise InputError(f"{error} is not among the model's {len(self.tokens)} {self.kind}.") from None

    def decode(self, codes: np.ndarray, before: Any = None) -> list[Any]:
        return [self.tokens[code] for code in codes.tolist()]

    def baseline_losses(self, training: np.ndarray, before: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """-log p(code | the one before), by a bigram model of `training` with Witten-Bell smoothing."""
        size = len(self.tokens)
        pairs, counts = np.unique(training[:-1] * size + training[1:], return_counts=True)
        asked = before * size + codes
        place = np.searchsorted(pairs, asked).clip(max=len(pairs) - 1)
        alone = (np.bincount(training, minlength=size) + 1) / (len(training) + size)
        followers = np.bincount(pairs // size, minlength=size).clip(min=1)[before]
        seen = np.bincount(training[:-1], minlength=size)[before]
        return -np.log(
            (counts[place] * (pairs[place] == asked) + followers * alone[codes]) / (seen + followers)
        )


@dataclass(frozen=True)
class Changes:
    """Codes each number as its change from the one before, so that a trend never leaves the known range."""

    unit: float
    """The change that is coded as 1."""
    kind: Literal["changes"] = "changes"

    @classmethod
    def of_numbers(cls, values: np.ndarray) -> Self:
        return cls(float(np.sqrt(np.square(np.diff(values)).mean())) or 1.0)

    @property
    def spec(self) -> BehaviorSpec:
        return BehaviorSpec((Sensor((1,), "change"),), ActionSpec(continuous=1))

    def encode(self, items: Items) -> np.ndarray:
        values = _numbers(items)
        return np.diff(values, prepend=values[:1]) / self.unit

    def decode(self, codes: np.ndarray, before: Any) -> list[Any]:
        """`before` holds the number that each change starts from."""
        return (np.asarray(before, np.float64) + codes.astype(np.float64) * self.unit).tolist()

    def baseline_losses(self, training: np.ndarray, before: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """The squared error of repeating the last value."""
        return np.square(codes)


Coding = Vocabulary | Changes


def coding_from_data(data: dict[str, Any]) -> Coding:
    return (
        Changes(data["unit"])
        if data["kind"] == "changes"
        else Vocabulary(data["kind"], tuple(data["tokens"]))
    )


@dataclass(frozen=True, eq=False)
class SequenceData:
    """One long sequence. Its first `train_size` items are learnt from, and the rest are held out."""

    items: Items
    train_size: int
    vocabulary: Vocabulary
    _encoded: dict[Coding, np.ndarray] = field(default_factory=dict, init=False)

    @classmethod
    def of(
        cls, items: Items, origin: str, held_out: float, buckets: int = 64, tokens: Items | None = None
    ) -> Self:
        """Without `tokens`, a first pass finds them. Arrays of floats get buckets."""
        if len(items) < MIN_ITEMS:
            raise InputError(f"{origin} has {len(items)} items. At least {MIN_ITEMS} are needed.")
        train_size = len(items) - max(round(len(items) * held_out), 2)
        if tokens is None and isinstance(items, np.ndarray):
            return cls(items, train_size, Vocabulary.of_numbers(items[:train_size], buckets))
        found = (
            sorted(set(items), key=lambda token: (isinstance(token, str), token))
            if tokens is None
            else tokens
        )
        kind: Literal["characters", "tokens"] = "characters" if isinstance(items, str) else "tokens"
        return cls(items, train_size, Vocabulary(kind, tuple(dict.fromkeys(found))))

    @property
    def numeric(self) -> bool:
        return not any(isinstance(token, str) for token in self.vocabulary.tokens)

    def encoded(self, coding: Coding) -> np.ndarray:
        if coding not in self._encoded:
            self._encoded[coding] = coding.encode(self.items)
        return self._encoded[coding]

    def held_out(self, *, final: bool) -> range:
        """One half picks the best model. The other, which picked nothing, gives its final score."""
        middle = (self.train_size + len(self.items)) // 2
        return range(middle, len(self.items)) if final else range(self.train_size, middle)


def _numbers(items: Items) -> np.ndarray:
    try:
        values = np.asarray(items, np.float64)
    except (TypeError, ValueError):
        values = np.array(np.nan)
    if values.ndim != 1 or not np.isfinite(values).all():
        raise InputError("this model takes a list of finite numbers.")
    return values
