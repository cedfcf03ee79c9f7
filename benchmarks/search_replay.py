"""Builds the default sweep's portfolio, and compares its search with random search on tables of curves.

    python benchmarks/search_replay.py [--arlbench ../shared/search-tables] [--pruners halving none] [--write]

The tables are search_table.py's and ARLBench's. A task's portfolio is built from the other tasks of its
table. A search sees half of the seeds, and its best trial is scored on the others, where 0 is the median
setting and 100 the best. `--write` ships the portfolio of search_table.py's tasks, apart from the test set.
"""

import argparse
import csv
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import yaml
from scipy.stats import rankdata, sem
from search_table import SETTINGS, SPACE, read_table
from untuned.suites import TEST_SET

from mlrl.search.space import Space
from mlrl.search.sweep.objectives import EVALS_PER_TRIAL
from mlrl.search.sweep.proposals import Proposal, Proposer
from mlrl.search.sweep.settings import SweepSettings
from mlrl.search.sweep.starts import PORTFOLIO
from mlrl.search.sweep.study import SweepStudy

BUDGETS, RANDOM_BUDGETS = (4, 6, 8), (4, 6, 8, 24)
"""In full runs."""
PORTFOLIO_SIZE = 4
"""Without the general recipe, which precedes it."""


@dataclass
class Table:
    settings: np.ndarray
    """[setting, key], with each key's values replaced by their ranks from 0 to 1."""
    curves: dict[str, np.ndarray]
    """By task, [setting, seed, evaluation]."""
    recipe: list[int]
    """The row of the general recipe. ARLBench has none, so its portfolio is one longer."""

    def others(self, task: str) -> list[np.ndarray]:
        """The curves that a portfolio for `task` may be built from."""
        return [each for name, each in self.curves.items() if name != task and name not in TEST_SET]


def ranks(rows: Sequence[Sequence]) -> np.ndarray:
    def number(value: object) -> float:
        words = {"": -1, "False": 0, "True": 1, "auto": 0.96}  # An adapted gamma or lambda is near this.
        return words[value] if value in words else float(value)

    ranked = rankdata([[number(value) for value in row] for row in rows], "dense", axis=0) - 1
    return ranked / np.maximum(ranked.max(axis=0), 1)


def arlbench_tables(folder: Path) -> Iterator[Table]:
    for path in sorted(folder.glob("*.npz")):
        _, *rows = csv.reader(path.with_suffix(".csv").read_text().splitlines())
        curves = {f"{path.stem}/{task}": curves.astype(float) for task, curves in np.load(path).items()}
        finite = {task: np.nan_to_num(each, nan=np.nanmin(each)) for task, each in curves.items()}
        yield Table(ranks([row[1:] for row in rows]), finite, [])


def objective(curves: np.ndarray) -> np.ndarray:
    """`score_and_speed`, along the last axis."""
    return 0.75 * curves[..., -1] + 0.25 * curves.mean(axis=-1)


def scaled(curves: np.ndarray) -> np.ndarray:
    """Each setting's mean objective, from -1 to 1."""
    means = objective(curves).mean(axis=1)
    return np.clip((means - np.median(means)) / (means.max() - np.median(means) + 1e-12), -1, 1)


def portfolio(tasks: Sequence[np.ndarray], first: Sequence[int]) -> list[int]:
    """Greedily add the setting that most raises the best result on each task (Feurer et al. 2022).

    A setting's own mean counts too, since a single seed may not show which of the portfolio is best.
    """
    gains, chosen = np.stack([scaled(curves) for curves in tasks]), list(first)
    while len(chosen) <= PORTFOLIO_SIZE:
        best = gains[:, chosen].max(axis=1, keepdims=True, initial=0)
        worth = np.maximum(gains, best).mean(axis=0) + 0.3 * gains.mean(axis=0)
        worth[chosen] = -np.inf
        chosen.append(int(worth.argmax()))
    return chosen


