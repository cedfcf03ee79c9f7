"""Trains PPO on its reference tasks, and on 3DBall with the values of Unity's own config.

    python benchmarks/ppo.py [--out outputs/ppo]

Runs that have finished are kept, so it goes on where it stopped. It exits 1 if a median misses its mark.
"""

import argparse
import math
import sys
from pathlib import Path
from statistics import median

from resumable import trained, untracked

from mlrl.core.events import REWARD, Event, Stop, Summary
from mlrl.runs.folder import RunFolder

TASKS = {
    "basic": (["env=basic"], 0.9),
    "CartPole-v1": (["env=gym", "env.id=CartPole-v1"], 475),
    "Acrobot-v1": (["env=gym", "env.id=Acrobot-v1"], -90),
    "Pendulum-v1": (["env=gym", "env.id=Pendulum-v1"], -200),
}
UNITY_CONFIG = [
    "tuned=none",
    "trainer.batch_size=64",
    "trainer.buffer_size=12000",
    "trainer.beta=0.001",
    "trainer.lambd=0.99",
    "trainer.time_horizon=1000",
    "trainer.summary_freq=12000",
    "network.normalize=true",
    "eval.interval=0",
]
"""Where it differs from our defaults. Its 500,000 steps set the schedules, though a run stops sooner."""
TARGET_REWARD, MOST_STEPS, GIVE_UP = 90, 130_000, 240_000


def stop_at_target(event: Event) -> Stop | None:
    done = isinstance(event, Summary) and (
        event.metrics.get(REWARD, 0) >= TARGET_REWARD or event.step >= GIVE_UP
    )
    return Stop("target", evaluate=False) if done else None


def steps_to_target(folder: RunFolder) -> float:
    reached = (line.step for line in folder.metrics() if line.metrics.get(REWARD, 0) >= TARGET_REWARD)
    return next(reached, math.inf)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--out", type=Path, default=Path("outputs/ppo"))
    root = parser.parse_args().out
    missed = False
    for task, (overrides, mark) in TASKS.items():
        runs = [trained(untracked(*overrides, f"seed={seed}"), root / f"{task}-{seed}") for seed in range(3)]
        ends = [end for run in runs for end in run.summary().behaviors.values()]
        scores = [round(end.score, 2) for end in ends]
        missed |= median(scores) < mark
        print(
            f"{task}, {ends[0].steps:,} steps: median {median(scores)} of {scores}; mark {mark}",
            flush=True,
        )
    runs = [
        trained(untracked(*UNITY_CONFIG, f"seed={seed}"), root / f"unity-{seed}", [stop_at_target])
        for seed in range(5)
    ]
    steps = [steps_to_target(run) for run in runs]
    print(f"Unity's config, steps to {TARGET_REWARD}: median {median(steps)} of {steps}; mark {MOST_STEPS}")
    return int(missed or median(steps) > MOST_STEPS)


if __name__ == "__main__":
    sys.exit(main())
