"""`mlrl -m`: a run for every combination of values, and then their comparison."""

import sys

from mlrl.cli.display.comparison import print_comparison
from mlrl.cli.display.trials import TrialTable
from mlrl.config.compose import Request
from mlrl.report.formatting import format_list, pluralize
from mlrl.search.group import REPORT
from mlrl.search.multirun import multirun


def main(request: Request) -> int:
    with TrialTable() as table:
        group, comparison = multirun(request, table)
    path = group.folder.path
    if comparison:
        print()
        print_comparison(comparison)
    print(f"\nRuns:   {path}")
    if comparison:
        print(f"Report: {path / REPORT}")
    if hint := group.uploader.hint:
        print(f"MLflow: {hint}")
    if failures := group.summary["failures"]:
        name, reason = next(iter(failures.items()))
        print(
            f"error: {pluralize(len(failures), 'run')} failed: {format_list(list(failures))}. "
            f"{name}: {reason}",
            file=sys.stderr,
        )
    return 1 if failures else 0
