"""Search for better settings, and confirm the best on seeds that the search never saw."""

import argparse
from collections.abc import Sequence
from typing import TYPE_CHECKING

from mlrl.cli.config_flags import add_config_flags, request_from
from mlrl.utils.arguments import Parser
from mlrl.utils.files import shipped

if TYPE_CHECKING:
    from mlrl.config.compose import Request

_EXAMPLES = """\
examples:
  mlrl sweep trainer=ppo env=3dball run.workers=2
  mlrl sweep learning_rate env=basic sweep.minutes=5
  mlrl sweep config/ppo/3DBall.yaml env.path=Builds/3DBall sweep.trial_steps=100000
  mlrl sweep env=3dball 'trainer.beta=tag(log, interval(1e-4, 0.1))'

keys:
  sweep.trials, sweep.minutes   the budget (default: 40 trials)
  sweep.trial_steps             shortens every run
  sweep.objective               score_and_speed, score, auc, steps_to_target, seconds_to_target,
                                seconds, max:METRIC, min:METRIC, or two as [a,b]
  sweep.target                  the score that the two *_to_target objectives wait for
  sweep.sampler                 tpe, random, grid, cmaes, gp
  sweep.pruner                  auto, halving, median, hyperband, none
  sweep.confirm_seeds           unseen seeds for each finalist and your settings (default: 6)
  sweep.finalists, sweep.margin, sweep.behavior
  run.workers, run.scheduler    processes on this machine, or a Dask scheduler
  run.id, run.resume            the sweep's folder, and whether to resume it

built-in sweeps: {names}
"""


def main(arguments: Sequence[str]) -> int:
    names = ", ".join(sorted(path.stem for path in shipped("sweeps").glob("*.yaml")))
    parser = Parser(
        prog="mlrl sweep",
        usage="mlrl sweep [NAME or FILE] [MLAGENTS.yaml] [KEY=VALUE ...] [options]",
        description=__doc__,
        epilog=_EXAMPLES.format(names=names),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("words", nargs="*", help="a sweep, an ML-Agents config to start from, and overrides")
    add_config_flags(parser)
    options = parser.parse_intermixed_args(arguments)
    files = [word for word in options.words if "=" not in word and not word.startswith("~")]
    return search(files, request_from(options, [word for word in options.words if word not in files]))


def search(files: Sequence[str], request: "Request") -> int:
    """`mlrl -m hydra/sweeper=optuna` comes here too."""
    from mlrl.cli.display.sweep import print_outcome
    from mlrl.cli.display.trials import TrialTable
    from mlrl.search.sweep.driver import sweep
    from mlrl.search.sweep.plan import make_plan

    plan = make_plan(files, request)
    with TrialTable(plan.sweep.objectives[0].maximize) as table:
        outcome = sweep(plan, table)
    print_outcome(outcome)
    return 0
