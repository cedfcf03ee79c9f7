"""What a sweep may spend on training, and what it has spent. The unit is the steps of one complete run."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from mlrl.core import limits
from mlrl.report.sweep.rounds import error_rates, rounds_within
from mlrl.search.group import RunGroup
from mlrl.search.sweep.games import PlannedRun
from mlrl.search.sweep.plan import SweepPlan
from mlrl.search.sweep.settings import DEFAULT_TRIALS

SEARCH_RUNS, CONFIRMATION_RUNS = 7, 13
"""The default sweep's budget. 13 runs pay for a first round, after one finalist was dropped early."""


class Budget:
    def __init__(self, plan: SweepPlan, group: RunGroup, proposals: int) -> None:
        """`proposals` is the number of trials that the space allows."""
        sweep, self._group = plan.sweep, group
        is_default = plan.command.default_space and not sweep.trials and not sweep.minutes
        self.counts_trials = (
            bool(sweep.trials) or sweep.sampler == "grid" or not (is_default or sweep.minutes)
        )
        usual = DEFAULT_TRIALS if self.counts_trials and sweep.sampler != "grid" else limits.RUNS
        self.trials = min(sweep.trials or usual, proposals)
        """The number of complete and pruned trials to run, unless something else runs out first."""
        self.search = (
            max(SEARCH_RUNS, 1 + len(sweep.enqueue)) * sweep.runs_per_trial if is_default else math.inf
        )
        seeds = rounds_within(sweep.seed_limit, error_rates(0, plan.command.single_round))[-1]
        self.confirmation = seeds * (sweep.finalists + 1) * sweep.games
        """The most that the confirmation takes, unless the search leaves it more."""
        self.total = math.inf
        if is_default and sweep.confirm_seeds is None:
            self.confirmation = CONFIRMATION_RUNS * sweep.games
            self.total = self.search + self.confirmation
        self.spent = 0.0

    def add(self, runs: Iterable[PlannedRun], parameters: Mapping[str, Any] | None) -> None:
        self.spent += sum(run.game.cost(self._group.child(run.name), parameters) for run in runs)
