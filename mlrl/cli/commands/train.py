"""Train agents. This is what `mlrl` does when no command is named."""

import argparse
import ast
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from mlrl import __version__
from mlrl.cli.commands.sweep import search
from mlrl.cli.config_flags import add_config_flags, named_folders, request_from
from mlrl.cli.main import command_names
from mlrl.config.files import TUNED, find_conf, groups_in
from mlrl.core.errors import InputError
from mlrl.utils.arguments import Parser
from mlrl.utils.files import shipped, user_path
from mlrl.utils.imports import without_garbage_collection
from mlrl.utils.shell import command_line

if TYPE_CHECKING:
    from mlrl.config.compose import Request

_EXAMPLES = """examples:
  mlrl trainer=ppo env=3dball
  mlrl env=gym env.id=CartPole-v1 seed=3 trainer.learning_rate=1e-3
  mlrl env=unity env.path=Builds/Game run.id=first
  mlrl run.id=first run.resume=true trainer.max_steps=2e6
  mlrl -m seed=1,2,3 trainer.learning_rate=3e-4,1e-3
  mlrl +experiment=classic_control run.workers=2
"""
_TOPICS = ("all", "config", "defaults", "defaults-tree", "plugins", "searchpath")


def main(arguments: Sequence[str]) -> int:
    options = _parse(arguments)

    with without_garbage_collection():
        from mlrl.config.compose import compose, hydra_keys

    request = request_from(options, options.overrides)
    hydra = hydra_keys(request)
    several = options.multirun or hydra.multirun
    if options.info or options.cfg or options.package:
        from mlrl.cli.display.config import print_config, print_info
        from mlrl.search.sweep.hydra_sweeper import baseline_request

        if several and hydra.optuna:
            request, several = baseline_request(request), False
        if options.info:
            print_info(request, options.info, options.package, multirun=several)
        else:
            print_config(request, options.package, multirun=several)
        return 0
    if several and hydra.optuna:
        return search([], request)
    if several:
        return _multirun(request)
    settings = compose(request)

    from mlrl.cli.running.single import train

    def resume_hint(folder: Path) -> str:
        root = [] if settings.run.root == "outputs" else [f"run.root={settings.run.root}"]
        words = [*root, f"run.id={settings.run.id or folder.name}", "run.resume=true"]
        return command_line("mlrl", *words, *_import_overrides(settings.env))

    return train(settings, resume_hint, request.overrides)


def _multirun(request: "Request") -> int:
    from mlrl.cli.display.comparison import print_comparison
    from mlrl.cli.display.trials import TrialTable
    from mlrl.report.formatting import format_list, pluralize
    from mlrl.search.multirun import multirun

    with TrialTable() as table:
        group, comparison = multirun(request, table)
    if comparison:
        print()
        print_comparison(comparison)
    print(f"\nRuns:   {group.folder.path}")
    if comparison:
        print(f"Report: {group.folder.report_path}")
    if hint := group.uploader.hint:
        print(f"MLflow: {hint}")
    if failures := group.summary["failures"]:
        name, reason = next(iter(failures.items()))
        failed = f"{pluralize(len(failures), 'run')} failed: {format_list(list(failures))}"
        print(f"error: {failed}. {name}: {reason}", file=sys.stderr)
    return 1 if failures else 0


def _import_overrides(env: object) -> list[str]:
    """The overrides that import a module. A resume must repeat them, since files cannot import."""
    game, channels = getattr(env, "id", None) or "", getattr(env, "side_channels", ())
    words = [f"env.id={game}"] if ":" in game else []
    return words + ([f"env.side_channels=[{','.join(channels)}]"] if channels else [])


def _parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = _parser()
    options = parser.parse_intermixed_args(arguments)
    if options.help:
        folders = named_folders(options) or list(filter(None, [find_conf()]))
        groups = {"groups:": groups_in(shipped("conf")) | {TUNED: ["auto", "general", "none"]}}
        groups |= {f"your groups in {folder}:": groups_in(user_path(folder)) for folder in folders}
        parser.epilog = "\n".join([*map(_group_lines, groups, groups.values()), _commands(), _EXAMPLES])
        parser.print_help()
        parser.exit()
    if options.info and ("=" in options.info or options.info.startswith("~")):  # It is an override.
        options.overrides, options.info = [options.info, *options.overrides], "all"
    if options.info not in (None, *_TOPICS):
        parser.error(f"argument --info: choose from {', '.join(_TOPICS)}")
    if options.cfg == "hydra" or options.hydra_help:
        raise InputError(
            "mlrl's equivalents of Hydra's settings are listed by `mlrl --cfg job --package run`."
        )
    if options.shell_completion:
        raise InputError("use `mlrl completion SHELL` for tab completion.")
    return options


def _parser() -> Parser:
    parser = Parser(
        prog="mlrl",
        usage="%(prog)s [KEY=VALUE ...] [options]\n       %(prog)s COMMAND ...",
        description="Train, evaluate, tune and compare game agents.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        add_help=False,  # The help lists the groups of the folders that the other flags name.
    )
    add = parser.add_argument
    add("overrides", nargs="*", metavar="KEY=VALUE", help="a group's choice or a setting, in Hydra's grammar")
    add("-h", "--help", action="store_true", help="show this help message and exit")
    add("-m", "--multirun", action="store_true", help="train once for each combination of values")
    add("-c", "--cfg", choices=["job", "all", "hydra"], metavar="job", help="print every setting, and exit")
    add("-p", "--package", metavar="KEY", help="print only this section of the settings, and exit")
    add("-i", "--info", nargs="?", const="all", metavar="TOPIC", help="print where they come from, and exit")
    add_config_flags(parser)
    add("--version", action="version", version=f"mlrl {__version__}")
    for flags in (["--resolve"], ["-r", "--run"], ["--hydra-help"], ["-sc", "--shell-completion"]):
        add(*flags, action="store_true", help=argparse.SUPPRESS)
    return parser


def _group_lines(title: str, groups: Mapping[str, Sequence[str]]) -> str:
    lines = [f"  {group + '=':<14} {', '.join(options)}" for group, options in groups.items()]
    return "\n".join([title, *(lines or ["  none"]), ""])


def _commands() -> str:
    """Each command's first sentence, read without importing it."""
    lines = ["commands (each has its own --help):"]
    for name in sorted(set(command_names()) - {"train"}):
        source = Path(__file__).with_name(f"{name}.py").read_bytes()
        lines.append(f"  {name:<12}{(ast.get_docstring(ast.parse(source)) or '').splitlines()[0]}")
    return "\n".join(lines) + "\n"