def is_late_learner(curves: np.ndarray) -> bool:
    """Whether the best quarter of the settings has made under half of its progress after a quarter."""
    means = curves.mean(axis=1)
    best = means[np.argsort(-means[:, -1])[: len(means) // 4]].mean(axis=0) - means[:, 0].min()
    return bool(best[(len(best) - 1) // 4] < best[-1] / 2)


def default_search(table: Table, seen: np.ndarray, starts: list[int], pruner: str, seed: int) -> list[int]:
    """The best row at each budget. The user's settings are a random row, and a sample is the nearest one."""
    random, keys = np.random.default_rng(seed), [f"key{index}" for index in range(table.settings.shape[1])]
    levels = [np.unique(column).tolist() for column in table.settings.T]
    space = Space(
        {key: each if len(each) < 5 else "interval(0, 1)" for key, each in zip(keys, levels, strict=True)}
    )
    first = [int(random.integers(len(seen))), *starts]
    proposals = [Proposal(dict(zip(keys, table.settings[row].tolist(), strict=True))) for row in first]
    study = SweepStudy(SweepSettings(pruner=pruner), Proposer(space, proposals, seed, local=True), seed)
    rows, spent, best = [], 0.0, []
    while len(best) < len(BUDGETS):
        number = study.ask()
        parameters = study.parameters(number)
        distances = np.square(table.settings - [parameters[key] for key in keys]).sum(axis=1)
        distances[rows] = np.inf
        rows.append(int(distances.argmin()))
        curve = seen[rows[-1], random.integers(seen.shape[1])]
        steps = {count: count * EVALS_PER_TRIAL // len(curve) for count in range(1, len(curve))}
        pruned = (
            count
            for count, step in steps.items()
            if step and study.should_prune(number, step, curve[count - 1])
        )
        length = next(pruned, len(curve))
        spent += length / len(curve)
        study.tell(number, *(("complete", [objective(curve)]) if length == len(curve) else ("pruned",)))
        # As in a sweep, a trial starts only if the budget could pay for all of it.
        while len(best) < len(BUDGETS) and spent + 1 > BUDGETS[len(best)] + 1e-9:
            best.append(rows[study.ranked_complete()[0].number])
    return best


def random_search(seen: np.ndarray, truth: np.ndarray, random: np.random.Generator) -> list[float]:
    """The mean result of 500 searches at each budget."""
    shape = (500, max(RANDOM_BUDGETS))
    rows = random.integers(len(seen), size=shape)
    values = objective(seen)[rows, random.integers(seen.shape[1], size=shape)]
    return [
        truth[rows[np.arange(len(rows)), values[:, :budget].argmax(axis=1)]].mean()
        for budget in RANDOM_BUDGETS
    ]


def replay(table: Table, task: str, pruners: Sequence[str], repeats: int) -> dict[str, np.ndarray]:
    """By search, the results [repeat, budget]."""
    curves = table.curves[task]
    starts = portfolio(table.others(task), table.recipe)
    results = {name: [] for name in ("random", *pruners)}
    for repeat in range(repeats):
        seed = repeats * list(table.curves).index(task) + repeat
        seeds = np.roll(np.arange(curves.shape[1]), repeat)
        unseen, seen = (curves[:, part] for part in np.split(seeds, [len(seeds) // 2]))
        truth = 100 * scaled(unseen)
        results["random"].append(random_search(seen, truth, np.random.default_rng(seed)))
        for pruner in pruners:
            results[pruner].append(truth[default_search(table, seen, starts, pruner, seed)])
    return {name: np.array(rows) for name, rows in results.items()}


def report(title: str, tables: Sequence[Table], pruners: Sequence[str], repeats: int) -> None:
    results = {task: replay(table, task, pruners, repeats) for table in tables for task in table.curves}
    late = [task for table in tables for task, curves in table.curves.items() if is_late_learner(curves)]
    print(f"\n| {title} | Search | {' | '.join(map(str, RANDOM_BUDGETS))} |\n|---|---|---|---|---|---|")
    groups = {f"All {len(results)} tasks": list(results), f"{len(late)} late learners": late}
    for name, tasks in groups.items():
        for search in ("random", *pruners) if tasks else ():
            means = np.mean([results[task][search].mean(axis=0) for task in tasks], axis=0)
            print(f"| {name} | {search} | {' | '.join(f'{mean:.0f}' for mean in means)} |")
    for pruner in pruners:
        leads = {task: each[pruner][:, -1] - each["random"][:, -2] for task, each in results.items()}
        overall = with_error([lead.mean() for lead in leads.values()])
        print(f"\n{pruner} leads random search at {BUDGETS[-1]} runs by {overall}. It is behind on:")
        for task, lead in leads.items():
            if lead.mean() < 0:
                print(f"  {task}: {with_error(lead)}", flush=True)


def with_error(values: Sequence[float]) -> str:
    """The mean and two standard errors."""
    return f"{np.mean(values):.0f} +- {2 * sem(values):.0f}"


def write_portfolio(table: Table) -> None:
    rows = portfolio(table.others(""), table.recipe)[1:]
    data = {"trainers": ["ppo", "poca"], "space": SPACE, "settings": [SETTINGS[row] for row in rows]}
    heading = "# The default sweep's settings to try on top of the general recipe, and its space.\n"
    source = "# `python benchmarks/search_replay.py --write` makes this file.\n"
    PORTFOLIO.write_text(heading + source + yaml.safe_dump(data, sort_keys=False))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--arlbench", type=Path, help="a folder of its tables, to replay instead of mlrl's")
    parser.add_argument("--pruners", nargs="*", default=["none", "halving", "median"])
    parser.add_argument("--repeats", type=int, default=40, help="searches on each task")
    parser.add_argument("--write", action="store_true", help="only write the portfolio")
    options = parser.parse_args()
    if options.arlbench:
        report("ARLBench", list(arlbench_tables(options.arlbench)), options.pruners, options.repeats)
        return
    own = Table(ranks([list(each.values()) for each in SETTINGS]), read_table(), [0])
    if options.write:
        write_portfolio(own)
    else:
        report("mlrl", [own], options.pruners, options.repeats)


if __name__ == "__main__":
    main()
