"""Compare runs over their seeds, within each game and across games."""

import logging
from collections.abc import Sequence

from mlrl.core.errors import InputError
from mlrl.utils.arguments import Parser, output_file, print_json, require_writable
from mlrl.utils.files import user_path

log = logging.getLogger("mlrl")


def main(arguments: Sequence[str]) -> int:
    options = _parser().parse_intermixed_args(arguments)
    if options.figures:
        require_writable(options.figures, "--figures", folder=True)

    from mlrl.cli.display.comparison import print_comparison
    from mlrl.report.comparison import json_output, tables
    from mlrl.report.comparison.compare import compare
    from mlrl.report.comparison.runs import describe_excluded
    from mlrl.report.comparison.study import read_references
    from mlrl.report.formatting import one_line
    from mlrl.report.scores import Measure
    from mlrl.runs.lookup import find_runs

    references = read_references(options.reference)
    if not (folders := find_runs(*options.runs, children=False)):
        raise InputError(f"there is no run in {', '.join(options.runs)}.")
    comparison = compare(folders, Measure(options.behavior, options.metric, options.policy), references)
    if references and not comparison.study:
        log.warning("--reference is not used, since no settings were trained on several games.")
    if options.json:
        print_json(json_output.as_json(comparison))
    elif options.format:
        print(tables.FORMATS[options.format](comparison), end="")
        left_out = [f"left out {each}" for each in describe_excluded(comparison.left_out)]
        for line in (*left_out, *comparison.warnings):
            log.warning(one_line(line))
    else:
        print_comparison(comparison)
    if options.html:
        from mlrl.report.html.pages import write_comparison

        write_comparison(comparison, options.html)
        log.info(f"Wrote {options.html}")
    if options.figures:
        from mlrl.report.html.figures import save_figures

        log.info(f"Wrote {len(save_figures(comparison, options.figures))} files in {options.figures}")
    return 0


def _parser() -> Parser:
    parser = Parser(
        prog="mlrl compare", description=__doc__, epilog="example: mlrl compare outputs --html all.html"
    )
    add = parser.add_argument
    add(
        "runs", nargs="+", metavar="RUN", help="a run, multirun or sweep, a folder that holds some, or a glob"
    )
    output = parser.add_mutually_exclusive_group()
    output.add_argument("--json", action="store_true", help="print only JSON")
    output.add_argument("--format", choices=["csv", "markdown", "latex"], help="print only the table")
    add("--html", type=output_file, metavar="FILE", help="also write a page with learning curves")
    add("--figures", type=user_path, metavar="FOLDER", help="also save the charts as PDF, PNG and SVG")
    add("--behavior", metavar="NAME", help="the behavior to compare, when runs have several")
    score = parser.add_mutually_exclusive_group()
    score.add_argument(
        "--policy", choices=["best", "last"], help="of each run (default: the one that it exports)"
    )
    score.add_argument("--metric", metavar="NAME", help="compare a logged metric's last value, not the score")
    add(
        "--reference",
        action="append",
        default=[],
        metavar="GAME=LOW,HIGH",
        help="the scores that count as 0 and 1 across games, or a YAML file of them",
    )
    return parser
