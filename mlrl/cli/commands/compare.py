"""Compare runs over their seeds, grouped by their settings."""

import logging
from collections.abc import Sequence

from mlrl.utils.arguments import Parser, output_file, print_json


def main(arguments: Sequence[str]) -> int:
    parser = Parser(prog="mlrl compare", description=__doc__)
    parser.add_argument(
        "runs",
        nargs="+",
        metavar="RUN",
        help="a run, multirun or sweep: its folder, or its id under outputs/",
    )
    parser.add_argument("--json", action="store_true", help="print only JSON")
    parser.add_argument(
        "--html", type=output_file, metavar="FILE", help="also write a page with learning curves"
    )
    parser.add_argument("--behavior", metavar="NAME", help="the behavior to compare, when runs have several")
    parser.add_argument(
        "--metric", metavar="NAME", help="compare a logged metric's last value, not the score"
    )
    options = parser.parse_intermixed_args(arguments)

    from mlrl.cli.display.comparison import print_comparison
    from mlrl.report.comparison import compare
    from mlrl.runs.lookup import find_run

    comparison = compare([find_run(run) for run in options.runs], options.behavior, options.metric)
    if options.json:
        print_json(comparison.as_json())
    else:
        print_comparison(comparison)
    if options.html:
        from mlrl.report.html.pages import write_comparison

        write_comparison(comparison, options.html)
        logging.getLogger("mlrl").info("Wrote %s", options.html)
    return 0
