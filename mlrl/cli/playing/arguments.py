"""The arguments that say what plays, and in which game."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from mlrl.utils.arguments import Parser, count

if TYPE_CHECKING:
    from mlrl.cli.playing.subject import Subject
    from mlrl.training.checkpoints.saved_run import Which


def add_subject(parser: Parser) -> None:
    add = parser.add_argument
    add("target", metavar="RUN|MODEL.onnx", help="a run's folder or id, a checkpoint, or a model")
    add("overrides", nargs="*", metavar="KEY=VALUE", help="laid over the run's own env, eval and seed")
    add("--episodes", type=count, metavar="N", help="the same as eval.episodes=N")
    add("--config-dir", type=Path, metavar="FOLDER", help="your own config groups")


def open_subject(options: argparse.Namespace, which: "Which | None" = None) -> "Subject":
    from mlrl.cli.playing.subject import Subject
    from mlrl.config.compose import Request

    overrides = [*options.overrides, *([f"eval.episodes={options.episodes}"] if options.episodes else [])]
    return Subject.open(options.target, Request(overrides, options.config_dir), which)
