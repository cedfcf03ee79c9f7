"""Trains each built-in task with and without the feature that it needs, and counts the pairs of seeds won.

    python benchmarks/ablations.py [TASK ...] [--out outputs/ablations]

Runs that have finished are kept, so it goes on where it stopped. It exits 1 if a row misses its mark.
To add rows, add a file to ablation_rows/ whose `rows(folder)` returns the fields of each `Row` as a dict.
It is named after its task, and may keep files, such as recordings, in `folder`.
"""

import argparse
import hashlib
import json
import logging
import runpy
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from resumable import trained, untracked

from mlrl.core.settings import as_data

ROWS = Path(__file__).with_name("ablation_rows")
WINS_NEEDED = 23
SCORING = ("eval.interval=0", "eval.episodes=200", "run.threads=1")
"""The last policy is scored, on episodes that it has not seen."""


@dataclass(frozen=True)
class Row:
    feature: str
    baseline: str
    """What the two arms are called in the table."""
    steps: int
    both: Sequence[str]
    """Overrides for both arms."""
    with_feature: Sequence[str] = ()
    without: Sequence[str] = ()
    seeds: Sequence[int] = range(1, 6)
    """For reporting only: no setting was chosen on these."""


def score(overrides: Sequence[str], folder: Path) -> float:
    """A run is named after its settings, so that rows share a baseline and changed settings run again."""
    settings = untracked(*SCORING, *overrides)
    digest = hashlib.sha256(json.dumps(as_data(settings), sort_keys=True).encode()).hexdigest()
    folder /= f"seed{settings.seed}-{digest[:10]}"
    (behavior,) = trained(settings, folder).summary().behaviors.values()
    return behavior.score


def arms(row: Row, folder: Path) -> list[list[float]]:
    """The scores with the feature, and without."""
    both = [*row.both, f"trainer.max_steps={row.steps}"]
    return [
        [score([*both, *arm, f"seed={seed}"], folder) for seed in row.seeds]
        for arm in (row.with_feature, row.without)
    ]


def load(task: str, folder: Path) -> list[Row]:
    return [Row(**fields) for fields in runpy.run_path(str(ROWS / f"{task}.py"))["rows"](folder)]


def spread(scores: Sequence[float]) -> str:
    return f"{median(scores):.2f} ({min(scores):.2f} to {max(scores):.2f})"


def main() -> int:
    known = sorted(path.stem for path in ROWS.glob("*.py"))
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("tasks", nargs="*", metavar="TASK", help=f"default: {', '.join(known)}")
    parser.add_argument("--out", type=Path, default=Path("outputs/ablations"))
    options = parser.parse_args()
    if unknown := set(options.tasks) - set(known):
        parser.error(f"there are no rows for {', '.join(sorted(unknown))}. Choose from: {', '.join(known)}.")
    logging.getLogger("mlrl").setLevel(logging.WARNING)

    print("| Task | Steps | With | Median score (range) | Without | Median score (range) | Pairs won |")
    print("|---|---|---|---|---|---|---|", flush=True)
    missed = False
    for task in options.tasks or known:
        folder = options.out / task
        folder.mkdir(parents=True, exist_ok=True)
        for row in load(task, folder):
            helped, plain = arms(row, folder)
            wins = sum(first > second for first in helped for second in plain)
            missed |= wins < WINS_NEEDED
            cells = [task, f"{row.steps:,}", row.feature, spread(helped), row.baseline, spread(plain)]
            print(f"| {' | '.join(cells)} | {wins} of {len(row.seeds) ** 2} |", flush=True)
    return int(missed)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
