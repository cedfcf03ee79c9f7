"""The command line of `mlagents-learn`, today's and that of 2018."""

import argparse
from collections.abc import Sequence
from typing import Any

from mlrl import __version__
from mlrl.core import limits
from mlrl.utils.arguments import Parser, count, count_or_zero, output_file

# Each flag of today: its section and key in the config file, its type, and its help.
_KEYED: dict[str, tuple[str, Any, str]] = {
    "--run-id": ("checkpoint_settings.run_id", str, "the run's folder under --results-dir (ppo)"),
    "--results-dir": ("checkpoint_settings.results_dir", str, "where runs are kept (results)"),
    "--resume": ("checkpoint_settings.resume", bool, "carry on with this run, whichever tool began it"),
    "--force": ("checkpoint_settings.force", bool, "replace this run"),
    "--initialize-from": ("checkpoint_settings.initialize_from", str, "start with that run's weights"),
    "--inference": ("checkpoint_settings.inference", bool, "play without learning, until interrupted"),
    "--load": ("checkpoint_settings.load_model", bool, "the old name of --resume"),
    "--train": ("checkpoint_settings.train_model", bool, "has no effect: training is the default"),
    "--env": ("env_settings.env_path", str, "the build to launch (none: wait for the Editor)"),
    "--env-args": ("env_settings.env_args", list, "the rest of the line goes to the build"),
    "--num-envs": ("env_settings.num_envs", int, "players to launch (1)"),
    "--num-areas": ("env_settings.num_areas", int, "training areas in each player (1)"),
    "--seed": ("env_settings.seed", int, "(-1: a random one)"),
    "--base-port": ("env_settings.base_port", int, "the first player's port (any free ones; Editor 5004)"),
    "--timeout-wait": ("env_settings.timeout_wait", int, "seconds to wait for a player (60)"),
    "--max-lifetime-restarts": (
        "env_settings.max_lifetime_restarts",
        int,
        "of each player (10; -1: no limit)",
    ),
    "--restarts-rate-limit-n": ("env_settings.restarts_rate_limit_n", int, "in a period (1; -1: no limit)"),
    "--restarts-rate-limit-period-s": ("env_settings.restarts_rate_limit_period_s", int, "that period (60)"),
    "--width": ("engine_settings.width", int, "of a player's window (84)"),
    "--height": ("engine_settings.height", int, "of a player's window (84)"),
    "--quality-level": ("engine_settings.quality_level", int, "Unity's quality level (5)"),
    "--time-scale": ("engine_settings.time_scale", float, "game seconds in a real second (20)"),
    "--target-frame-rate": ("engine_settings.target_frame_rate", int, "(-1: as fast as it can)"),
    "--capture-frame-rate": ("engine_settings.capture_frame_rate", int, "(60)"),
    "--no-graphics": ("engine_settings.no_graphics", bool, "render nothing, so no camera sensors"),
    "--no-graphics-monitor": ("engine_settings.no_graphics_monitor", bool, "render the first player only"),
    "--torch-device": ("torch_settings.device", str, "cpu, cuda or cuda:N (the best that there is)"),
}
FLAGS = {key: flag for flag, (key, _, _) in _KEYED.items()}
"""The flag for each key of the config file that has one."""
_SWITCHES = {
    "--deterministic": "choose the likeliest action instead of sampling",
    "--debug": "print mlrl's own settings, and the traceback of an error",
    "--torch": argparse.SUPPRESS,
    "--tensorflow": argparse.SUPPRESS,
}


def parse(arguments: Sequence[str], description: str) -> argparse.Namespace:
    parser = Parser(prog="mlrl learn", description=description)
    parser.add_argument("config", nargs="?", help="an ML-Agents config of any release (none: PPO's defaults)")
    add = _add_flags(parser).add_argument
    add("--num-runs", type=count, default=1, metavar="N", help="runs at once, named <run-id>-<n> (1)")
    add("--dry-run", action="store_true", help="print the resolved config, and do nothing else")
    flags = parser.parse_args(_spelt_out(arguments))
    if flags.num_runs > limits.WORKERS:
        parser.error(f"argument --num-runs: at most {limits.WORKERS:,} runs go at once")
    return flags


