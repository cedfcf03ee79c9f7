"""Sequence data in a game's place: a text file, or a column of numbers."""

from abc import abstractmethod
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, InstanceOf

from mlrl.core import limits
from mlrl.core.errors import InputError
from mlrl.core.settings import Count, Positive, settings
from mlrl.envs.base import Environment, NoGameSettings
from mlrl.sequences.csv_column import read_column
from mlrl.sequences.data import SequenceData
from mlrl.utils.files import user_path
from mlrl.utils.reading import read_text


@settings
class SequenceSettings(NoGameSettings):
    """Its one behavior has the environment's name."""

    sequential: ClassVar[bool] = True
    needs_model: ClassVar[bool] = False

    held_out: Annotated[Positive, Field(le=0.5)] = 0.2
    """The share at the end that is never learnt from. Half picks the best model, and half scores it."""

    @abstractmethod
    def read(self) -> SequenceData: ...

    @cached_property
    def data(self) -> SequenceData:
        return self.read()

    def check(self) -> None:
        _ = self.data

    def build(self, seed: int, logs: Path | None = None) -> Environment:
        raise InputError(
            f"env={self.name} is data, with no game to play. `mlrl sample` generates from its run."
        )

    @property
    def behavior_names(self) -> Collection[str]:
        return (self.name,)

    @property
    def team_count(self) -> int:
        return 1

    @property
    def parameter_names(self) -> Collection[str]:
        return ()


@settings
class TextSettings(SequenceSettings):
    name: str = "text"
    path: str
    """A UTF-8 text file. Each character is an item."""
    held_out: Annotated[Positive, Field(le=0.5)] = 0.1

    def read(self) -> SequenceData:
        return SequenceData.of(_text(self.path, limits.TEXT_BYTES, "a text"), self.path, self.held_out)


@settings
class SeriesSettings(SequenceSettings):
    name: str = "series"
    path: str
    """A UTF-8 CSV file, oldest row first."""
    column: str | None = None
    """The column's heading, or its number from 1. Null takes the only column of numbers."""
    decimal: Literal["point", "comma"] | None = None
    """The decimal mark. Null finds it, unless the numbers can be read both ways."""
    buckets: Annotated[Count, Field(ge=2)] = 64
    """How many values `trainer=sequence` tells apart."""

    def read(self) -> SequenceData:
        values = read_column(
            _text(self.path, limits.TABLE_BYTES, "a CSV file"), self.path, self.column, self.decimal
        )
        return SequenceData.of(values, self.path, self.held_out, self.buckets)


@dataclass(frozen=True, eq=False)
class UserSequence:
    items: Any
    tokens: tuple[Any, ...] | None


@settings
class UserSequenceSettings(SequenceSettings):
    name: str = "host_sequence"
    buckets: Count = 64
    """How many values `trainer=sequence` tells apart, if the items are floats."""
    supplied: InstanceOf[UserSequence] | None = field(default=None, compare=False, repr=False)

    def read(self) -> SequenceData:
        if self.supplied is None:
            raise InputError("this run's data came from a Python program. Give it to `mlrl.Trainer` again.")
        return SequenceData.of(self.supplied.items, "data", self.held_out, self.buckets, self.supplied.tokens)


def _text(path: str, limit: int, kind: str) -> str:
    try:
        return read_text(user_path(path), limit, kind)
    except InputError as error:
        raise InputError(str(error), key="env.path") from None
