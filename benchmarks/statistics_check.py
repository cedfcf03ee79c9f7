"""Measures the verdict's error rates and power, and the intervals' coverage.

    python benchmarks/statistics_check.py [--repeats 2000] [--arlbench ../shared/search-tables]

It trains nothing. Scores are synthetic, or the real seeds in ARLBench's tables of learning curves.
"""

import argparse
import math
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

from mlrl.report.statistics import _swaps, iqm, iqm_interval
from mlrl.report.sweep.rounds import ROUNDS, error_rates
from mlrl.report.sweep.verdict import decide_verdict, next_rounds

Noise = Callable[[np.random.Generator, tuple[int, ...]], np.ndarray]
"""Draws scores of a shape whose last axis is the sweeps."""


def normal(mean: float = 0) -> Noise:
    return lambda random, shape: random.normal(mean, 1, shape)


def two_peaked(rate: float, spread: float = 3) -> Noise:
    """A run reaches 100 with a chance of `rate`, and otherwise stays at 0."""
    return lambda random, shape: 100 * (random.random(shape) < rate) + random.normal(0, spread, shape)


def skewed(random: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    return random.lognormal(size=shape)


def real_seeds(tables: Path) -> Noise:
    """Each sweep gets one setting of one task, and draws the final scores of its seeds with replacement."""
    tasks = [task for path in sorted(tables.glob("*.npz")) for task in np.load(path).values()]
    finals = [row for task in tasks for row in task[:, :, -1] if np.isfinite(row).all() and np.ptp(row)]

    def draw(random: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
        settings = random.integers(len(finals), size=shape[-1])
        return np.stack([random.choice(finals[each], shape[:-1]) for each in settings], axis=-1).astype(float)

    return draw


SHAPES = {"normal": normal(), "skewed (log-normal)": skewed} | {
    f"two peaks, {rate:.0%} high": two_peaked(rate) for rate in (0.1, 0.3, 0.5, 0.7, 0.9)
}
NULLS = SHAPES | {f"exactly 0 or 100, {rate:.0%} high": two_peaked(rate, 0) for rate in (0.2, 0.5, 0.8)}
EFFECTS = {f"normal, gain of {gain} SD": (normal(), normal(gain)) for gain in (-3, 0, 1, 2, 3, 5)} | {
    f"two peaks, {low:.0%} to {high:.0%} high": (two_peaked(low), two_peaked(high))
    for low, high in ((0, 1), (0.1, 0.9), (0.5, 1), (0.8, 1))
}
PERSISTENCE = [(2, 5), (2, 10), (5, max(ROUNDS))]
"""Finalists, and seeds for each."""


def ever_better(noise: Noise, repeats: int, finalists: int, limit: int) -> float:
    """How often any round of any finalist shows a gain where there is none.

    No way of stopping, resuming or dropping finalists can get a false `better` more often. This is the
    verdict's permutation test, for all the sweeps at once.
    """
    baseline, *others = noise(np.random.default_rng(0), (1 + finalists, limit, repeats))
    better = np.zeros(repeats, bool)
    for place, scores in enumerate(others):
        for seeds, rate in error_rates(place).items():
            if seeds <= limit:
                pooled, swaps = np.concatenate([scores[:seeds], baseline[:seeds]]), _swaps(seeds, seeds)
                ties = 1e-12 * np.abs(pooled).max(axis=0)
                rank = math.floor(rate * (len(swaps) + 1))
                ahead = np.flatnonzero(scores[:seeds].sum(axis=0) > baseline[:seeds].sum(axis=0))
                against = np.zeros(len(ahead), int)
                for start in range(0, len(swaps), 1000):  # Most sweeps are ruled out by the first block.
                    against += (swaps[start : start + 1000] @ pooled[:, ahead] <= ties[ahead]).sum(axis=0)
                    ahead, against = ahead[against < rank], against[against < rank]
                better[ahead] = True
    return float(better.mean())


def confirm(
    random: np.random.Generator, baseline: Noise, finalist: Noise, limit: int = 10
) -> tuple[str, int]:
    """Confirm two equally good finalists as a sweep does. Returns the verdict and the number of runs."""
    own: list[float] = []
    finalists: dict[str, list[float]] = {}
    while wanted := next_rounds(result := decide_verdict(own, finalists), ["first", "second"], limit):
        scores = finalists.setdefault(wanted[0][0], [])
        scores += finalist(random, (1,)).tolist()
        own += baseline(random, (max(len(scores) - len(own), 0),)).tolist()
    return result.verdict, sum(map(len, result.scores.values()))


def coverage(noise: Noise, seeds: int, repeats: int, interval: Callable = iqm_interval) -> float:
    """How often the interval holds the interquartile mean of the whole distribution."""
    random = np.random.default_rng(0)
    truth = iqm(noise(random, (1_000_000,)))
    low, high = interval(noise(random, (seeds, repeats)))
    return float(np.mean((low <= truth) & (truth <= high)))


def percentile_bootstrap(scores: np.ndarray) -> np.ndarray:
    resamples = np.random.default_rng(1).integers(len(scores), size=(len(scores), 500))
    return np.quantile(iqm(scores[resamples]), [0.025, 0.975], axis=0)


def print_table(title: str, columns: Iterable[str], rows: dict[str, list[float | str]]) -> None:
    header = [title, *columns]
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for name, cells in rows.items():
        texts = [cell if isinstance(cell, str) else f"{cell:.1%}" for cell in cells]
        print(f"| {name} | {' | '.join(texts)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--repeats", type=int, default=2000, help="sweeps or samples for each figure")
    parser.add_argument(
        "--arlbench", type=Path, default=Path("../shared/search-tables"), help="its .npz files"
    )
    options = parser.parse_args()
    repeats, random = options.repeats, np.random.default_rng(0)

    nulls = NULLS | ({"ARLBench's seeds": real_seeds(options.arlbench)} if options.arlbench.is_dir() else {})
    print_table(
        "False `better`",
        [f"{finalists} finalists, {seeds} seeds" for finalists, seeds in PERSISTENCE],
        {
            name: [ever_better(noise, 2 * repeats, *size) for size in PERSISTENCE]
            for name, noise in nulls.items()
        },
    )
    rows = {}
    for name, pair in EFFECTS.items():
        verdicts, runs = map(
            np.array, zip(*(confirm(random, *pair) for _ in range(repeats // 4)), strict=True)
        )
        better = verdicts == "better"
        rows[name] = [(better & (runs <= 10)).mean(), better.mean(), (verdicts == "no_better").mean()]
        rows[name].append(f"{runs.mean():.1f}")
    print_table("Finalists", ["`better` in 10 runs", "`better`", "`no_better`", "Mean runs"], rows)
    counts = (3, 5, 10)
    print_table(
        "Coverage",
        [f"{method}{seeds} seeds" for method in ("", "bootstrap, ") for seeds in counts],
        {
            name: [
                coverage(noise, n, repeats, way)
                for way in (iqm_interval, percentile_bootstrap)
                for n in counts
            ]
            for name, noise in SHAPES.items()
        },
    )


if __name__ == "__main__":
    main()
