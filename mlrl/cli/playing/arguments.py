"""The arguments that say what plays, and in which game."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from mlrl.cli.config_flags import with_conf
from mlrl.core.errors import InputError
from mlrl.utils.arguments import Parser, count

if TYPE_CHECKING:
    from mlrl.training.checkpoints.saved_run import BestOrLast
    from mlrl.training.evaluation.target import EvalTarget


def add_target_arguments(parser: Parser) -> None:
    add = parser.add_argument
    add("target", metavar="RUN|MODEL.onnx", help="a run's folder or id, a checkpoint, or a model")
    add("overrides", nargs="*", metavar="KEY=VALUE", help="overrides of the run's own env, eval and seed")
    add("--episodes", type=count, metavar="N", help="the same as eval.episodes=N")
    add("--config-dir", type=Path, metavar="FOLDER", help="your own config groups")


def open_target(options: argparse.Namespace, which: "BestOrLast | None" = None) -> "EvalTarget":
    episodes = [f"eval.episodes={options.episodes}"] if options.episodes else []
    return load_target(options.target, [*options.overrides, *episodes], options.config_dir, which)


def load_target(
    name: str, overrides: Sequence[str], config_dir: Path | None, which: "BestOrLast | None" = None
) -> "EvalTarget":
    """The overrides apply on top of the run's own settings. A model in a run's folder has that run's."""
    from mlrl.config.compose import Request, compose
    from mlrl.runs.folder import RunFolder
    from mlrl.training.evaluation.target import EvalTarget
    from mlrl.training.rollout.actors import RunPolicy, load_policy

    policy = load_policy(name, which)
    if isinstance(policy, RunPolicy):
        config = policy.run.state["config"]
    elif (folder := RunFolder(policy.path.parent)).exists():
        config = folder.config()
    elif config_dir or any(word.lstrip("+").startswith("env=") for word in overrides):
        config = {}
    else:
        raise InputError(
            f"say which game {policy.path.name} plays, as in env=3dball or env=unity env.path=Game."
        )
    # The settings that only training needs are left out, since another game might not accept them.
    saved = {key: config[key] for key in ("env", "curriculum", "eval", "seed") if key in config}
    chooses_a_group = any("." not in word.partition("=")[0] for word in overrides)
    request = Request(overrides, config_dir) if config_dir or not chooses_a_group else with_conf(overrides)
    return EvalTarget(compose(request, saved), policy)
