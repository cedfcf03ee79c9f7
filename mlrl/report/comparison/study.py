"""Pools the normalized scores of the settings that were trained on several games."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mlrl.core.errors import InputError
from mlrl.report.comparison.aggregation import mean_improvement, pooled_interval, pooled_iqm
from mlrl.report.comparison.groups import SeedGroup
from mlrl.report.comparison.references import Reference
from mlrl.report.formatting import format_list
from mlrl.report.statistics import Estimate


@dataclass(frozen=True)
class PooledGroup:
    """The groups of one label, one from each game."""

    label: str
    groups: Sequence[SeedGroup]
    normalized: Sequence[np.ndarray]

    @property
    def scores(self) -> list[float]:
        return np.concatenate(self.normalized).tolist()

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
