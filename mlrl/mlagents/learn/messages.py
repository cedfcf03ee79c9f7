"""Messages name mlrl's keys. Someone who typed `mlrl learn` is shown their own flags and keys instead."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager

from mlrl.core.errors import InputError, MlrlError
from mlrl.core.settings import flatten
from mlrl.mlagents.config import Config
from mlrl.mlagents.config.resolve import resolve
from mlrl.mlagents.learn.flags import FLAGS
from mlrl.mlagents.translation import RUN_KEYS, mlagents_key


@contextmanager
def in_users_terms(config: Config) -> Iterator[None]:
    """Applies to what is logged or raised inside."""
    names = _names(config)

    def reword(record: logging.LogRecord) -> bool:
        record.msg, record.args = _with_names(record.getMessage(), names), None
        return True

    logger = logging.getLogger("mlrl")
    logger.addFilter(reword)
    try:
        yield
    except MlrlError as error:
        if isinstance(error, InputError) and error.key and not error.file:
            _locate(error, error.key, config)
        error.args = tuple(_with_names(str(text), names) for text in error.args)
        raise
    finally:
        logger.removeFilter(reword)


def _locate(error: InputError, key: str, config: Config) -> None:
    """Name the place where the user gave the value: a flag, or a key of their file."""
    if key in config.typed:
        error.key = config.typed[key]
    elif any(map(error.concerns, config.typed)):
        return  # Part of it came from `--set`, which takes mlrl's keys.
    elif theirs := mlagents_key(config, key):
        error.key = theirs
        config.locate(error)


def _names(config: Config) -> dict[str, str]:
    """What to call each key in a sentence: the file's key if its value is from there, and else the flag."""
    values, defaults = flatten(config.data), flatten(resolve({}))
    names = {"env.host": "--bind", "env.eval_player=false": "--set env.eval_player=false"}
    for ours, theirs in RUN_KEYS.items():
        unwritten = FLAGS[theirs] if values[theirs] == defaults[theirs] else theirs
        name = config.typed.get(ours) or config.typed.get(theirs) or unwritten
        if values[theirs] is False or theirs in config.typed:
            names[f"{ours}=true"] = name
        # A key without a dot is also a plain word.
        names |= {ours: name} if "." in ours else {f"{ours}=": f"{name}="}
    return names


def _with_names(text: str, names: dict[str, str]) -> str:
    """For a key inside a sentence, as in "Go on with run.resume=true", but not in a path or in quotes."""
    keys = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    return re.sub(rf"(?<![^\s(])({keys})(?:(?<==)|(?![\w/\\]|\.\w))", lambda match: names[match[1]], text)
