"""The scores that count as 0 and 1 in each game, so that games can be pooled."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from mlrl.core.errors import InputError
from mlrl.utils import yaml_loading
from mlrl.utils.files import user_path


@dataclass(frozen=True)
class Reference:
    low: float
    high: float

    def normalize(self, scores: Sequence[float]) -> np.ndarray:
        """If all of a game's runs tie, none is better or worse than the middle."""
        if self.low == self.high:
            return np.full(len(scores), 0.5)
        return (np.array(scores) - self.low) / (self.high - self.low)


def read_references(texts: Sequence[str]) -> dict[str, Reference]:
    """Each text is `GAME=LOW,HIGH`, or a YAML or JSON file of `GAME: [LOW, HIGH]`."""
    references = {}
    for text in texts:
        if "=" in text and not user_path(text).is_file():
            game, _, bounds = text.rpartition("=")
            references[game] = _reference(game, bounds.split(","), "--reference")
        else:
            for game, bounds in yaml_loading.read(user_path(text)).items():
                references[game] = _reference(game, bounds, text)
    return references


def _reference(game: str, bounds: object, source: str) -> Reference:
    with suppress(TypeError, ValueError, OverflowError):
        low, high = map(float, bounds if isinstance(bounds, list) else ())
        if 0 < high - low < math.inf:
            return Reference(low, high)
    raise InputError(
        f"{game} needs a low and a higher score. "
        "Write CartPole-v1=20,500, or in a file CartPole-v1: [20, 500].",
        file=source,
    )
