"""Train with the config and the command line of `mlagents-learn`."""

import argparse
import logging

from mlrl.mlagents.config import Config
from mlrl.mlagents.learn.configure import configure
from mlrl.mlagents.learn.flags import parse
from mlrl.mlagents.learn.messages import mlagents_names

log = logging.getLogger("mlrl")


def main(arguments: list[str]) -> int:
    flags = parse(arguments, __doc__)
    config = configure(flags)
    with mlagents_names(config):
        return _dry_run(config, flags) if flags.dry_run else _learn(config, flags)


def _dry_run(config: Config, flags: argparse.Namespace) -> int:
    if flags.set or flags.auto:
        from mlrl.mlagents.learn.launch import apply_overrides, with_recipe
        from mlrl.mlagents.translation import to_mlrl

        config = with_recipe(apply_overrides(config, to_mlrl(config), flags.set)).config
    print(config.as_yaml(), end="")
    return 0


def _learn(config: Config, flags: argparse.Namespace) -> int:
    from mlrl.cli.running.learn import run, run_parallel
    from mlrl.mlagents.learn.launch import plan_launches

    start = config.data["checkpoint_settings"]
    if config.flat and not (start["train_model"] or start["inference"]):
        log.info("Training, although --train is not given: that is the default now. --inference only plays.")
    runs = plan_launches(config, flags.set, flags.num_runs)
    return run(runs[0]) if len(runs) == 1 else run_parallel(runs)
