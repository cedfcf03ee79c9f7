"""Runs a sweep from start to finish: the search, the confirmation and the results."""

import logging
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from mlrl.config.settings import JobSettings
from mlrl.core.settings import as_data, parse
from mlrl.report.configs import comparable_config
from mlrl.report.formatting import pluralize
from mlrl.report.sweep.record import SweepReport
from mlrl.report.sweep.verdict import BASELINE
from mlrl.search.group import RunGroup, open_group, trial_name
from mlrl.search.runner import JobRunner, ProgressDisplay, connect_cluster
from mlrl.search.sweep.confirmation import ConfirmationPhase, Finalist
from mlrl.search.sweep.plan import SweepPlan
from mlrl.search.sweep.results import write_results
from mlrl.search.sweep.study import JOURNAL, SweepStudy, TimeBudget
from mlrl.search.sweep.trials import SearchPhase

log = logging.getLogger("mlrl")

_FIXED_ON_RESUME = ("space", "objective", "target", "behavior", "trial_steps")


@dataclass(frozen=True)
class SweepResult:
    group: RunGroup
    report: SweepReport


def sweep(plan: SweepPlan, display: ProgressDisplay) -> SweepResult:
    config = as_data(plan.base) | {"sweep": as_data(plan.sweep) | {"space": plan.space.as_data()}}
    with (
        connect_cluster(plan.run) as cluster,
        open_group("sweep", plan.run, plan.base, config, _resume_key, plan.base_config.overrides) as group,
    ):
        study = SweepStudy(plan.sweep, plan.space, plan.baseline, plan.base.seed, group.folder.path / JOURNAL)
        time = TimeBudget(study, plan.sweep.minutes)
        runner = JobRunner(group, cluster, display)
        log.info(_describe(plan, study, group))
        try:
            with closing(runner.pool):
                best_trials, stop_reason = _search(plan, study, runner, time)
                finalists = {BASELINE: Finalist(None)}
                for number in best_trials:
                    finalists[trial_name(number)] = Finalist(dict(study.ended[number].parameters))
                if best_trials:
                    runner.run(ConfirmationPhase(plan, runner, time, finalists))
        finally:
            time.save()
            trials = {state: study.counts[state] for state in ("complete", "pruned", "failed")}
            group.summary.update(seconds=round(time.spent, 3), trials=trials)
        report = write_results(plan, study, group, finalists)
        group.summary.update(status="finished", stop_reason=stop_reason)
    return SweepResult(group, report)


def _search(plan: SweepPlan, study: SweepStudy, runner: JobRunner, time: TimeBudget) -> tuple[list[int], str]:
    """Return the finalists' trial numbers and the stop reason. A resume reuses a search that has ended."""
    budget = [study.budget, plan.sweep.minutes, plan.sweep.finalists, bool(plan.sweep.confirm_seeds)]
    closed = study.user_attr("closed")
    if not closed or closed["budget"] != budget or closed["reason"] == "failures" or study.unfinished():
        search = SearchPhase(plan, study, runner, time)
        only_timed = plan.sweep.minutes and not plan.sweep.trials and plan.sweep.sampler != "grid"
        runner.display.start_stage("Search", study.budget_used, None if only_timed else study.budget)
        runner.run(search)
        search.raise_if_all_failed()
        if search.stop_reason == "failures":
            log.warning("the search stopped early, because too many trials in a row failed")
        closed = {"budget": budget, "finalists": search.finalists(), "reason": search.stop_reason}
        study.set_user_attr("closed", closed)
    return closed["finalists"], closed["reason"]


def _resume_key(config: Mapping[str, Any]) -> dict[str, Any]:
    """The settings are parsed again, so that a key from a later release has its default on both sides."""
    settings = as_data(parse(JobSettings, {key: value for key, value in config.items() if key != "sweep"}))
    fixed = {key: config["sweep"].get(key) for key in _FIXED_ON_RESUME}
    fixed["sampler"] = "grid" if config["sweep"].get("sampler") == "grid" else "not grid"
    return {"sweep": fixed, "seed": settings["seed"], **comparable_config(settings)}


def _describe(plan: SweepPlan, study: SweepStudy, group: RunGroup) -> str:
    sweep = plan.sweep
    limits = [pluralize(study.budget, "trial")] if sweep.trials or not sweep.minutes else []
    limits += [f"{sweep.minutes:g} minutes"] if sweep.minutes else []
    runs = sweep.confirm_seeds * (sweep.finalists + 1)
    lines = [
        f"Sweep {group.folder.path}: {' or '.join(limits)}, with {plan.constraints.steps:,} steps per trial, "
        f"and {pluralize(runs, 'confirmation run')}.",
        f"Objective: {' and '.join(sweep.objective)}. Sampler: {sweep.sampler}. Pruner: {sweep.pruner_name}.",
        *(f"  {key}: {values}" for key, values in plan.space.as_data().items()),
    ]
    return "\n".join(lines)
