"""Pools the normalized scores of the settings that were trained on several games."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mlrl.core.errors import InputError
from mlrl.report.comparison.aggregation import mean_improvement, pooled_interval, pooled_iqm
from mlrl.report.comparison.groups import SeedGroup
from mlrl.report.comparison.runs import ScoredRun
from mlrl.report.formatting import format_list
from mlrl.report.statistics import Estimate
from mlrl.utils import yaml_loading
from mlrl.utils.files import user_path


@dataclass(frozen=True)
class Reference:
    """The scores that count as 0 and 1 in a game."""

    low: float
    high: float

    def normalize(self, scores: Sequence[float]) -> np.ndarray:
        """If all of a game's runs tie, none is better or worse than the middle."""
        if self.low == self.high:
            return np.full(len(scores), 0.5)
        return (np.array(scores) - self.low) / (self.high - self.low)


@dataclass(frozen=True)
class PooledGroup:
    """The groups of one label, one from each game."""

    label: str
    groups: Sequence[SeedGroup]
    normalized: Sequence[np.ndarray]

    @property
    def scores(self) -> list[float]:
        return np.concatenate(self.normalized).tolist()

    @property
    def runs(self) -> list[ScoredRun]:
        return [run for group in self.groups for run in group.runs]

    @cached_property
    def estimate(self) -> Estimate:
        return Estimate(*map(float, (pooled_iqm(self.normalized), *pooled_interval(self.normalized))))


@dataclass(frozen=True)
class Study:
    groups: Sequence[PooledGroup]
    """Highest interquartile mean first."""
    references: Mapping[str, Reference]
    """By game, for the games that are pooled."""
    given: bool
    """Whether the references are the user's."""

    def top_beats(self, group: PooledGroup) -> float:
        return mean_improvement(self.groups[0].normalized, group.normalized)


def pool_games(groups: Sequence[SeedGroup], given: Mapping[str, Reference]) -> Study | None:
    """Returns None if the games have too few labels in common."""
    found = {(group.game, group.label): group for group in groups}
    games, labels = _complete_grid(list(found))
    if len(games) < 2 or len(labels) < (1 if given else 2):
        return None
    if given and (missing := [game for game in games if game not in given]):
        raise InputError(
            f"every game needs one, and none is given for {format_list(missing)}.", key="--reference"
        )
    references = {}
    for game in games:
        scores = [score for label in labels for score in found[game, label].scores]
        references[game] = given.get(game) or Reference(min(scores), max(scores))
    pooled = []
    for label in labels:
        own = [found[game, label] for game in games]
        pooled.append(PooledGroup(label, own, [references[each.game].normalize(each.scores) for each in own]))
    return Study(sorted(pooled, key=lambda each: -each.estimate.iqm), references, bool(given))


def _complete_grid(cells: Sequence[tuple[str, str]]) -> tuple[list[str], list[str]]:
    """The games and labels of a large grid with no gaps. A label must not gain by missing a hard game."""
    by_use = [label for label, _ in Counter(label for _, label in cells).most_common()]
    present, grids = set(cells), []
    games = list(dict.fromkeys(game for game, _ in cells))
    for count, label in enumerate(by_use, 1):
        games = [game for game in games if (game, label) in present]
        grids.append((games, by_use[:count]))
    return max(grids, key=lambda grid: (len(grid[0]) > 1, len(grid[1]) > 1, len(grid[0]) * len(grid[1])))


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