def parse_for_convert(arguments: Sequence[str], description: str, epilog: str) -> argparse.Namespace:
    parser = Parser(
        prog="mlrl convert",
        usage="%(prog)s CONFIG.yaml [--out FILE] [FLAGS]",
        description=description,
        epilog=epilog,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("config", help="an ML-Agents config of any release")
    parser.add_argument(
        "-o", "--out", type=output_file, metavar="FILE", help="where to write it (standard output)"
    )
    _add_flags(parser)
    return parser.parse_args(_spelt_out(arguments))


def keyed(flags: argparse.Namespace) -> dict[str, dict[str, Any]]:
    """The flags that were given and that stand for a key, in the shape of the config file."""
    sections: dict[str, dict[str, Any]] = {}
    for name, value in vars(flags).items():
        if "." in name:
            section, key = name.split(".")
            sections.setdefault(section, {})[key] = value
    return sections


def _add_flags(parser: Parser) -> argparse._ArgumentGroup:
    """Returns the group of mlrl's own."""
    _add_current(parser.add_argument_group("flags of mlagents-learn, which win over the config"))
    _add_old(parser.add_argument_group("flags of earlier releases"))
    _add_own(own := parser.add_argument_group("flags of mlrl"))
    return own


def _add_current(group: argparse._ArgumentGroup) -> None:
    for flag, (key, kind, text) in _KEYED.items():
        reading: dict[str, Any] = {"type": kind, "metavar": "TEXT" if kind is str else "N"}
        if kind is bool:
            reading = {"action": "store_true"}
        elif kind is list:
            reading = {"nargs": argparse.REMAINDER}
        group.add_argument(flag, dest=key, default=argparse.SUPPRESS, help=text, **reading)
    for flag, text in _SWITCHES.items():
        group.add_argument(flag, action="store_true", help=text)


def _add_old(group: argparse._ArgumentGroup) -> None:
    add = group.add_argument
    add("--curriculum", metavar="PATH", help="a folder of <Brain>.json files, or a file keyed by brain")
    add("--sampler", metavar="FILE", help="samplers for environment parameters")
    add("--lesson", type=count_or_zero, default=0, metavar="N", help="the lesson to start with (0)")
    add("--keep-checkpoints", type=int, metavar="N", help="sets keep_checkpoints on every behavior")
    add("--save-freq", type=count, metavar="N", help="steps of the whole environment between checkpoints")
    add("--worker-id", type=count_or_zero, metavar="N", help="is added to --base-port, or to 5005")
    add("--slow", action="store_true", help="play at normal speed, in a large window")
    add("--docker-target-name", metavar="NAME", help="take relative paths from the volume at /NAME")
    add("--cpu", action="store_true", help="the same as --torch-device cpu")
    add("--multi-gpu", action="store_true", help=argparse.SUPPRESS)
    add("--version", action="version", version=f"mlrl {__version__}")


def _add_own(group: argparse._ArgumentGroup) -> None:
    add = group.add_argument
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="one of mlrl's own keys; repeatable")
    add("--bind", metavar="ADDRESS", help="where to listen for Unity (loopback; 0.0.0.0 in a container)")
    add(
        "--count-steps",
        choices=["agent", "environment"],
        help="what max_steps and summary_freq count (environment in a config from before 0.14)",
    )


def _spelt_out(arguments: Sequence[str]) -> list[str]:
    """Complete each prefix that `mlagents-learn` takes, lest one of the added flags make it ambiguous."""
    spelt = list(arguments)
    for index, argument in enumerate(spelt):
        name, equals, value = argument.partition("=")
        matches = [flag for flag in (*_KEYED, *_SWITCHES) if flag.startswith(name)]
        if len(matches) == 1:
            spelt[index] = matches[0] + equals + value
        if spelt[index] == "--env-args":
            break
    return spelt
