"""Runs one trainer in a network namespace of its own, and watches its memory."""

import os
import re
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

PLAYER = Path(__file__).with_name("player.py")
ISOLATED = (
    "unshare",
    "--user",
    "--map-root-user",
    "--net",
    "sh",
    "-c",
    'ip link set lo up && exec "$@"',
    "-",
)
_SAMPLE_SECONDS, _QUIT_SECONDS = 1.0, 30


def run(
    command: Sequence[object],
    folder: Path,
    variables: Mapping[str, str],
    enough: Callable[[str], bool] | None = None,
) -> dict[str, object]:
    """Megabytes of all the trainer's processes, without its players: the `peak`, and a `trace` by the second.

    The first process counts with its resident memory, and each other with what it shares with none.
    Once its output is `enough`, the trainer is interrupted. ML-Agents may then hang, and is killed.
    """
    log, peak, trace, interrupted = folder / "output.log", 0.0, [], False
    signal.signal(signal.SIGINT, signal.default_int_handler)  # An ignored signal would be inherited.
    inherited = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    words = [*ISOLATED, *map(str, command)]
    with log.open("w") as file:
        trainer = psutil.Popen(words, env=inherited | variables, stdout=file, stderr=subprocess.STDOUT)
    while trainer.poll() is None:
        with suppress(psutil.Error, OSError, KeyError):
            status = dict(re.findall(r"(\w+):\s+(\d+) kB", Path(f"/proc/{trainer.pid}/status").read_text()))
            helpers = [each for each in trainer.children(recursive=True) if str(PLAYER) not in each.cmdline()]
            others = sum(each.memory_full_info().uss for each in helpers)
            peak = max(peak, (int(status["VmHWM"]) * 1024 + others) / 1e6)
            trace.append(round((int(status["VmRSS"]) * 1024 + others) / 1e6, 1))
        if enough and not interrupted and (interrupted := enough(log.read_text())):
            _interrupt(trainer)
        with suppress(psutil.TimeoutExpired):
            trainer.wait(_SAMPLE_SECONDS)
    if trainer.wait() and not interrupted:
        sys.exit(f"{command[0]} failed. The end of {log}:\n{log.read_text()[-2000:]}")
    return {"peak": peak, "trace": trace}


def _interrupt(trainer: psutil.Popen) -> None:
    with suppress(psutil.NoSuchProcess):
        family = [trainer, *trainer.children(recursive=True)]
        trainer.send_signal(signal.SIGINT)
        with suppress(psutil.TimeoutExpired):
            trainer.wait(_QUIT_SECONDS)
        for process in filter(psutil.Process.is_running, family):
            process.kill()
