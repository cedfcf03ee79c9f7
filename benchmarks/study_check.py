"""Measures how often intervals across games hold the truth, and how often a lead is falsely proven.

    python benchmarks/study_check.py [--repeats 1000]
    python benchmarks/study_check.py --rliable PYTHON

The second form checks the numbers against rliable, with the Python of an environment that has it.
"""

import argparse
import json
import subprocess
from collections.abc import Callable

import numpy as np
from statistics_check import Noise, normal, print_table, skewed, two_peaked

from mlrl.report.comparison import aggregation
from mlrl.report.comparison.answers import LEAD_ERROR, lead_is_proven
from mlrl.report.statistics import iqm

Shape = Callable[[int], Noise]
"""The distribution of normalized scores in each game, by the game's number."""


def scaled(noise: Noise, scale: float, shift: float = 0) -> Noise:
    return lambda random, shape: noise(random, shape) * scale + shift


def all_or_nothing(rate: float) -> Noise:
    return scaled(two_peaked(rate), 0.01)


MIXED = [scaled(normal(), 0.1, 0.6), all_or_nothing(0.5), scaled(skewed, 0.1), all_or_nothing(0.8)]
SHAPES: dict[str, Shape] = {
    "normal": lambda game: normal(game / 2),
    "normal, games far apart": lambda game: normal(10 * game),
    "one noisy game": lambda game: scaled(normal(), 0.02 if game else 1, game / 100),
    "log-normal": lambda game: skewed,
    "two peaks, 50% high": lambda game: all_or_nothing(0.5),
    "two peaks, 70% high": lambda game: all_or_nothing(0.7),
    "a different shape in each game": lambda game: MIXED[game % len(MIXED)],
}
SIZES = [(2, 3), (4, 3), (10, 3), (2, 5), (4, 5), (4, 10)]
_RESAMPLES = 500
_RLIABLE = """
import json, sys
import numpy as np
from rliable import library, metrics

first, second, thresholds = map(np.array, json.load(sys.stdin))
center, bounds = library.get_interval_estimates(
    {"": first.T}, lambda scores: np.array([metrics.aggregate_iqm(scores)]), reps=10_000
)
profile = library.score_distributions(first.T, thresholds)
improvement = metrics.probability_of_improvement(first.T, second.T)
json.dump([center[""][0], bounds[""].ravel().tolist(), improvement, profile.tolist()], sys.stdout)
"""


def coverage(shape: Shape, games: int, seeds: int, repeats: int) -> list[float]:
    """How often the plain bootstrap and the widened one hold the IQM of the whole distribution."""
    random = np.random.default_rng(0)
    truth = iqm(np.concatenate([shape(game)(random, (50_000,)) for game in range(games)]))
    scores = [shape(game)(random, (repeats, seeds)) for game in range(games)]
    intervals = (
        aggregation.bootstrap_interval(scores, _RESAMPLES),
        aggregation.pooled_interval(scores, _RESAMPLES),
    )
    return [float(np.mean((low <= truth) & (truth <= high))) for low, high in intervals]


def false_leads(noise: Noise, groups: int, games: int, seeds: int, repeats: int) -> float:
    """How often the leader among equally good groups is proven better than all the others."""

    def beats(top: np.ndarray, other: np.ndarray) -> bool:
        if games == 1:
            return lead_is_proven(list(top[0]), list(other[0]))
        return aggregation.improvement_p_value(list(top), list(other)) <= LEAD_ERROR

    proven = 0
    for scores in noise(np.random.default_rng(0), (repeats, groups, games, seeds)):
        top, *others = sorted(scores, key=lambda group: -iqm(group.ravel()))
        proven += all(beats(top, other) for other in others)
    return proven / repeats


def check_against_rliable(python: str) -> None:
    random, thresholds = np.random.default_rng(0), np.linspace(0, 1, 21)
    for games, seeds in ((2, 3), (5, 5), (26, 10)):
        first, second = random.random((2, games, seeds)).round(2)  # Rounding makes ties.
        given = json.dumps([first.tolist(), second.tolist(), thresholds.tolist()])
        answer = subprocess.run(
            [python, "-c", _RLIABLE], input=given, stdout=subprocess.PIPE, text=True, check=True
        )
        ours = {
            "IQM": aggregation.pooled_iqm(list(first)),
            "bootstrap bounds": aggregation.bootstrap_interval(list(first)),
            "improvement": aggregation.mean_improvement(list(first), list(second)),
            "profile": aggregation.performance_profile(list(first), thresholds),
        }
        gaps = [
            f"{name} {np.abs(np.subtract(value, theirs)).max():.1e}"
            for (name, value), theirs in zip(ours.items(), json.loads(answer.stdout), strict=True)
        ]
        print(f"{games} games x {seeds} seeds, largest differences: {', '.join(gaps)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--repeats", type=int, default=1000, help="simulated studies for each figure")
    parser.add_argument("--rliable", metavar="PYTHON")
    options = parser.parse_args()
    if options.rliable:
        check_against_rliable(options.rliable)
        return

    found = {
        name: [coverage(shape, *size, options.repeats) for size in SIZES] for name, shape in SHAPES.items()
    }
    columns = [f"{games} x {seeds}" for games, seeds in SIZES]
    print("Columns are games x seeds, and in the last table groups x games x seeds.")
    for index, title in enumerate(("Coverage of the plain bootstrap", "Coverage after widening")):
        print_table(title, columns, {name: [pair[index] for pair in row] for name, row in found.items()})
    sizes = [(2, 1, 5), (5, 1, 5), (2, 2, 3), (4, 3, 3)]
    noises = {"normal": normal(), "two peaks, 50% high": two_peaked(0.5)}
    print_table(
        "Falsely proven",
        [" x ".join(map(str, size)) for size in sizes],
        {
            name: [false_leads(noise, *size, options.repeats) for size in sizes]
            for name, noise in noises.items()
        },
    )


if __name__ == "__main__":
    main()
