"""Reads and writes Unity's compressed images, which are concatenated RGB PNG files."""

import io
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngImageFile

_LAST_CHUNK = b"\0\0\0\0IEND\xaeB`\x82"


def read_planes(data: bytes, shape: tuple[int, ...]) -> np.ndarray:
    """The stored channels, uint8 [3 * files, H, W], of an image whose `shape` is [C, H, W]."""
    channels, height, width = shape
    parts = data.split(_LAST_CHUNK)[:-1]
    if len(parts) > channels:  # The most is one file per channel, for stacked gray images.
        raise ValueError(f"{len(parts)} files are too many for {channels} channels")
    files = [_planes(part + _LAST_CHUNK, height, width) for part in parts]
    if not files:
        raise ValueError("it is not a whole PNG file")
    return files[0] if len(files) == 1 else np.concatenate(files)


def merge_planes(planes: np.ndarray, channels: int, mapping: Sequence[int], red_only: bool) -> np.ndarray:
    """The image, uint8 [channels, H, W], that the stored channels make.

    `mapping` names the output channel of each stored one. -1 drops it, and those that share a target are
    averaged. Without a mapping, one channel is the mean of red, green and blue. With `red_only`, each file
    gives its red in place of that mean.
    """
    sources = _sources(tuple(mapping), len(planes), channels)
    if sources is None:
        return planes[:channels]
    if red_only:
        return planes[::3]
    means = [(planes[each].sum(axis=0, dtype=np.uint32) + len(each) // 2) // len(each) for each in sources]
    return np.array(means, np.uint8)


def _planes(png: bytes, height: int, width: int) -> np.ndarray:
    image = PngImageFile(io.BytesIO(png))
    if image.size != (width, height):
        raise ValueError(f"it is {image.height} high and {image.width} wide")
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB")).transpose(2, 0, 1)


@lru_cache
def _sources(mapping: tuple[int, ...], stored: int, channels: int) -> list[list[int]] | None:
    """The stored channels behind each output channel, or None if the output is just the first channels."""
    targets = mapping or ((0, 0, 0) if channels == 1 else range(stored))
    sources = [[index for index, target in enumerate(targets) if target == each] for each in range(channels)]
    if len(targets) != stored or not all(sources):
        raise ValueError(f"the mapping {list(mapping)} does not turn {stored} channels into {channels}")
    return None if sources == [[each] for each in range(channels)] else sources


def channel_mapping(channels: int) -> tuple[int, ...]:
    """The mapping that goes with `write_pngs`."""
    return (0, 0, 0) if channels == 1 else (*range(channels), *[-1] * (-channels % 3))


def write_pngs(image: np.ndarray) -> bytes:
    """Encode a uint8 [C, H, W] image."""
    planes = image[list(channel_mapping(len(image)))]
    data = io.BytesIO()
    for rgb in np.split(planes, len(planes) // 3):
        file = io.BytesIO()
        Image.fromarray(rgb.transpose(1, 2, 0)).save(file, "PNG", compress_level=1)
        data.write(file.getvalue())
    return data.getvalue()
