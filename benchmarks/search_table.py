"""Trains the table of learning curves that search_replay.py searches over. About 25 CPU-minutes.

    python benchmarks/search_table.py

Each run adds a line to outputs/search_table.jsonl, so an interrupted table can be resumed.
"""

import itertools
import json
import tempfile
from pathlib import Path

TABLE = Path("outputs/search_table.jsonl")
SEEDS = range(3)
RATES = (1e-4, 3e-4, 1e-3, 3e-3, 1e-2, 3e-2)
CHOICES = {"buffer": (1, 4), "epochs": (3, 6), "gamma": (0.9, 0.99)}
"""A buffer holds twice `buffer` minibatches."""
TASKS = {
    "basic": (3072, 128, "env=basic"),
    "3dball": (32_768, 512, "env=3dball env.agents=128 network.normalize=true eval.max_steps=60"),
    "cartpole": (
        16_384,
        256,
        "env=gym env.id=CartPole-v1 env.num_envs=32 eval.episodes=8 eval.max_steps=100",
    ),
}
"""Each task's steps, minibatch and overrides."""


def train(task: str, rate: float, buffer: int, epochs: int, gamma: float, seed: int) -> dict:
    from mlrl import job
    from mlrl.config.compose import Request, compose
    from mlrl.runs.folder import RunFolder
    from mlrl.search.sweep.objectives import EVALS_PER_TRIAL, TrialMetrics, score_and_speed

    steps, batch, overrides = TASKS[task]
    words = (
        f"{overrides} tuned=none tracking=none seed={seed} run.id=run network.hidden_units=64 "
        f"eval.interval={steps // EVALS_PER_TRIAL} eval.deterministic=false trainer.max_steps={steps} "
        f"trainer.learning_rate={rate} trainer.batch_size={batch} trainer.buffer_size={2 * batch * buffer} "
        f"trainer.num_epoch={epochs} reward_signal.extrinsic.gamma={gamma}"
    )
    with tempfile.TemporaryDirectory() as root:
        if job.run(compose(Request([*words.split(), f"run.root={root}"]))).status == "interrupted":
            raise SystemExit(130)
        metrics = TrialMetrics.read(RunFolder(Path(root, "run")), None, steps, None)
    curve = [score for _, score in metrics.curve("step")][:EVALS_PER_TRIAL]
    return {"curve": curve, "score": metrics.score, "objective": score_and_speed(metrics)}


def read_table() -> dict[tuple, dict]:
    """By task, rate, buffer, epochs, gamma and seed."""
    lines = TABLE.read_text().split("\n")[:-1] if TABLE.exists() else []
    return {tuple(row["key"]): row for row in map(json.loads, lines)}


def main() -> None:
    TABLE.parent.mkdir(exist_ok=True)
    table = read_table()
    TABLE.write_text("".join(json.dumps(row) + "\n" for row in table.values()))  # Drops a partial last line.
    keys = list(itertools.product(TASKS, RATES, *CHOICES.values(), SEEDS))
    for done, key in enumerate(keys, 1):
        if key not in table:
            row = {"key": key, **train(*key)}
            with TABLE.open("a") as file:
                print(json.dumps(row), file=file)
            print(f"{done} of {len(keys)}: {key} scored {row['score']:.3g}", flush=True)


if __name__ == "__main__":
    main()
