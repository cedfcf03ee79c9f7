"""Dispatches to a command, and turns its errors into a message and an exit status."""

import errno
import importlib
import io
import logging
import os
import pkgutil
import re
import sys
from collections.abc import Callable, Sequence

from mlrl.cli import commands
from mlrl.core.errors import InputError, MlrlError, suggest
from mlrl.utils.imports import trust_command_line
from mlrl.utils.redaction import redact
from mlrl.utils.shell import running_command

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130
_TORCH_OUT_OF_MEMORY = re.compile("DefaultCPUAllocator|out of memory")


def command_names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(commands.__path__)]


def main(arguments: Sequence[str] | None = None) -> int:
    """Run `mlrl ARGUMENTS`. Each command is a module with `main(arguments) -> exit status`."""
    # Otherwise torch's idle threads spin on the cores that the players need.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")

    def command() -> int:
        words = list(sys.argv[1:] if arguments is None else arguments)
        trust_command_line(words)
        name, rest = _pick_command(words)
        with running_command(["mlrl", *words]):
            return importlib.import_module(f"{commands.__name__}.{name}").main(rest)

    return guarded(command)


def guarded(command: Callable[[], int]) -> int:
    """Run a command with mlrl's log on standard error, and report its failure in one line."""
    _prepare_output()
    try:
        return command()
    except BrokenPipeError:
        # The reader closed the pipe. Redirect stdout, or the flush at exit would fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return FAILED
    except (MlrlError, OSError) as error:
        print(f"error: {_shortened(redact(str(error)))}", file=sys.stderr)
        too_long = isinstance(error, OSError) and error.errno == errno.ENAMETOOLONG
        return BAD_INPUT if too_long or isinstance(error, InputError) else FAILED
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and not _TORCH_OUT_OF_MEMORY.search(str(error)):
            raise
        print(
            "error: out of memory. Use a smaller network, buffer, batch or number of agents.", file=sys.stderr
        )
        return FAILED
    except KeyboardInterrupt:
        return INTERRUPTED


def learn() -> int:
    """The `mlrl-learn` script."""
    return main(["learn", *sys.argv[1:]])


def _pick_command(arguments: list[str]) -> tuple[str, list[str]]:
    if not arguments or arguments[0].startswith(("-", "~")) or "=" in arguments[0]:
        return "train", arguments
    name, *rest = arguments
    if name not in command_names():
        raise InputError(f"there is no command '{name}'. {suggest(name, command_names())}")
    return name, rest


def _shortened(message: str) -> str:
    """Cut the middle out of very long lines, which may quote a megabyte of a bad file."""
    lines = message.split("\n")
    return "\n".join(line if len(line) < 1500 else f"{line[:700]} ... {line[-700:]}" for line in lines)


class _StderrHandler(logging.Handler):
    """Prints to the current `sys.stderr`, which a progress bar may have redirected."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + _shortened(redact(record.getMessage())), file=sys.stderr, flush=True)


def _prepare_output() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A Windows pipe cannot encode every character, and printing one should not end a run.
        sys.stdout.reconfigure(errors="backslashreplace")
    logger = logging.getLogger("mlrl")
    logger.setLevel(logging.INFO)
    logger.propagate = False
    logger.handlers = [_StderrHandler(logging.INFO)]
