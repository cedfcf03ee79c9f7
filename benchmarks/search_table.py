"""Trains the table of learning curves that search_replay.py searches over. About 30 CPU-minutes.

    python benchmarks/search_table.py

Each run adds a line to outputs/search_curves.jsonl, so an interrupted table can be resumed.
"""

import itertools
import json
import logging
import tempfile
import time
from pathlib import Path

import numpy as np
from hobby_games import HobbySettings
from scipy.stats import qmc

import mlrl
from mlrl.config.compose import Request, compose
from mlrl.core.events import Evaluated, Event, Stop

TABLE = Path("outputs/search_curves.jsonl")
SEEDS = (101, 102, 103, 104)
EVALUATIONS = 4
TASKS = {
    "basic": (2400, "env=basic eval.max_steps=40"),
    "3dball": (4400, "env=3dball env.agents=12 eval.max_steps=80"),
    "cartpole": (2000, "env=gym env.id=CartPole-v1 eval.episodes=8 eval.max_steps=150"),
    "roller": (5000, "env=hobby env.game=roller eval.episodes=48"),
    "catcher": (5000, "env=hobby env.game=catcher eval.episodes=48"),
    "flappy": (8000, "env=hobby env.game=flappy eval.max_steps=120"),
    "turret": (8000, "env=hobby env.game=turret eval.max_steps=100"),
    "lander": (12_000, "env=hobby env.game=lander eval.max_steps=150"),
    "racer": (7000, "env=hobby env.game=racer eval.max_steps=100"),
}
"""Each task's steps and overrides. Runs end while they are still learning, since speed tells them apart."""
RECIPE = {
    "trainer.target_kl": 0.02,
    "trainer.beta": 0.003,
    "trainer.num_epoch": 6,
    "trainer.lambd": "auto",
    "reward_signal.extrinsic.gamma": "auto",
}
SPACE = {
    "trainer.learning_rate": "tag(log, interval(1e-4, 1e-2))",
    "trainer.target_kl": "tag(log, interval(0.004, 0.1))",
    "trainer.beta": "tag(log, interval(3e-4, 0.1))",
    "trainer.num_epoch": "choice(3, 6, 10)",
    "trainer.lambd": "choice(auto, 0.7, 0.95)",
    "reward_signal.extrinsic.gamma": "choice(auto, 0.9, 0.97, 0.995)",
}
"""What the table covers. The rate is searched in place of `target_kl` only near settings that fix one."""


def sobol_settings(count: int) -> list[dict]:
    """The general recipe, and then points that cover the space around it evenly."""

    def log_scale(share: float, low: float, high: float) -> float:
        return float(f"{low * (high / low) ** share:.2g}")

    def pick(share: float, *choices: object) -> object:
        return choices[int(share * len(choices))]

    points = [
        (
            log_scale(kl, 0.004, 0.1),
            log_scale(beta, 3e-4, 0.1),
            pick(epochs, 3, 6, 10),
            pick(lambd, "auto", 0.7, 0.95),
            pick(gamma, "auto", 0.9, 0.97, 0.995),
        )
        for kl, beta, epochs, lambd, gamma in qmc.Sobol(len(RECIPE), seed=0).random_base2(count.bit_length())[
            1:count
        ]
    ]
    return [RECIPE, *(dict(zip(RECIPE, point, strict=True)) for point in points)]


SETTINGS = sobol_settings(24)


def learning_curve(task: str, setting: int, seed: int) -> list[float]:
    from mlrl.training.run import train  # Imports torch, which a replay does without.

    steps, overrides = TASKS[task]
    words = f"{overrides} tuned=general tracking=none seed={seed} trainer.max_steps={steps}".split()
    words += [f"{key}={value}" for key, value in SETTINGS[setting].items()]
    curve = []

    def record(event: Event) -> Stop | None:
        if isinstance(event, Evaluated):
            curve.append(event.score.mean)
        return Stop("measured", evaluate=False) if len(curve) >= EVALUATIONS else None

    with tempfile.TemporaryDirectory() as root:
        request = Request([*words, f"eval.interval={steps // EVALUATIONS}", f"run.root='{root}'"])
        train(compose(request), [record])
    if len(curve) < EVALUATIONS:
        raise SystemExit(130)  # Ctrl-C ends a run early without an exception.
    return curve[:EVALUATIONS]


def read_rows() -> dict[tuple, dict]:
    """By task, setting and seed."""
    lines = TABLE.read_text().split("\n")[:-1] if TABLE.exists() else []
    return {tuple(row["key"]): row for row in map(json.loads, lines)}


def read_table() -> dict[str, np.ndarray]:
    """Each task's scores as [setting, seed, evaluation], for the seeds that are complete."""
    rows, settings = read_rows(), range(len(SETTINGS))
    table = {}
    for task in TASKS:
        seeds = [seed for seed in SEEDS if all((task, each, seed) in rows for each in settings)]
        table[task] = np.array([[rows[task, each, seed]["curve"] for seed in seeds] for each in settings])
    return table


def main() -> None:
    logging.disable(logging.WARNING)
    mlrl.register("hobby", HobbySettings)
    TABLE.parent.mkdir(exist_ok=True)
    rows = read_rows()
    TABLE.write_text("".join(json.dumps(row) + "\n" for row in rows.values()))  # Drops a partial last line.
    for seed, setting, task in itertools.product(SEEDS, range(len(SETTINGS)), TASKS):
        if (key := (task, setting, seed)) not in rows:
            start = time.process_time()
            # No two settings share a seed, as in a sweep.
            curve = learning_curve(task, setting, seed + len(SEEDS) * setting)
            row = {"key": key, "curve": curve, "seconds": round(time.process_time() - start, 2)}
            with TABLE.open("a") as file:
                print(json.dumps(row), file=file)
            print(*key, np.round(curve, 4), f"{row['seconds']} s", flush=True)


if __name__ == "__main__":
    main()
