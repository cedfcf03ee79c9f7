"""Messages name mlrl's keys. Someone who typed `mlrl learn` is shown the flags instead."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager

from mlrl.cli.learn.flags import flag_names
from mlrl.core.errors import MlrlError

_FLAGS = {
    **{f"env.{key}": flag for key, flag in flag_names().items() if flag == "--" + key.replace("_", "-")},
    "env.path": "--env",
    "env.port": "--base-port",
    "env.args": "--env-args",
    "env.host": "--bind",
    "env.eval_player=false": "--set env.eval_player=false",
    "run.id": "--run-id",
    "run.root": "--results-dir",
    "run.resume=true": "--resume",
    "run.resume": "--resume",
    "run.force=true": "--force",
    "run.init_from": "--initialize-from",
    "device=": "--torch-device=",
}
# Not inside a path or a quoted value, which are the user's own text.
_KEY = re.compile(rf"(?<![^\s(])({'|'.join(map(re.escape, _FLAGS))})(?:(?<==)|(?![\w/\\]|\.\w))")
_LESSON = re.compile(r"^curriculum\.(.+?)\.lessons\.")


def reworded(message: str) -> str:
    message = _KEY.sub(lambda match: _FLAGS[match[1]], message)
    return _LESSON.sub(r"environment_parameters.\1.curriculum.", message)


@contextmanager
def in_flags() -> Iterator[None]:
    """Rewords what is logged or raised inside."""

    def reword(record: logging.LogRecord) -> bool:
        record.msg, record.args = reworded(record.getMessage()), None
        return True

    logger = logging.getLogger("mlrl")
    logger.addFilter(reword)
    try:
        yield
    except MlrlError as error:
        error.args = (reworded(str(error)),)
        raise
    finally:
        logger.removeFilter(reword)
