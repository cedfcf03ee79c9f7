"""Measures the verdict's error rates and power, and the intervals' coverage, on synthetic scores.

    python benchmarks/statistics_check.py [--repeats 2000]

It trains nothing, and prints the error rates that docs/results.md quotes.
"""

import argparse
from collections import Counter
from collections.abc import Callable, Iterable

import numpy as np

from mlrl.report.statistics import iqm, iqm_interval
from mlrl.report.sweep.verdict import FINALISTS, SEEDS, decide_verdict

Noise = Callable[[np.random.Generator, tuple[int, ...]], np.ndarray]
TRIALS = 40


def normal(mean: float = 0) -> Noise:
    return lambda random, shape: random.normal(mean, 1, shape)


def two_peaked(rate: float, spread: float = 3) -> Noise:
    """A run reaches 100 with a chance of `rate`, and otherwise stays at 0."""
    return lambda random, shape: 100 * (random.random(shape) < rate) + random.normal(0, spread, shape)


def skewed(random: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    return random.lognormal(size=shape)


def failing(random: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    return np.where(random.random(shape) < 0.1, np.nan, random.normal(size=shape))


SHAPES = {"normal": normal(), "skewed (log-normal)": skewed} | {
    f"two peaks, {rate:.0%} high": two_peaked(rate) for rate in (0.1, 0.3, 0.5, 0.7, 0.9)
}
NULLS = {
    **SHAPES,
    **{f"exactly 0 or 100, {rate:.0%} high": two_peaked(rate, 0) for rate in (0.2, 0.5, 0.8)},
    "normal, 10% of runs fail": failing,
}
EFFECTS = {f"normal, gain of {gain} SD": (normal(), normal(gain)) for gain in (1, 1.5, 2, 3)} | {
    f"two peaks, {low:.0%} to {high:.0%} high": (two_peaked(low), two_peaked(high))
    for low, high in ((0, 1), (0, 0.9), (0.1, 0.9), (0.5, 1))
}
SIZES = [(5, 2), (5, 3), (6, 1), (6, 2), (6, 3), (8, 2)]


def sweep_verdicts(
    baseline: Noise,
    improved: Noise,
    repeats: int,
    seeds: int = SEEDS,
    finalists: int = FINALISTS,
    margin: float | None = None,
    good_trials: int = TRIALS // 4,
) -> Counter[str]:
    """The share of each verdict over whole sweeps: one seed a trial, pick the best, confirm on new seeds.

    `good_trials` of the trials score like `improved`, and the rest like `baseline`.
    """
    random = np.random.default_rng(0)
    good = np.arange(TRIALS)[:, None] < good_trials
    shares = Counter[str]()
    for _ in range(repeats):
        shape = (TRIALS, 1 + seeds)
        scores = random.permutation(np.where(good, improved(random, shape), baseline(random, shape)))
        picked = {
            f"trial-{trial}": list(scores[trial, 1:]) for trial in np.argsort(-scores[:, 0])[:finalists]
        }
        shares[decide_verdict(list(baseline(random, (seeds,))), picked, margin).verdict] += 1
    return Counter({verdict: count / repeats for verdict, count in shares.items()})


def coverage(noise: Noise, seeds: int, repeats: int, interval: Callable = iqm_interval) -> float:
    """How often the interval holds the interquartile mean of the whole distribution."""
    random = np.random.default_rng(0)
    truth = iqm(noise(random, (1_000_000,)))
    low, high = interval(noise(random, (seeds, repeats)))
    return float(np.mean((low <= truth) & (truth <= high)))


def percentile_bootstrap(scores: np.ndarray) -> np.ndarray:
    resamples = np.random.default_rng(1).integers(len(scores), size=(len(scores), 500))
    return np.quantile(iqm(scores[resamples]), [0.025, 0.975], axis=0)


def print_table(title: str, columns: Iterable[str], rows: dict[str, list[float]]) -> None:
    header = [title, *columns]
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for name, shares in rows.items():
        print(f"| {name} | {' | '.join(f'{share:.1%}' for share in shares)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--repeats", type=int, default=2000, help="sweeps or samples for each figure")
    repeats = parser.parse_args().repeats

    def shares(verdict: str, baseline: Noise, improved: Noise, **options: float) -> list[float]:
        return [sweep_verdicts(baseline, improved, repeats, *size, **options)[verdict] for size in SIZES]

    sizes = [f"{seeds} x {finalists}" for seeds, finalists in SIZES]
    print("Columns of the first three tables are seeds x finalists.")
    print_table("False `better`", sizes, {name: shares("better", n, n) for name, n in NULLS.items()})
    print_table("Power", sizes, {name: shares("better", *pair) for name, pair in EFFECTS.items()})
    margins = {
        "right: no gain, margin of 1 SD": (normal(), normal(), 1),
        "right: no gain, margin of 2 SD": (normal(), normal(), 2),
        "wrong: gain and margin of 1 SD": (normal(), normal(1), 1),
        "wrong: two peaks, 80% to 100% high, margin of 5": (two_peaked(0.8), two_peaked(1), 5),
    }
    rows = {
        name: shares("no_better", baseline, improved, margin=margin, good_trials=TRIALS)
        for name, (baseline, improved, margin) in margins.items()
    }
    print_table("`no_better`", sizes, rows)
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
