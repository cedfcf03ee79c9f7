"""Makes messages name the user's own flags and config keys instead of mlrl's keys."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from mlrl.core.errors import InputError, setting_names
from mlrl.core.settings import flatten
from mlrl.mlagents.config import Config
from mlrl.mlagents.config.resolve import resolve
from mlrl.mlagents.keys import RUN_KEYS, mlagents_key
from mlrl.mlagents.learn.flags import FLAGS


@contextmanager
def mlagents_names(config: Config) -> Iterator[None]:
    """Within this block, `setting_name` and the keys of errors use ML-Agents' names."""
    names = _names(config)
    try:
        with setting_names(names):
            yield
    except InputError as error:
        if error.key and not error.file:
            _locate(error, error.key, config, names)
        raise


@contextmanager
def silence() -> Iterator[None]:
    """For reading a config again, when its warnings have been shown."""
    log = logging.getLogger("mlrl")
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        yield
    finally:
        log.setLevel(level)


def _locate(error: InputError, key: str, config: Config, names: dict[str, str]) -> None:
    """Point the error to the flag or the key of the file that gave the value."""
    if key in config.flags:
        error.key = config.flags[key]
    elif any(map(error.concerns, config.flags)):
        return  # Part of the value came from `--set`, which takes mlrl's keys.
    elif names.get(key, "").startswith("--"):
        error.key = names[key]
    elif in_file := mlagents_key(config, key):
        error.key = in_file
        config.locate(error)


def _names(config: Config) -> dict[str, str]:
    """Each run-wide setting's key in the file if the file sets it, and otherwise its flag."""
    values, defaults = flatten(config.data), flatten(resolve({}))
    names = {"env.host": "--bind", "env.eval_player=false": "--set env.eval_player=false"}
    names["KEY=VALUE"] = "--set KEY=VALUE"
    for key, in_file in RUN_KEYS.items():
        fallback = FLAGS[in_file] if values[in_file] == defaults[in_file] else in_file
        names[key] = config.flags.get(key) or config.flags.get(in_file) or fallback
        if isinstance(values[in_file], bool):
            names[f"{key}=true"] = names[key] if names[key] != in_file else f"{in_file}=true"
    return names
