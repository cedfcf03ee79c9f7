"""Gives ML-Agents 1.1.0 and `mlrl learn` the same config and game, for each kind of network. Linux only.

    python benchmarks/peer_networks.py PEER [TASK ...] [--seeds 2]

PEER is an environment that has `mlagents-learn`; docs/results.md says how to make one. It prints each run's
mean training reward in each quarter of its steps. Finished runs are kept in outputs/peer_networks/.
"""

import argparse
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import yaml
from speed.processes import ISOLATED

from mlrl.core.events import REWARD
from mlrl.runs.folder import RunFolder
from mlrl.utils.files import write_json, write_text

RESULTS = Path(__file__).resolve().parents[1] / "outputs" / "peer_networks"
TASKS = {
    "gridworld": (40_000, {"hidden_units": 64, "num_layers": 1}),
    "hallway": (60_000, {"hidden_units": 64, "memory": {"sequence_length": 16, "memory_size": 64}}),
    "sorter": (20_000, {"hidden_units": 64}),
}
"""Steps and `network_settings`."""


def config(task: str) -> str:
    steps, network = TASKS[task]
    behavior = {
        "trainer_type": "ppo",
        "max_steps": steps,
        "summary_freq": steps // 4,
        "hyperparameters": {
            "batch_size": 128,
            "buffer_size": 1024,
            "learning_rate": 1e-3,
            "learning_rate_schedule": "constant",
        },
        "network_settings": network,
        "reward_signals": {"extrinsic": {"gamma": 0.9}},
    }
    return yaml.safe_dump({"default_settings": behavior})


def rewards(trainer: Path, task: str, seed: int) -> list[float]:
    name = f"{task}-{trainer.name}-{seed}"
    record, settings, player = (RESULTS / f"{name}.{suffix}" for suffix in ("json", "yaml", "x86_64"))
    if not record.exists():
        write_text(settings, config(task))
        write_text(player, f'#!/bin/sh\nexec "$MLRL_PYTHON" -m mlrl player env={task} env.agents=32 "$@"\n')
        player.chmod(0o755)
        flags = [
            f"--env={player}",
            f"--results-dir={RESULTS}",
            f"--run-id={name}",
            f"--seed={seed}",
            "--force",
        ]
        ours = trainer.name == "mlrl-learn"
        if ours:
            flags += ["--set", "tracking.name=none", "--set", "eval.interval=0"]
        variables = os.environ | {"MLRL_PYTHON": sys.executable}
        done = subprocess.run(
            [*ISOLATED, trainer, settings, *flags], env=variables, capture_output=True, text=True
        )
        if done.returncode:
            sys.exit(f"{trainer.name} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
        if ours:
            logged = (line.metrics for line in RunFolder(RESULTS / name).metrics())
            found = [metrics[REWARD] for metrics in logged if REWARD in metrics]
        else:
            found = list(map(float, re.findall(r"Mean Reward: (\S+)\. ", done.stdout + done.stderr)))
        write_json(record, found[:4])
    return json.loads(record.read_text())


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("peer", type=Path)
    parser.add_argument("tasks", nargs="*", metavar="TASK", help=f"default: {', '.join(TASKS)}")
    parser.add_argument("--seeds", type=int, default=2)
    options = parser.parse_args()
    if not set(options.tasks) <= set(TASKS):
        parser.error(f"choose tasks from: {', '.join(TASKS)}")
    for task in options.tasks or TASKS:
        for trainer in options.peer / "bin" / "mlagents-learn", Path(sys.executable).with_name("mlrl-learn"):
            for seed in range(options.seeds):
                quarters = "".join(f"{reward:7.2f}" for reward in rewards(trainer, task, seed))
                print(f"{task:10} {trainer.name:15} seed {seed}{quarters}", flush=True)


if __name__ == "__main__":
    main()
