"""Measures how often a run is told that it did not learn, when it did and when it cannot have.

    python benchmarks/doctor_runs.py --seeds 1

Each game is trained twice: with the default settings, and with a learning rate too small to change anything.
Finished runs are kept under --root, and are not trained again.
"""

import argparse
from collections import Counter
from pathlib import Path

from doctor import game_overrides
from hobby_games import GAMES, HobbySettings
from resumable import trained, untracked

import mlrl
from mlrl.diagnosis.run_findings import NO_BETTER, describe_result, diagnose_run
from mlrl.diagnosis.run_history import RunHistory

OTHER_GAMES = ["3dball", "basic", "hallway", "CartPole-v1", "Acrobot-v1", "Pendulum-v1", "LunarLander-v3"]
CONDITIONS = {
    "healthy": ["trainer.max_steps=60000", "trainer.summary_freq=3000"],
    "frozen": [
        "tuned=none",
        "trainer.max_steps=30000",
        "trainer.summary_freq=3000",
        "trainer.buffer_size=2048",
        "trainer.num_epoch=1",
        "trainer.learning_rate=1e-12",
        "eval.interval=0",
    ],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seeds", type=int, nargs="+", default=[101])
    parser.add_argument("--root", type=Path, default=Path("outputs/doctor-runs"))
    options = parser.parse_args()
    mlrl.register("hobby", HobbySettings)

    runs, warned, told = Counter[str](), Counter[str](), Counter[str]()
    for seed in options.seeds:
        for game in (*GAMES, *OTHER_GAMES):
            for condition, overrides in CONDITIONS.items():
                settings = untracked(*game_overrides(game), *overrides, f"seed={seed}")
                run = RunHistory.read(trained(settings, options.root / f"{condition}-{game}-{seed}"))
                assert run.summary
                findings = [each for each in diagnose_run(run) if each not in run.summary.findings]
                runs[condition] += 1
                warned[condition] += any(each.severity != "note" for each in findings)
                told[condition] += any(each.id == NO_BETTER for each in findings)
                listed = (f"{each.severity}:{each.id}" for each in findings)
                print(condition, *map(describe_result, run.behaviors.values()), *listed, flush=True)
    for condition, count in runs.items():
        print(f"{condition}: {count} runs, {warned[condition]} with a warning, {told[condition]} {NO_BETTER}")


if __name__ == "__main__":
    main()
