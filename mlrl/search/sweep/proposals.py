"""Chooses what each trial tries: known settings first, and then samples of the space."""

import json
from collections import deque
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from mlrl.core import limits
from mlrl.core.seeding import generator
from mlrl.search.grammar import NumericRange
from mlrl.search.space import Dimension, Parameters, Space

_CHANGED_KEYS = 2
"""How many of the best trial's values a trial near it may change."""


@dataclass(frozen=True)
class Proposal:
    parameters: Parameters
    """The values that are fixed in advance. They may include keys that the space does not have."""
    origin: str = ""
    sampled: Sequence[str] = ()
    """The keys whose values Optuna chooses."""

    @property
    def identity(self) -> str:
        return identity(self.parameters)


def identity(parameters: Mapping[str, Any]) -> str:
    return json.dumps(parameters, sort_keys=True)


class Proposer:
    """`starts` come first, beginning with the baseline.

    After them, a grid visits its points, a `local` search stays near the best trial, and any other search
    samples the whole space.
    """

    def __init__(
        self, space: Space, starts: Sequence[Proposal], seed: int, *, grid: bool = False, local: bool = False
    ) -> None:
        self.space, self.baseline = space, starts[0].parameters
        self._seed, self._grid, self.local = seed, grid, local
        planned: dict[str, Proposal] = {}
        for proposal in [*starts, *(_shuffled_grid(space, self.baseline, seed) if grid else ())]:
            planned.setdefault(proposal.identity, proposal)
        self._waiting = deque(planned.values())
        self.count = len(planned) if grid else limits.RUNS
        """The most trials that it can propose."""

    def propose(self, number: int, tried: Collection[str], best: Mapping[str, Any] | None) -> Proposal | None:
        """`tried` holds the identities of earlier proposals. Returns None when a grid has no point left."""
        while self._waiting:
            if (proposal := self._waiting.popleft()).identity not in tried:
                return proposal
        if self._grid:
            return None
        if self.local:
            return self._near(dict(self.baseline if best is None else best), number)
        return Proposal({}, sampled=self.space.keys)

    def _near(self, best: Parameters, number: int) -> Proposal:
        """Free a few values, as dynamically dimensioned search does (Tolson and Shoemaker 2007).

        One is a number if possible, since choices alone would often repeat an earlier trial.
        """
        useful = [each for each in self.space.dimensions if _has_effect(each, best)]
        shuffled = [useful[index] for index in generator(self._seed, "near", number).permutation(len(useful))]
        numeric = [each for each in shuffled if isinstance(each.values, NumericRange)]
        free = list(dict.fromkeys(each.key for each in numeric[:1] + shuffled))[:_CHANGED_KEYS]
        return Proposal({key: value for key, value in best.items() if key not in free}, sampled=free)


def _has_effect(dimension: Dimension, parameters: Mapping[str, Any]) -> bool:
    """With `learning_rate=auto`, `target_kl` sets the size of an update, and otherwise the rate does."""
    section, _, name = dimension.key.rpartition(".")
    is_auto = parameters.get(f"{section}.learning_rate") == "auto"
    return {"target_kl": is_auto, "learning_rate": not is_auto}.get(name, True)


def _shuffled_grid(space: Space, baseline: Parameters, seed: int) -> list[Proposal]:
    """The order is random, so that a grid that is cut short still covers the space evenly."""
    points = [point for point in space.grid(limits.RUNS) if point != baseline]
    return [Proposal(points[index]) for index in generator(seed, "grid").permutation(len(points))]
