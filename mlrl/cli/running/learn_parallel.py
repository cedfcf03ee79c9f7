"""`--num-runs`: several runs at once, each in a process that runs this module."""

import json
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from functools import partial

from mlrl.cli.main import FAILED, guarded
from mlrl.cli.running.learn import run
from mlrl.config.settings import JobSettings
from mlrl.core.settings import as_data, parse
from mlrl.mlagents.config import Config
from mlrl.mlagents.learn.launch import Launch
from mlrl.mlagents.learn.messages import mlagents_names
from mlrl.training.run_setup import require_available
from mlrl.utils.processes import close_inputs, cores, send_json, start_module, take_input
from mlrl.utils.shell import current_command, running_command
from mlrl.utils.signals import deferred_interrupts

_PRINTING = threading.Lock()


def run_parallel(launches: Sequence[Launch]) -> int:
    """Return the highest exit status. A run saves and ends when its input closes, even by a crash."""
    for launch in launches:
        launch.settings.check()
        require_available(launch.settings.run)
    threads = str(max(cores() // len(launches), 1))
    environment = os.environ | {"OMP_NUM_THREADS": threads, "PYTHONUNBUFFERED": "1", "PYTHONUTF8": "1"}
    processes = [start_module(__name__, subprocess.STDOUT, environment) for _ in launches]
    with deferred_interrupts(partial(close_inputs, processes)), ThreadPoolExecutor(len(launches)) as pool:
        statuses = list(pool.map(partial(_relay_output, current_command()), launches, processes))
    return max(FAILED if status < 0 else status for status in statuses)


def _relay_output(command: Sequence[str], launch: Launch, process: subprocess.Popen[bytes]) -> int:
    assert process.stdout
    settings = as_data(launch.settings) | {"tracking": asdict(launch.settings.tracking)}  # With its password.
    with process:
        send_json(process, [asdict(launch.config), settings, launch.overrides, command])
        for line in process.stdout:
            with _PRINTING:
                print(f"[{launch.settings.run.id}] {line.decode(errors='replace').rstrip()}", flush=True)
    return process.returncode


def _run_child() -> int:
    pipe = take_input()
    if not (line := pipe.readline()):
        raise KeyboardInterrupt
    fields, settings, overrides, command = json.loads(line)
    config = Config(**fields)

    def interrupt_when_closed() -> None:
        os.read(pipe.fileno(), 1)
        signal.raise_signal(signal.SIGINT)

    threading.Thread(target=interrupt_when_closed, daemon=True).start()
    with mlagents_names(config), running_command(command):
        return run(Launch(config, parse(JobSettings, settings), overrides))


if __name__ == "__main__":
    sys.exit(guarded(_run_child))
