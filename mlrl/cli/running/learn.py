"""Trains or plays the runs of `mlrl learn`. With `--num-runs`, each has a process that runs this module."""

import json
import os
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import asdict
from functools import partial
from pathlib import Path

from mlrl.cli.main import FAILED, INTERRUPTED, guarded
from mlrl.cli.running.single import train
from mlrl.config.settings import JobSettings
from mlrl.core.settings import as_data, parse
from mlrl.mlagents.config import Config
from mlrl.mlagents.inference import play
from mlrl.mlagents.learn.launch import Launch
from mlrl.mlagents.learn.messages import mlagents_names
from mlrl.runs.folder import config_yaml
from mlrl.training.run_setup import require_available
from mlrl.utils.processes import close_inputs, cores, send_json, start_module, take_input
from mlrl.utils.redaction import redact
from mlrl.utils.shell import command_line, current_command, running_command
from mlrl.utils.signals import deferred_interrupts

_PRINTING = threading.Lock()


def run(launch: Launch) -> int:
    start, debug = launch.config.data["checkpoint_settings"], launch.config.data["debug"]
    if debug:
        print(config_yaml(as_data(launch.settings)), flush=True)
    try:
        if start["inference"]:
            return _play(launch)
        return train(
            launch.settings, lambda folder: _resume_hint(start["force"]), launch.overrides, launch.listeners()
        )
    except Exception:
        if debug:
            traceback.print_exc()
        raise


def _resume_hint(forced: bool) -> str:
    """The command that resumes the run, or a description if it is unknown here or holds a secret."""
    words = ["learn", *sys.argv[1:]] if Path(sys.argv[0]).stem == "mlrl-learn" else sys.argv[1:]
    own = words.index("--env-args") if "--env-args" in words else len(words)
    flags = [word for word in words[1:own] if word not in ("--force", "--resume")]
    command = command_line("mlrl-learn", "--resume", *flags, *words[own:])
    if words[:1] == ["learn"] and redact(command) == command:
        return command
    return f"run the same command with --resume{' in place of --force' if forced else ''}"


def _play(launch: Launch) -> int:
    print("Playing without learning. Press Ctrl-C to stop.", flush=True)
    with deferred_interrupts() as signals, closing(play(launch.settings)) as frames:
        for report in frames:
            if report:
                figures = f"step {report.step:,}  reward {report.reward:.4g} over {report.episodes} episodes"
                print(f"{report.behavior}  {figures}", flush=True)
            if signals:
                return INTERRUPTED
    print("The game was closed.")
    return 0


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
