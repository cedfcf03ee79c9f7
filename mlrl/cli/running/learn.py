"""Trains or plays one run of `mlrl learn`, with console output."""

import sys
import traceback
from contextlib import closing
from pathlib import Path

from mlrl.cli.main import INTERRUPTED
from mlrl.cli.running.single import train
from mlrl.core.settings import as_data
from mlrl.mlagents.inference import play
from mlrl.mlagents.learn.launch import Launch
from mlrl.runs.folder import config_yaml
from mlrl.utils.redaction import redact
from mlrl.utils.shell import command_line
from mlrl.utils.signals import deferred_interrupts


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
