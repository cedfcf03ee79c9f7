"""The flags of `mlagents-learn`, current and old, and those that mlrl adds."""

import argparse
from collections.abc import Sequence
from typing import Any

from mlrl import __version__
from mlrl.core import limits
from mlrl.utils.arguments import Parser, count, count_or_zero, output_file

# Each current flag's key in the config file, type and help text.
_CONFIG_FLAGS: dict[str, tuple[str, Any, str]] = {
    "--run-id": ("checkpoint_settings.run_id", str, "the run's folder under --results-dir (ppo)"),
    "--results-dir": ("checkpoint_settings.results_dir", str, "where runs are kept (results)"),
    "--resume": ("checkpoint_settings.resume", bool, "resume this run, even one started by ML-Agents"),
    "--force": ("checkpoint_settings.force", bool, "replace this run"),
    "--initialize-from": ("checkpoint_settings.initialize_from", str, "initialize from that run's weights"),
    "--inference": ("checkpoint_settings.inference", bool, "play without learning, until interrupted"),
    "--load": ("checkpoint_settings.load_model", bool, "the old name of --resume"),
    "--train": ("checkpoint_settings.train_model", bool, "has no effect: training is the default"),
    "--env": ("env_settings.env_path", str, "the build to launch (none: wait for the Editor)"),
    "--env-args": ("env_settings.env_args", list, "the rest of the line goes to the build"),
    "--num-envs": ("env_settings.num_envs", int, "players to launch (1)"),
    "--num-areas": ("env_settings.num_areas", int, "training areas in each player (1)"),
    "--seed": ("env_settings.seed", int, "the random seed (-1: choose one)"),
    "--base-port": ("env_settings.base_port", int, "the first player's port (any free ones; Editor 5004)"),
    "--timeout-wait": ("env_settings.timeout_wait", int, "seconds to wait for a player (60)"),
    "--max-lifetime-restarts": (
        "env_settings.max_lifetime_restarts",
        int,
        "restarts per player (10; -1: no limit)",
    ),
    "--restarts-rate-limit-n": (
        "env_settings.restarts_rate_limit_n",
        int,
        "restarts per period (1; -1: no limit)",
    ),
    "--restarts-rate-limit-period-s": (
        "env_settings.restarts_rate_limit_period_s",
        int,
        "seconds per period (60)",
    ),
    "--width": ("engine_settings.width", int, "the window's width (84)"),
    "--height": ("engine_settings.height", int, "the window's height (84)"),
    "--quality-level": ("engine_settings.quality_level", int, "Unity's quality level (5)"),
    "--time-scale": ("engine_settings.time_scale", float, "game seconds per real second (20)"),
    "--target-frame-rate": ("engine_settings.target_frame_rate", int, "frames per second (-1: no limit)"),
    "--capture-frame-rate": ("engine_settings.capture_frame_rate", int, "frames per game second (60)"),
    "--no-graphics": ("engine_settings.no_graphics", bool, "disable rendering and camera sensors"),
    "--no-graphics-monitor": ("engine_settings.no_graphics_monitor", bool, "render the first player only"),
    "--torch-device": ("torch_settings.device", str, "cpu, cuda or cuda:N (chosen automatically)"),
}
FLAGS = {key: flag for flag, (key, _, _) in _CONFIG_FLAGS.items()}
"""The flag for each key of the config file that has one."""
_SWITCHES = {
    "--deterministic": "take greedy actions instead of sampling",
    "--debug": "print mlrl's own settings, and the traceback of an error",
    "--torch": argparse.SUPPRESS,
    "--tensorflow": argparse.SUPPRESS,
}


def parse(arguments: Sequence[str], description: str) -> argparse.Namespace:
    parser = Parser(prog="mlrl learn", description=description)
    parser.add_argument("config", nargs="?", help="an ML-Agents config of any release (none: as --auto)")
    add = _add_flags(parser).add_argument
    add("--num-runs", type=count, default=1, metavar="N", help="runs at once, named <run-id>-<n> (1)")
    add("--dry-run", action="store_true", help="print the resolved config, and do nothing else")
    flags = parser.parse_args(_expand_abbreviations(arguments))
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
    return parser.parse_args(_expand_abbreviations(arguments))


def config_values(flags: argparse.Namespace) -> dict[str, dict[str, Any]]:
    """The values of the given flags, in the structure of the config file."""
    sections: dict[str, dict[str, Any]] = {}
    for name, value in vars(flags).items():
        if "." in name:
            section, key = name.split(".")
            sections.setdefault(section, {})[key] = value
    return sections


def override_keys(overrides: Sequence[str]) -> list[str]:
    """The keys that the values of `--set` change."""
    return [word.partition("=")[0].lstrip("+~").strip() for word in overrides]


def asks_for_recipe(overrides: Sequence[str], default: bool = False) -> bool:
    """`tuned=general` stands for `--auto`, and `tuned=none` turns it off."""
    for key, word in zip(override_keys(overrides), overrides, strict=True):
        if key == "tuned":
            default = {"general": True, "none": False}.get(word.partition("=")[2], default)
    return default


def _add_flags(parser: Parser) -> argparse._ArgumentGroup:
    """Add the flags that `learn` and `convert` share, and return the group of mlrl's own flags."""
    _add_current(parser.add_argument_group("flags of mlagents-learn, which override the config"))
    _add_old(parser.add_argument_group("flags of earlier releases"))
    _add_own(own := parser.add_argument_group("flags of mlrl"))
    return own


def _add_current(group: argparse._ArgumentGroup) -> None:
    for flag, (key, kind, text) in _CONFIG_FLAGS.items():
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
    add("--worker-id", type=count_or_zero, metavar="N", help="an offset added to --base-port, or to 5005")
    add("--slow", action="store_true", help="play at normal speed, in a large window")
    add("--docker-target-name", metavar="NAME", help="take relative paths from the volume at /NAME")
    add("--cpu", action="store_true", help="the same as --torch-device cpu")
    add("--multi-gpu", action="store_true", help=argparse.SUPPRESS)
    add("--version", action="version", version=f"mlrl {__version__}")


def _add_own(group: argparse._ArgumentGroup) -> None:
    add = group.add_argument
    add("--auto", action="store_true", help="let mlrl choose the hyperparameters and the network's size")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="one of mlrl's own keys; repeatable")
    add("--bind", metavar="ADDRESS", help="where to listen for Unity (loopback; 0.0.0.0 in a container)")
    add(
        "--count-steps",
        choices=["agent", "environment"],
        help="what max_steps and summary_freq count (environment in a config from before 0.14)",
    )


def _expand_abbreviations(arguments: Sequence[str]) -> list[str]:
    """Expand the prefixes that `mlagents-learn` accepts, which mlrl's extra flags could make ambiguous."""
    expanded = list(arguments)
    for index, argument in enumerate(expanded):
        name, equals, value = argument.partition("=")
        matches = [flag for flag in (*_CONFIG_FLAGS, *_SWITCHES) if flag.startswith(name)]
        if len(matches) == 1:
            expanded[index] = matches[0] + equals + value
        if expanded[index] == "--env-args":
            break
    return expanded
