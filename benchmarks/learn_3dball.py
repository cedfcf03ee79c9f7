"""Trains Unity's own 3DBall config with `mlrl learn` on `mlrl player`, which is killed once on the way.

    python benchmarks/learn_3dball.py CONFIG.yaml [--seeds 1 2 3] [--steps 200000] [--out FOLDER]

The config is used as it is, and the run is stopped at the first evaluation that scores 90. It goes on
where it stopped, and exits 1 if a seed needs more than `--steps`.
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path

import psutil

from mlrl.core.events import REWARD, SCORE
from mlrl.runs.folder import RunFolder

TARGET = 90
KILL_AFTER = 30_000


def train(config: Path, folder: RunFolder, seed: int, steps: int) -> None:
    own = [f"stop.score={TARGET}", "eval.interval=12000", "eval.episodes=24", "tracking=none"]
    command = [
        *(sys.executable, "-m", "mlrl", "learn", str(config), f"--seed={seed}"),
        *(f"--results-dir={folder.path.parent}", f"--run-id={folder.path.name}"),
        *(["--resume"] if folder.exists() else []),
        *(f"--set={word}" for word in own),
        *("--env=mlrl", "--env-args", "player", "env=3dball"),
    ]
    killed = crashed(folder)
    with subprocess.Popen(command) as trainer:
        while trainer.poll() is None:
            time.sleep(1)
            step = max((line.step for line in folder.metrics()), default=0)
            if step >= KILL_AFTER and not killed:
                kill_player(trainer.pid)
                killed = True
            if step > steps:
                trainer.terminate()
                break


def kill_player(trainer: int) -> None:
    """The one that trains, and not the one that evaluates."""
    for child in psutil.Process(trainer).children():
        if any(word.endswith("Player-0.log") for word in child.cmdline()):
            child.kill()
            return


def crashed(folder: RunFolder) -> bool:
    return (folder.path / "run_logs" / "Player-0-prev.log").exists()


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("config", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--steps", type=int, default=200_000)
    parser.add_argument("--out", type=Path, default=Path("outputs", "learn_3dball"))
    options = parser.parse_args()
    rows, passed = [], True
    for seed in options.seeds:
        folder = RunFolder(options.out / f"{options.config.parent.name}-{options.config.stem}-{seed}")
        if folder.status() != "finished":
            train(options.config, folder, seed, options.steps)
        lines = folder.metrics()
        step = next((line.step for line in lines if line.metrics.get(SCORE, 0) >= TARGET), None)
        reward = [line.metrics[REWARD] for line in lines if REWARD in line.metrics][-1]
        (behavior,) = folder.summary().behaviors.values()
        passed &= step is not None and step <= options.steps and crashed(folder)
        rows.append(
            f"{seed:<6}{step or 'never':<14}{behavior.score or 0:<16.1f}{reward:<17.1f}{crashed(folder)}"
        )
    print(f"seed  steps to {TARGET}     final score   training reward  restarted", *rows, sep="\n")
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main())
