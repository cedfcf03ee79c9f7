"""What each version of Unity's ML-Agents package can do."""

import re
from dataclasses import dataclass
from typing import Self

from mlrl.core.errors import InputError

_VERSION = re.compile(r"v?(\d{1,4})(?:\.(\d{1,4}))?(?:\.(\d{1,4}))?(-[\w.-]+)?(?:\+[\w.-]+)?")


def valid_version(text: str | None) -> str | None:
    """The text if it is a version number, else None. A fork of the package can report any string."""
    return text if text and _VERSION.fullmatch(text.strip()) else None


@dataclass(frozen=True)
class Package:
    version: tuple[int, int, int] = (3, 0, 0)
    preview: bool = False
    name: str | None = None
    """The version as the user or the game gave it. None means unspecified, which is treated as 3.0.0 or
    later."""

    @classmethod
    def parse(cls, text: str | None) -> Self:
        if text is None:
            return cls()
        match = _VERSION.fullmatch(text.strip())
        if match is None:
            raise InputError(f"'{text}' is not a version of the ML-Agents package, such as 2.0.1 or 4.0.0.")
        major, minor, patch = (int(part or 0) for part in match.group(1, 2, 3))
        return cls((major, minor, patch), match[4] is not None, text.strip())

    @property
    def is_1_x(self) -> bool:
        """Package 1.x takes model version 2 only, with or without memory."""
        return self.version < (2, 0, 0)

    @property
    def barracuda(self) -> bool:
        return self.version < (3, 0, 0)

    @property
    def runs_model_at_load(self) -> bool:
        """From 3.0.0 on, constants are read from one run of the graph, not from its stored tensors."""
        return (self.version, not self.preview) >= ((3, 0, 0), True)

    @property
    def has_deterministic_inference(self) -> bool:
        return self.version >= (2, 2, 1)

    def __str__(self) -> str:
        return f"ML-Agents package {self.name or '3.0.0 or later'}"
