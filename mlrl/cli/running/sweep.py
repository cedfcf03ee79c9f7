"""`mlrl sweep`, or `mlrl -m hydra/sweeper=optuna`: a search, and then its verdict."""

from collections.abc import Sequence

from mlrl.cli.display.sweep import print_outcome
from mlrl.cli.display.trials import TrialTable
from mlrl.config.compose import Request
from mlrl.search.sweep.driver import sweep
from mlrl.search.sweep.plan import make_plan


def main(files: Sequence[str], request: Request) -> int:
    plan = make_plan(files, request)
    with TrialTable(plan.sweep.objectives[0].maximize) as table:
        outcome = sweep(plan, table)
    print_outcome(outcome)
    return 0
