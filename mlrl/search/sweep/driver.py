"""A sweep from end to end: search, confirm, judge, and write the winner and the report."""

import logging
from collections import Counter
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from mlrl.config.settings import JobSettings
from mlrl.core.settings import as_data, parse
from mlrl.report.formatting import pluralize
from mlrl.report.labels import comparable_config
from mlrl.report.sweep import SweepReport
from mlrl.report.verdict import BASELINE
from mlrl.search.group import Parent, open_parent, trial_name
from mlrl.search.progress import ProgressDisplay
from mlrl.search.runner import Crew, open_pool
from mlrl.search.sweep.confirmation import Confirming, Entrant
from mlrl.search.sweep.plan import Plan
from mlrl.search.sweep.results import write_results
from mlrl.search.sweep.study import JOURNAL, Study
from mlrl.search.sweep.time_budget import Clock
from mlrl.search.sweep.trials import Search

log = logging.getLogger("mlrl")

_KEPT_ON_RESUME = ("space", "objective", "target", "behavior", "trial_steps")


@dataclass(frozen=True)
class SweepResult:
    group: Parent
    report: SweepReport


def sweep(plan: Plan, watcher: ProgressDisplay | None = None) -> SweepResult:
    config = as_data(plan.base) | {"sweep": as_data(plan.sweep) | {"space": plan.space.as_data()}}
    with (
        open_pool(plan.run) as cluster,
        open_parent("sweep", plan.run, plan.base, config, _identity) as parent,
    ):
        study = Study(plan.sweep, plan.space, plan.own, plan.base.seed, parent.folder.path / JOURNAL)
        clock = Clock(study, plan.sweep.minutes)
        crew = Crew(parent, cluster, watcher or ProgressDisplay())
        log.info(_announcement(plan, study, parent))
        try:
            with closing(crew.pool):
                closed = _search(plan, study, crew, clock)
                entrants = {BASELINE: Entrant(None)} | {
                    trial_name(number): Entrant(dict(study.ended[number].parameters))
                    for number in closed["finalists"]
                }
                if closed["finalists"]:
                    crew.work(Confirming(plan, crew, clock, entrants))
        finally:
            clock.save()
            states = Counter(trial.state for trial in study.ended.values())
            trials = {state: states[state] for state in ("complete", "pruned", "failed")}
            parent.summary.update(seconds=round(clock.spent, 3), trials=trials)
        report = write_results(plan, study, parent, entrants)
        parent.summary.update(status="finished", stop_reason=closed["reason"])
    return SweepResult(parent, report)


def _search(plan: Plan, study: Study, crew: Crew, clock: Clock) -> dict[str, Any]:
    """Search, unless an earlier sitting spent this budget and picked the finalists."""
    budget = [study.budget, plan.sweep.minutes, plan.sweep.finalists, bool(plan.sweep.confirm_seeds)]
    closed = study.recall("closed")
    if not closed or closed["budget"] != budget or closed["reason"] == "failures" or study.unfinished():
        search = Search(plan, study, crew, clock)
        only_timed = plan.sweep.minutes and not plan.sweep.trials and plan.sweep.sampler != "grid"
        crew.watcher.start_stage("Search", search.counted, None if only_timed else study.budget)
        crew.work(search)
        search.require_progress()
        if search.stop_reason == "failures":
            log.warning("the search stopped early, since trial after trial failed")
        closed = {"budget": budget, "finalists": search.finalists(), "reason": search.stop_reason}
        study.remember("closed", closed)
    return closed


def _identity(config: Mapping[str, Any]) -> dict[str, Any]:
    """Parsed again, so that a setting that a later release adds has its default on both sides."""
    settings = as_data(parse(JobSettings, {key: value for key, value in config.items() if key != "sweep"}))
    kept = {key: config["sweep"].get(key) for key in _KEPT_ON_RESUME}
    grid = {"sampler": "grid" if config["sweep"].get("sampler") == "grid" else "not grid"}
    return {"sweep": kept | grid, "seed": settings["seed"], **comparable_config(settings)}


def _announcement(plan: Plan, study: Study, parent: Parent) -> str:
    sweep = plan.sweep
    limits = [pluralize(study.budget, "trial")] if sweep.trials or not sweep.minutes else []
    limits += [f"{sweep.minutes:g} minutes"] if sweep.minutes else []
    runs = sweep.confirm_seeds * (sweep.finalists + 1)
    lines = [
        f"Sweep {parent.folder.path}: {' or '.join(limits)}, with {plan.rules.steps:,} steps a trial, "
        f"and {pluralize(runs, 'confirmation run')}.",
        f"Objective: {' and '.join(sweep.objective)}. Sampler: {sweep.sampler}. Pruner: {sweep.pruning}.",
        *(f"  {key}: {values}" for key, values in plan.space.as_data().items()),
    ]
    return "\n".join(lines)
