"""The arguments that say what plays, and in which game."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from mlrl.utils.arguments import Parser, count

if TYPE_CHECKING:
    from mlrl.training.checkpoints.saved_run import BestOrLast
    from mlrl.training.evaluation.target import EvalTarget


def add_target_arguments(parser: Parser) -> None:
    add = parser.add_argument
    add("target", metavar="RUN|MODEL.onnx", help="a run's folder or id, a checkpoint, or a model")
    add("overrides", nargs="*", metavar="KEY=VALUE", help="laid over the run's own env, eval and seed")
    add("--episodes", type=count, metavar="N", help="the same as eval.episodes=N")
    add("--config-dir", type=Path, metavar="FOLDER", help="your own config groups")


def open_target(options: argparse.Namespace, which: "BestOrLast | None" = None) -> "EvalTarget":
    from mlrl.config.compose import Request
    from mlrl.training.evaluation.target import EvalTarget

    overrides = [*options.overrides, *([f"eval.episodes={options.episodes}"] if options.episodes else [])]
    return EvalTarget.open(options.target, Request(overrides, options.config_dir), which)
