"""Settings that select demonstrations."""

from pathlib import Path
from typing import Literal

from mlrl.core.errors import InputError
from mlrl.core.settings import settings
from mlrl.core.specs import PixelOrder
from mlrl.utils.files import user_path

Pairing = Literal["auto", "next", "same"]
"""Which record holds the action taken from an observation. Unity's recorder puts it in the next one."""


@settings
class DemoSettings:
    demo_path: str
    """A .demo file, or a folder of them."""
    pairing: Pairing = "auto"
    """Whether an observation's action is in the `next` record, as Unity writes it, or in the `same` one."""
    pixel_order: PixelOrder = "auto"
    """The pixel order of uncompressed images: `channels_last` if they were recorded with Unity's package
    4.0.0 or earlier, else `channels_first`. `auto` infers it from the images and the game's package, and
    reports an error if they disagree."""

    @property
    def path(self) -> Path:
        return user_path(self.demo_path)

    def check(self) -> None:
        """Raise `InputError` for a missing file, before any environment starts."""
        if not self.demo_path or not self.path.exists():
            start = "" if self.path.is_absolute() else f" The working directory is {Path.cwd()}."
            raise InputError(f"'{self.demo_path}' does not exist.{start}", key="demo_path")
