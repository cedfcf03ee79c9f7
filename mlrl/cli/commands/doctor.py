"""Find out why an agent does not learn."""

import argparse
import logging
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import asdict
from typing import Any

from mlrl.cli.config_flags import add_config_flags, request_from
from mlrl.config.files import EXTENSIONS
from mlrl.runs.records import Finding, by_severity
from mlrl.utils.arguments import Parser, count, print_json
from mlrl.utils.files import user_path
from mlrl.utils.signals import deferred_interrupts

log = logging.getLogger("mlrl")
_EXAMPLES = """examples:
  mlrl doctor env=unity env.path=Builds/Game
  mlrl doctor env=gym env.id=MountainCar-v0
  mlrl doctor config/game.yaml env.path=Builds/Game
  mlrl doctor outputs/first
"""


def main(arguments: Sequence[str]) -> int:
    options = _parse(arguments)

    from mlrl.cli.display.diagnosis import print_findings
    from mlrl.cli.playing.run_examination import examine_run

    if options.target and not options.target.lower().endswith(EXTENSIONS):
        folder = options.config_path or options.config_dir
        run = examine_run(options.target, options.overrides, folder, play=not options.no_play)
        findings, facts = by_severity(run.findings), run.as_json()
        if not options.json:
            run.print_facts()
    else:
        findings, facts = _examine_game(options)
    if options.json:
        print_json({**facts, "findings": [finding.as_dict() for finding in findings]})
    else:
        print_findings(findings)
    return int(any(finding.severity == "error" for finding in findings))


def _examine_game(options: argparse.Namespace) -> tuple[list[Finding], dict[str, Any]]:
    """The overrides apply on top of an ML-Agents config, as those of `mlrl-learn --set` do."""
    from mlrl.cli.display.diagnosis import print_game
    from mlrl.config.compose import compose
    from mlrl.mlagents.config import load
    from mlrl.mlagents.learn.launch import with_local_paths
    from mlrl.mlagents.translation import to_mlrl
    from mlrl.training.diagnosis.probing import examine

    base = with_local_paths(to_mlrl(load(user_path(options.target)))) if options.target else None
    settings = compose(request_from(options, options.overrides), base)
    log.info(f"Playing up to {options.steps:,} steps. Ctrl-C reports on those played so far.")
    # A Python game may print, which would spoil the JSON.
    with deferred_interrupts() as signals, redirect_stdout(sys.stderr):
        found = examine(settings, options.steps, lambda: bool(signals))
    if not options.json:
        print_game(found.steps, found.seconds, found.behaviors)
    behaviors = {name: asdict(behavior) for name, behavior in found.behaviors.items()}
    facts = {"steps": found.steps, "seconds": round(found.seconds, 3), "behaviors": behaviors}
    return by_severity(found.findings), facts


def _parse(arguments: Sequence[str]) -> argparse.Namespace:
    """`target` is the one word that is not an override, if there is one."""
    parser = Parser(
        prog="mlrl doctor",
        usage="%(prog)s [RUN | CONFIG.yaml] [KEY=VALUE ...] [options]",
        description=f"{__doc__} Exits with 1 when it finds an error.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add(
        "overrides", nargs="*", metavar="KEY=VALUE", help="the game and the settings that it would train with"
    )
    add("--steps", type=count, default=20_000, metavar="N", help="agent steps to play (default: %(default)s)")
    add_config_flags(parser)
    add("--no-play", action="store_true", help="of a run: only read its files, and do not start its game")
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
