"""Trains the sequence presets on a short budget, and compares each with its baseline on held-out data.

    python benchmarks/sequences.py [--out outputs/sequences]

Runs that have finished are kept, so it goes on where it stopped. It exits 1 if a run loses to its baseline.
"""

import argparse
import sys
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
from resumable import trained, untracked

SEEDS = (1, 2, 3)
STEPS = {"sequence": 300_000, "sequence_simple": 100_000}


def prose() -> str:
    """Python's own help topics. Some share paragraphs, and a repeat must not reach the held-out part."""
    return "\n\n".join(dict.fromkeys(part for text in topics.values() for part in text.split("\n\n")))


def seasons() -> str:
    """Two cycles, a trend, and noise that nothing can predict."""
    time = np.arange(5000)
    cycles = 3 * np.sin(2 * np.pi * time / 24) + np.sin(2 * np.pi * time / 7)
    return "\n".join(map(str, cycles + 0.01 * time + np.random.default_rng(0).normal(0, 0.3, len(time))))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--out", type=Path, default=Path("outputs/sequences"))
    root = parser.parse_args().out
    root.mkdir(parents=True, exist_ok=True)
    lost = False
    for trainer, env, data in (("sequence", "text", prose()), ("sequence_simple", "series", seasons())):
        path = root / f"{env}.txt"
        path.write_text(data, encoding="utf-8")
        for seed in SEEDS:
            words = [f"trainer={trainer}", f"env={env}", f"env.path={path}", f"seed={seed}"]
            settings = untracked(*words, f"trainer.max_steps={STEPS[trainer]}")
            figures = trained(settings, root / f"{trainer}-{seed}").summary().behaviors[env].held_out
            lost |= figures.loss >= figures.baseline_loss
            print(
                f"{trainer}, seed {seed}: loss {figures.loss:.3f}, "
                f"baseline {figures.baseline_loss:.3f}, accuracy {figures.accuracy:.1%}",
                flush=True,
            )
    return int(lost)


if __name__ == "__main__":
    sys.exit(main())
