"""Decides a sweep of self-play runs that were given no opponents: its finalists play each other."""

import logging
from collections.abc import Mapping
from dataclasses import replace

from mlrl.report.formatting import pluralize
from mlrl.report.verdict import BASELINE
from mlrl.runs.folder import RunFolder
from mlrl.search.group import Parent
from mlrl.search.sweep.confirmation import Entrant
from mlrl.search.sweep.plan import Plan
from mlrl.training.evaluation.matches import round_robin

log = logging.getLogger("mlrl")

TITLE = "Round-robin win rate"


def hold(plan: Plan, parent: Parent, entrants: Mapping[str, Entrant]) -> dict[str, Entrant] | None:
    """The entrants, with each run's value replaced by its win rate. None if this sweep needs no round robin.

    Such runs are scored against random play, which any fair policy beats. All confirmation runs meet, and
    not only those of one seed, so that each faces nearly the same field. With no confirmation, the
    finalists' own trials play, and are put in the order of their results.
    """
    goal = plan.sweep.objectives[0]
    if plan.base.eval.opponents or not goal.follows_score or goal.needs_target:
        return None
    confirmed = [run for each in entrants.values() for run, value in each.values.items() if value is not None]
    finalists = [label for label in entrants if label != BASELINE]
    folders = {run: RunFolder(parent.folder.path / run) for run in confirmed or finalists}
    if len(folders) < 2 or not any(map(_scored_by_wins, folders.values())):
        return None

    games = len(folders) * (len(folders) - 1) // 2 * plan.base.eval.episode_count
    log.info(
        f"Round robin: {len(folders)} runs play {pluralize(games, 'game')}, since eval.opponents is empty."
    )
    paths = {run: str(folder.path.absolute()) for run, folder in folders.items()}
    played = round_robin(list(paths.values()), plan.base, parent.folder.logs)
    rates = parent.summary["round_robin"] = {run: played[path] for run, path in paths.items()}
    order = sorted(entrants, key=lambda label: (label != BASELINE, -rates.get(label, 0)))
    return {
        label: replace(entrants[label], values={run: rates.get(run) for run in entrants[label].values})
        for label in order
    }


def _scored_by_wins(folder: RunFolder) -> bool:
    summary = folder.summary()
    return summary is not None and any(each.score_kind == "win_rate" for each in summary.behaviors.values())
