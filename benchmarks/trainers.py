"""Trains SAC on its reference tasks, and POCA against PPO on dungeon, each with its tuned settings.

    python benchmarks/trainers.py [sac] [poca] [--out outputs/trainers]

Runs that have finished are kept, so it goes on where it stopped. It exits 1 if a mark is missed.
"""

import argparse
import logging
import sys
from pathlib import Path

from ablations import WINS_NEEDED, score

SAC_TASKS = {
    "Pendulum-v1": (["env=gym", "env.id=Pendulum-v1", "trainer.max_steps=20000"], -180),
    "basic": (["env=basic"], 0.9),
}


def scores(folder: Path, seeds: int, *overrides: str) -> list[float]:
    return [round(score([*overrides, f"seed={seed}"], folder), 3) for seed in range(1, seeds + 1)]


def sac(folder: Path) -> bool:
    passed = True
    for task, (overrides, mark) in SAC_TASKS.items():
        found = scores(folder, 3, "trainer=sac", *overrides)
        print(f"SAC on {task}: {found}; mark {mark}", flush=True)
        passed &= min(found) >= mark
    return passed


def poca(folder: Path) -> bool:
    ours, theirs = (scores(folder, 5, f"trainer={name}", "env=dungeon") for name in ("poca", "ppo"))
    wins = sum(first > second for first in ours for second in theirs)
    print(f"dungeon: POCA {ours}, PPO {theirs}; POCA wins {wins} of 25 pairs; mark {WINS_NEEDED}", flush=True)
    return wins >= WINS_NEEDED


def main() -> int:
    parts = {"sac": sac, "poca": poca}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help="sac or poca (default: both)")
    parser.add_argument("--out", type=Path, default=Path("outputs/trainers"))
    options = parser.parse_args()
    if set(options.parts) - set(parts):
        parser.error("choose from: sac, poca")
    logging.getLogger("mlrl").setLevel(logging.WARNING)
    passed = [parts[name](options.out) for name in options.parts or parts]
    return int(not all(passed))


if __name__ == "__main__":
    sys.exit(main())
