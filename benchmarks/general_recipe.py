"""Measures how well one set of settings learns games that nobody has tuned for.

    python benchmarks/general_recipe.py hobby --config none tutorial --report    # the baselines
    python benchmarks/general_recipe.py hobby gym trainer.lambd=0.9              # an experiment
    python benchmarks/general_recipe.py hobby gym builtin units collapse --report

Each KEY=VALUE is an override for every run.
Without --report it uses seed 101 and leaves out the test set. Tune only that way, on seeds from 101 up.
Finished runs are kept, so it goes on where it stopped. They are looked up by config and overrides,
so give a new --tag after changing mlrl's code. Box2D and MuJoCo need the `benchmarks` extra.

Each table says what it measures. A training return is the undiscounted return of an episode played for
training, with sampled actions, and counts at the agent step when the episode ended.
"""

import argparse
import logging
import sys
from pathlib import Path

from untuned.runs import CONFIGS, Experiment
from untuned.suites import SUITES, TEST_SET


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("suites", nargs="+", choices=SUITES)
    parser.add_argument("--config", nargs="+", choices=CONFIGS, default=["general"])
    parser.add_argument("--report", action="store_true", help="seeds 1 to 5, and the test set too")
    parser.add_argument("--seeds", type=int, nargs="+")
    parser.add_argument("--only", nargs="+", metavar="TASK")
    parser.add_argument("--cap", type=int, help="stop runs after this many steps, keeping their schedules")
    parser.add_argument("--tag", help="keeps these runs apart from earlier ones with the same settings")
    parser.add_argument("--no-train", action="store_true", help="print the tables from the finished runs")
    parser.add_argument("--out", type=Path, default=Path("outputs/general_recipe"))
    overrides = tuple(word for word in sys.argv[1:] if "=" in word and not word.startswith("-"))
    options = parser.parse_args([word for word in sys.argv[1:] if word not in overrides])
    known = dict.fromkeys(task for name in options.suites for task in SUITES[name].tasks)
    allowed = [task for task in known if options.report or task not in TEST_SET]
    if refused := set(options.only or ()) - set(allowed):
        parser.error(f"{', '.join(refused)}: choose from {', '.join(allowed)}. Test tasks need --report.")
    seeds = options.seeds or (range(1, 6) if options.report else [101])
    experiments = [
        Experiment(options.out, config, overrides, options.tag, options.cap) for config in options.config
    ]

    logging.getLogger("mlrl").setLevel(logging.ERROR)
    for suite in map(SUITES.get, options.suites):
        tasks = [task for task in suite.tasks if task in (options.only or allowed)]
        for seed in () if options.no_train else seeds:
            for task in tasks:
                for experiment in experiments:
                    suite.train(experiment, task, seed)
        for experiment in experiments:
            print(suite.table(experiment, tasks, seeds), flush=True)


if __name__ == "__main__":
    main()
