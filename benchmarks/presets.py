"""Trains the REINFORCE and DQN presets with the settings that apply by themselves, and scores their models.

    python benchmarks/presets.py [--out outputs/presets] [--seeds 1 2 3] [--only TRAINER/GAME ...]

Runs that have finished are kept, so it goes on where it stopped. It exits 1 if a median misses its mark.
"""

import argparse
import io
import json
import sys
import time
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path
from statistics import median

from resumable import trained, untracked

from mlrl.cli.commands import eval as eval_command

PRESETS = ("reinforce_simple", "reinforce", "reinforce_parallel", "dqn_simple", "dqn", "c51")
MARKS = {f"{trainer}/CartPole-v1": 475 for trainer in PRESETS} | {
    "dqn/Acrobot-v1": -90,
    "dqn/MountainCar-v0": -115,
}
EPISODES = 100


def measured(root: Path, task: str, seed: int, overrides: Sequence[str]) -> dict[str, float]:
    """The score of the shipped ONNX file, on episodes that the run never saw."""
    trainer, game = task.split("/")
    folder = root / f"{trainer}-{game}-{seed}"
    record = folder / "benchmark.json"
    if not record.exists():
        settings = untracked(f"trainer={trainer}", "env=gym", f"env.id={game}", f"seed={seed}", *overrides)
        (folder / "summary.json").unlink(missing_ok=True)  # A run without its record was not timed.
        start = time.process_time()
        summary = trained(settings, folder).summary()
        seconds = time.process_time() - start
        with redirect_stdout(io.StringIO()) as printed:
            eval_command.main([str(folder / f"{game}.onnx"), "--episodes", str(EPISODES), "--json"])
        score = json.loads(printed.getvalue())["behaviors"][game]["mean"]
        steps = summary.behaviors[game].steps
        record.write_text(json.dumps({"score": score, "steps": steps, "seconds": seconds}))
    return json.loads(record.read_text())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="to try, with another --out")
    parser.add_argument("--out", type=Path, default=Path("outputs/presets"))
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--only", nargs="+", choices=MARKS, default=MARKS, metavar="TRAINER/GAME")
    options = parser.parse_args()
    missed = False
    for task in options.only:
        runs = [measured(options.out, task, seed, options.overrides) for seed in options.seeds]
        scores = [round(run["score"], 1) for run in runs]
        missed |= median(scores) < MARKS[task]
        print(
            f"{task}, {runs[0]['steps']:,} steps: median {median(scores)} of {scores}; mark {MARKS[task]}; "
            f"at most {max(run['seconds'] for run in runs):.0f} CPU seconds a run",
            flush=True,
        )
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
