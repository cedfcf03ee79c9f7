"""List, filter, sort and delete stored runs, multiruns and sweeps."""

import argparse
import os
import sys
from collections.abc import Sequence

from mlrl.cli.display.listing import COLUMNS, print_runs
from mlrl.core.errors import InputError
from mlrl.report.formatting import pluralize
from mlrl.runs import query
from mlrl.runs.listing import RESULTS, RunRow, list_runs
from mlrl.runs.lookup import ROOTS
from mlrl.utils.arguments import Parser, count, print_json

_WORDS = "a folder, glob or run id (default: outputs and results), or a filter such as trainer=ppo"
_EXAMPLES = f"""\
examples:
  mlrl runs --since yesterday --sort score --limit 1
  mlrl runs env=CartPole-v1 trainer=ppo,dqn 'score>400' --show model
  mlrl runs results 'learning_rate<1e-3' --json
  mlrl runs delete first
  mlrl runs delete status=failed --yes

keys:
  any setting, any metric by its full name, or one of
  {", ".join(RESULTS[:10])},
  {", ".join(RESULTS[10:])}, command, commit, build, stop_reason, verdict
"""


def main(arguments: Sequence[str]) -> int:
    return _delete(arguments[1:]) if list(arguments[:1]) == ["delete"] else _list(arguments)


def _list(arguments: Sequence[str]) -> int:
    parser = Parser(
        prog="mlrl runs",
        usage="%(prog)s [FOLDER ...] [FILTER ...] [options]\n       %(prog)s delete RUN ... [--yes]",
        description=__doc__,
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("words", nargs="*", metavar="FOLDER or FILTER", help=_WORDS)
    add("--since", metavar="TIME", help="today, yesterday, 3h, 2d, or a date")
    add(
        "--sort",
        metavar="KEY",
        help="results from the largest, settings from the smallest (default: started)",
    )
    add("--reverse", action="store_true", help="reverse the order")
    add("--limit", type=count, metavar="N", help="show only the first N")
    add("--show", action="append", default=[], metavar="KEY,...", help="add columns")
    add("--all", action="store_true", help="also show the runs inside multiruns and sweeps")
    add("--json", action="store_true", help="print JSON only, with the runs inside groups")
    options = parser.parse_intermixed_args(arguments)
    places, filters = _split(options.words)
    if options.since:
        filters.append(f"started>={query.parse_time(options.since).isoformat()}")

    found = list_runs(*places)
    order = query.full_key(options.sort or "started", found)
    keys = [query.Filter.parse(word, found).key for word in filters]
    keys += [order, *(query.full_key(key, found) for each in options.show for key in each.split(","))]
    rows = query.sort(query.select(found, filters), order, reverse=options.reverse)
    if options.json:
        print_json(
            {"runs": [row.results | {key: row.get(key) for key in keys} for row in rows[: options.limit]]}
        )
        return 0
    only_one_group = sum(row.group is None for row in found) == 1
    everything = options.all or options.sort or filters or only_one_group
    shown = [row for row in rows if everything or row.group is None]
    if not shown:
        print("No run matches." if found else f"There are no runs in {' or '.join(places or ROOTS)}.")
        return 0
    print_runs(shown[: options.limit], list(dict.fromkeys([*COLUMNS, *keys])))
    if len(shown) < len(rows):
        print(f"\n--all adds the {pluralize(len(rows) - len(shown), 'run')} inside multiruns and sweeps.")
    return 0


def _delete(arguments: Sequence[str]) -> int:
    parser = Parser(
        prog="mlrl runs delete", description="Delete runs and their MLflow records, after asking."
    )
    add = parser.add_argument
    add("words", nargs="+", metavar="RUN or FILTER", help="a run's id or folder, a glob, or a filter")
    add("-y", "--yes", action="store_true", help="do not ask")
    add("--keep-mlflow", action="store_true", help="leave the records in MLflow")
    options = parser.parse_intermixed_args(arguments)
    if not all(word.strip() for word in options.words):
        parser.error("an empty argument names no run")

    from mlrl.runs import deletion
    from mlrl.tracking.deletion import delete_records, tracked_places

    places, filters = _split(options.words)
    rows = _outermost(list_runs(*places), filters)
    if not rows:
        raise InputError("no run matches, so nothing was deleted.")
    folders = [row.folder for row in rows]
    for folder in folders:
        deletion.require_deletable(folder)
    print_runs(rows, ("path", *COLUMNS[1:]))
    stores = [] if options.keep_mlflow else tracked_places(folders)
    what = pluralize(sum(len(row.children) or 1 for row in rows), "run")
    if not options.yes and not _confirm(
        f"Delete {what}{' and the records in ' * bool(stores)}{', '.join(stores)}?"
    ):
        print("Nothing was deleted.")
        return 1
    with deletion.reserved(folders):
        records = 0 if options.keep_mlflow else delete_records(folders)
        for folder in folders:
            deletion.delete_run(folder)
    print(f"Deleted {what} and {pluralize(records, 'MLflow record')}.")
    for folder in folders:
        if folder.contents():
            print(f"{folder.path} was kept, with the files that the run did not write.")
    return 0


def _split(words: Sequence[str]) -> tuple[list[str], list[str]]:
    """Places and filters. A folder's name may contain `=` too."""
    filters = [word for word in words if query.FILTER.fullmatch(word) and not os.path.lexists(word)]
    return [word for word in words if word not in filters], filters


def _outermost(rows: Sequence[RunRow], filters: Sequence[str]) -> list[RunRow]:
    """A group is deleted whole, and a run such as `first/retry` is not deleted along with `first`."""
    paths = {row.folder.path for row in rows}
    return query.select([row for row in rows if paths.isdisjoint(row.folder.path.parents)], filters)


def _confirm(question: str) -> bool:
    if not (sys.stdin and sys.stdin.isatty()):
        raise InputError("there is no terminal to ask in, so nothing was deleted. Add --yes to confirm.")
    try:
        return input(f"\n{question} [y/N] ").strip().lower() in ("y", "yes")
    except EOFError:
        return False
