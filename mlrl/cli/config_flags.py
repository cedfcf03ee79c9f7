"""The flags that say where a command finds the user's configs."""

import argparse
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from mlrl.config.files import find_conf, find_config, groups_in

if TYPE_CHECKING:
    from mlrl.config.compose import Request

log = logging.getLogger("mlrl")


def add_config_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-cd", "--config-dir", type=Path, metavar="FOLDER", help="your own configs (default: ./conf)")
    add(
        "-cp", "--config-path", type=Path, metavar="FOLDER", help="the same, and searched before --config-dir"
    )
    add("-cn", "--config-name", metavar="NAME", help="a config in that folder to start from")


def named_folders(options: argparse.Namespace) -> list[Path]:
    return list(filter(None, (options.config_path, options.config_dir)))


def request_from(options: argparse.Namespace, overrides: Sequence[str]) -> "Request":
    from mlrl.config.compose import Request

    if folders := named_folders(options):
        return Request(tuple(overrides), folders[0], options.config_name, more_dirs=tuple(folders[1:]))
    return with_conf(overrides, options.config_name)


def with_conf(overrides: Sequence[str], config_name: str | None = None) -> "Request":
    """A request that uses ./conf if there is one, and says so."""
    from mlrl.config.compose import Request

    if found := find_conf():
        groups = ", ".join(groups_in(found))
        note = f"Using your configs in ./{found}{f', with the groups {groups}' if groups else ''}."
        if config_name is None and (unused := find_config(found, "config")):
            note += f" {unused.name} applies only with --config-name config."
        log.info(note)
    return Request(tuple(overrides), found, config_name, discovered=found is not None)
