"""Images of any depth as Unity packs them: RGB PNG files back to back."""

import io
from collections.abc import Sequence

import numpy as np
from PIL import Image

_LAST_CHUNK = b"\0\0\0\0IEND\xaeB`\x82"


def read_pngs(data: bytes, channels: int, mapping: Sequence[int]) -> np.ndarray:
    """uint8 [channels, H, W].

    `mapping` names the output channel of each stored one. -1 drops it, and those that share a target are
    averaged. Without a mapping, one channel is the mean of red, green and blue.
    """
    files = [io.BytesIO(part + _LAST_CHUNK) for part in data.split(_LAST_CHUNK)[:-1]]
    planes = np.concatenate(
        [np.asarray(Image.open(file, formats=["PNG"]).convert("RGB")).transpose(2, 0, 1) for file in files]
    )
    if not mapping and channels > 1:
        return planes[:channels]
    targets = np.array(mapping or (0, 0, 0))
    if len(targets) != len(planes) or not set(range(channels)) <= set(targets):
        raise ValueError(
            f"the mapping {targets.tolist()} does not turn {len(planes)} channels into {channels}"
        )
    merged = [planes[targets == channel].mean(axis=0, dtype=np.float32) for channel in range(channels)]
    return np.rint(merged).astype(np.uint8)


def channel_mapping(channels: int) -> tuple[int, ...]:
    """The mapping that goes with `write_pngs`."""
    return (0, 0, 0) if channels == 1 else (*range(channels), *[-1] * (-channels % 3))


def write_pngs(image: np.ndarray) -> bytes:
    """A uint8 [C, H, W] image."""
    planes = image[list(channel_mapping(len(image)))]
    data = io.BytesIO()
    for rgb in np.split(planes, len(planes) // 3):
        file = io.BytesIO()
        Image.fromarray(rgb.transpose(1, 2, 0)).save(file, "PNG", compress_level=1)
        data.write(file.getvalue())
    return data.getvalue()
