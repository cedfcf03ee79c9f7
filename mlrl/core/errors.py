"""Errors that reach the user as one short message, with no traceback."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path


class MlrlError(Exception):
    """A failure that the message explains. The command exits 1."""


class InputError(MlrlError, ValueError):
    """A bad file, key or value. The command exits 2.

    It prints as `file: key=value: problem`, without the parts that are not given. Callers that know where the
    user wrote the value may set `file`, or change `key` to the user's name for it.
    """

    def __init__(
        self, problem: str, *, key: str | None = None, value: object = ..., file: str | Path | None = None
    ) -> None:
        super().__init__(problem)
        self.key, self.value, self.file = key, value, file

    def __str__(self) -> str:
        setting = self.key if self.value is ... else f"{self.key}={self.value!r}"
        return ": ".join(str(part) for part in (self.file, self.key and setting, super().__str__()) if part)

    def concerns(self, key: str) -> bool:
        """Whether the error is about this dotted key, a key below it, or a section that holds it."""
        own, other = f"{self.key}.", f"{key}."
        return self.key is not None and (own.startswith(other) or other.startswith(own))


class StorageError(MlrlError, OSError):
    """A file could not be written, as on a full disk. The run's settings are not the cause."""


class NonFiniteError(MlrlError):
    """A sensor, reward or loss held NaN or infinity."""


class NonFiniteStepError(NonFiniteError):
    """The game itself sent NaN or infinity."""

    def __init__(self, behavior: str, problem: str) -> None:
        super().__init__(behavior, problem)
        self.behavior, self.problem = behavior, problem

    def __str__(self) -> str:
        return f"{self.behavior}: {self.problem}"


class NoDecisionsError(MlrlError):
    """The game is running, but none of its agents asks for a decision."""


class EnvironmentClosed(MlrlError):
    """The game was closed on purpose, as by leaving Play mode. Training saves and ends."""


def suggest(word: str, choices: Iterable[str], *, every: bool = False) -> str:
    """Suggest the closest choice. List all choices if none is close, or if `every` is set."""
    spellings = {choice.lower(): choice for choice in sorted(choices)}
    nearest = get_close_matches(word.lower(), spellings, n=1)
    listed = f"Choose from: {', '.join(spellings.values())}."
    if nearest:
        return f"Did you mean '{spellings[nearest[0]]}'?" + (f" {listed}" if every else "")
    return listed if spellings else "There are none to choose from."


_setting_names: dict[str, str] = {}


def setting_name(setting: str) -> str:
    """The user's spelling of a `key` or `key=value`, for use in a message.

    Under `mlrl-learn`, for example, `run.resume=true` is spelled `--resume`.
    """
    return _setting_names.get(setting, setting)


@contextmanager
def setting_names(names: Mapping[str, str]) -> Iterator[None]:
    """Make `setting_name` use these spellings, in every thread."""
    _setting_names.update(names)
    try:
        yield
    finally:
        _setting_names.clear()
