"""Infers the order of a demonstration's uncompressed pixels, which changed after Unity's package 4.0.0.

A `.demo` file does not state its package version, so this uses the game's order and the images themselves.
"""

from collections.abc import Sequence

import numpy as np

from mlrl.core.specs import PixelOrder
from mlrl.demos.file_format import DemoFormatError

_CLEARLY_SMOOTHER = 0.75


def infer_order(images: Sequence[np.ndarray], game: PixelOrder) -> PixelOrder:
    """The order that `images` and the game agree on, or `auto` if neither indicates one.

    `images` has an array [N, C, H, W] for each sensor, with the values in the file's order.
    """
    seen: set[PixelOrder] = set(map(_apparent_order, images)) - {"auto"}
    apparent: PixelOrder = seen.pop() if len(seen) == 1 else "auto"
    if "auto" not in (apparent, game) and apparent != game:
        raise DemoFormatError(
            f"its uncompressed images look {apparent}, but the game sends {game}. Unity's package changed "
            f"the order after 4.0.0. Beside demo_path, set pixel_order={apparent} if the file was recorded "
            f"on the other side of that change, or else pixel_order={game}"
        )
    return game if apparent == "auto" else apparent


def _apparent_order(images: np.ndarray) -> PixelOrder:
    """Pick the order in which neighboring pixels are clearly more similar along both axes.

    Noise and sparse grids look the same in either order, and give `auto`.
    """
    count, channels, height, width = images.shape
    first, last = images, images.reshape(count, height, width, channels).transpose(0, 3, 1, 2)
    as_first, as_last = (
        np.array([np.abs(np.diff(each, axis=axis)).sum() for axis in (2, 3)]) for each in (first, last)
    )
    if (as_first < _CLEARLY_SMOOTHER * as_last).all():
        return "channels_first"
    return "channels_last" if (as_last < _CLEARLY_SMOOTHER * as_first).all() else "auto"
