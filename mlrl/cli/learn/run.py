"""Trains or plays one run of `mlrl learn` in front of the user."""

import threading
import traceback
from contextlib import closing

from mlrl.cli.main import INTERRUPTED
from mlrl.cli.training import train
from mlrl.core.settings import as_data
from mlrl.mlagents.inference import play
from mlrl.mlagents.launch import Launch
from mlrl.training.folder import config_yaml
from mlrl.training.interrupts import deferred_interrupts


def run(launch: Launch) -> int:
    start, debug = launch.config.data["checkpoint_settings"], launch.config.data["debug"]
    if debug:
        print(config_yaml(as_data(launch.settings)), flush=True)
    try:
        if start["inference"]:
            return _play(launch)
        how = "with --resume in place of --force" if start["force"] else "with --resume"
        return train(launch.settings, lambda folder: f"run the same command {how}", launch.listeners())
    except Exception:
        if debug:
            traceback.print_exc()
        raise


def _play(launch: Launch) -> int:
    interrupted = threading.Event()
    print("Playing without learning. Press Ctrl-C to stop.", flush=True)
    with deferred_interrupts(interrupted.set), closing(play(launch.settings)) as frames:
        for report in frames:
            if report:
                figures = f"step {report.step:,}  reward {report.reward:.4g} over {report.episodes} episodes"
                print(f"{report.behavior}  {figures}", flush=True)
            if interrupted.is_set():
                return INTERRUPTED
    print("The game was closed.")
    return 0
