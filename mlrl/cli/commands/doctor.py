"""Find out why an agent does not learn."""

import argparse
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from mlrl.cli.display.findings import by_severity, print_findings
from mlrl.core.errors import InputError
from mlrl.runs.records import Finding
from mlrl.utils.arguments import Parser, count, print_json

_EXAMPLES = """examples:
  mlrl doctor env=unity env.path=Builds/Game
  mlrl doctor env=gym env.id=MountainCar-v0
  mlrl doctor config/game.yaml env.path=Builds/Game
"""


def main(arguments: Sequence[str]) -> int:
    options = _parse(arguments)
    return _examine_game(options)


def _examine_game(options: argparse.Namespace) -> int:
    raise InputError("the checks of a game are not available yet.")


def _report(
    findings: Sequence[Finding], facts: Mapping[str, Any], print_facts: Callable[[], None], as_json: bool
) -> int:
    """Print what was examined and then the findings, and return the exit status."""
    if as_json:
        print_json({**facts, "findings": [finding.as_dict() for finding in by_severity(findings)]})
    else:
        print_facts()
        print_findings(findings)
    return int(any(finding.severity == "error" for finding in findings))


def _parse(arguments: Sequence[str]) -> argparse.Namespace:
    """`target` is the one word that is not an override, if there is one."""
    parser = Parser(
        prog="mlrl doctor",
        usage="%(prog)s [CONFIG.yaml] [KEY=VALUE ...] [options]",
        description=f"{__doc__} Exits with 1 when it finds an error.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add(
        "overrides", nargs="*", metavar="KEY=VALUE", help="the game and the settings that it would train with"
    )
    add("--steps", type=count, default=20_000, metavar="N", help="agent steps to play (default: %(default)s)")
    add("-cd", "--config-dir", type=Path, metavar="FOLDER", help="your own configs, which take precedence")
    add("-cn", "--config-name", metavar="NAME", help="a config in that folder to start from")
    add("--json", action="store_true", help="print only JSON")
    options = parser.parse_intermixed_args(arguments)

    targets = [word for word in options.overrides if _is_target(word)]
    if len(targets) > 1:
        parser.error(f"'{targets[1]}' is not an override such as env=3dball")
    options.target = targets[0] if targets else None
    options.overrides = [word for word in options.overrides if word not in targets]
    return options


def _is_target(word: str) -> bool:
    return ("=" not in word and not word.startswith("~")) or word.startswith(("~/", "~\\"))
