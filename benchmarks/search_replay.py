"""Compares the default search with random search at equal training steps, on search_table.py's curves.

    python benchmarks/search_replay.py [--repeats 60]

Each repeat lets the search see two of the table's three seeds, and scores its best trial on the third.
A result of 0 is the mean of the table's settings, and 100 is the best of them.
"""

import argparse
import itertools
import math
from statistics import fmean, stdev

import numpy as np
from search_table import CHOICES, RATES, SEEDS, TASKS, read_table

from mlrl.search.space import Space
from mlrl.search.sweep.objectives import EVALS_PER_TRIAL
from mlrl.search.sweep.settings import SweepSettings
from mlrl.search.sweep.study import SweepStudy

BUDGETS = (4, 6, 8, 12, 18, 24)
"""In full runs."""
SEARCHES = {
    "random": SweepSettings(sampler="random", pruner="none"),
    "default": SweepSettings(),
    "TPE alone": SweepSettings(pruner="none"),
}
SPACE = Space(
    {"rate": f"tag(log, interval({RATES[0] / 1.8}, {RATES[-1] * 1.8}))"}
    | {key: list(values) for key, values in CHOICES.items()}
)
BASELINE = {"rate": 3e-4, "buffer": 4, "epochs": 3, "gamma": 0.99}
"""The table's closest settings to PPO's defaults."""


def replay(table: dict[tuple, dict], task: str, sweep: SweepSettings, repeat: int) -> list[float]:
    """At each budget, the objective of the best trial so far on the seed that the search did not see."""
    random = np.random.default_rng(repeat)
    unseen, *seen = np.roll(SEEDS, repeat).tolist()
    study = SweepStudy(sweep, SPACE, BASELINE, repeat)

    def run(parameters: dict, seed: int) -> dict:
        rate = min(RATES, key=lambda rate: abs(math.log(rate / parameters["rate"])))
        return table[(task, rate, *(parameters[key] for key in CHOICES), seed)]

    spent, results = 0.0, []
    while len(results) < len(BUDGETS):
        number = study.ask()
        row = run(study.parameters(number), random.choice(seen))
        curve = enumerate(row["curve"][: EVALS_PER_TRIAL - 1], 1)
        length = next(
            (index for index, score in curve if study.should_prune(number, index, score)), EVALS_PER_TRIAL
        )
        spent += length / EVALS_PER_TRIAL
        # A trial that passes a budget does not count toward it.
        while len(results) < len(BUDGETS) and spent > BUDGETS[len(results)]:
            best = study.ranked_complete()[0].parameters
            results.append(run(best, unseen)["objective"])
        study.tell(number, *(("complete", [row["objective"]]) if length == EVALS_PER_TRIAL else ("pruned",)))
    return results


def scaled(table: dict[tuple, dict], task: str, sweep: SweepSettings, repeats: int) -> np.ndarray:
    """[repeat, budget]"""
    means = [
        fmean(table[(task, *settings, seed)]["objective"] for seed in SEEDS)
        for settings in itertools.product(RATES, *CHOICES.values())
    ]
    results = np.array([replay(table, task, sweep, repeat) for repeat in range(repeats)])
    return 100 * (results - fmean(means)) / (max(means) - fmean(means))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--repeats", type=int, default=60, help="searches for each figure")
    repeats, table = parser.parse_args().repeats, read_table()
    print(f"| Task | Search | {' | '.join(map(str, BUDGETS))} |\n|{'---|' * (2 + len(BUDGETS))}")
    errors = []
    for task, (name, sweep) in itertools.product(TASKS, SEARCHES.items()):
        results = scaled(table, task, sweep, repeats)
        errors += [stdev(column) / math.sqrt(repeats) for column in results.T]
        print(f"| {task} | {name} | {' | '.join(f'{mean:.0f}' for mean in results.mean(0))} |", flush=True)
    print(f"\nStandard errors: {min(errors):.1f} to {max(errors):.1f}")


if __name__ == "__main__":
    main()
