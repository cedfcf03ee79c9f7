"""Runs a sweep from start to finish: the search, the confirmation and the results."""

import logging
import math
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from mlrl.report.formatting import pluralize
from mlrl.report.sweep.record import SweepReport
from mlrl.search.group import RunGroup, open_group
from mlrl.search.runner import JobRunner, ProgressDisplay, connect_cluster
from mlrl.search.sweep.budget import Budget
from mlrl.search.sweep.confirmation import TESTED, ConfirmationPhase
from mlrl.search.sweep.plan import SweepPlan
from mlrl.search.sweep.results import write_results
from mlrl.search.sweep.saved import resume_key
from mlrl.search.sweep.starts import ENQUEUED
from mlrl.search.sweep.storage import connect_database, open_storage
from mlrl.search.sweep.study import SweepStudy, TimeBudget
from mlrl.search.sweep.trials import SearchPhase
from mlrl.utils.redaction import redact_config

log = logging.getLogger("mlrl")


@dataclass(frozen=True)
class SweepResult:
    group: RunGroup
    report: SweepReport


def sweep(plan: SweepPlan, display: ProgressDisplay) -> SweepResult:
    database, source = connect_database(plan.sweep.storage), plan.base_config.mlagents_config
    with (
        connect_cluster(plan.run) as cluster,
        open_group(
            "sweep", plan.run, plan.base, plan.config, resume_key, plan.base_config.overrides
        ) as group,
    ):
        plan.command.write(group.folder, Path(source.files[""]) if source else None)
        proposer = plan.proposer()
        study = SweepStudy(plan.sweep, proposer, plan.base.seed, *open_storage(group.folder, database))
        if study.user_attr(TESTED) is None:  # mlrl 0.1.0 began all its finalists when its search closed.
            closed = study.user_attr("closed")
            study.set_user_attr(TESTED, closed["finalists"] if closed and closed["budget"][-1] else [])
        budget, time = Budget(plan, group, proposer.count), TimeBudget(study, plan.sweep.minutes)
        for trial in study.ended.values():
            budget.add(plan.trial_runs(trial.number), trial.parameters)
        runner = JobRunner(group, cluster, display)
        log.info(_describe(plan, budget, group))
        try:
            with closing(runner.pool):
                leaders, stop_reason = _search(plan, study, runner, budget, time)
                confirmation = ConfirmationPhase(plan, study, runner, budget, time, leaders)
                confirmation.run()
        finally:
            time.save()
            trials = {state: study.counts[state] for state in ("complete", "pruned", "failed")}
            group.summary.update(
                seconds=round(time.spent, 3), trials=trials, cost_in_runs=round(budget.spent, 2)
            )
        report = write_results(plan, study, group, confirmation)
        group.summary.update(status="finished", stop_reason=stop_reason)
    return SweepResult(group, report)


def _search(
    plan: SweepPlan, study: SweepStudy, runner: JobRunner, budget: Budget, time: TimeBudget
) -> tuple[list[int], str]:
    """Return the finalists' trial numbers and the stop reason. A resume reuses a search that has ended."""
    sweep, closed = plan.sweep, study.user_attr("closed")
    limits = [budget.trials, sweep.minutes, sweep.finalists, bool(sweep.seed_limit)]
    if not closed or closed["budget"] != limits or closed["reason"] == "failures" or study.unfinished():
        search = SearchPhase(plan, study, runner, budget, time)
        total = budget.trials * sweep.runs_per_trial if budget.counts_trials else None
        runner.display.start_stage("Search", study.budget_used * sweep.runs_per_trial, total)
        runner.run(search)
        search.raise_if_all_failed()
        if search.stop_reason == "failures":
            log.warning("the search stopped early, because too many trials in a row failed")
        closed = {"budget": limits, "finalists": search.finalists(), "reason": search.stop_reason}
        study.set_user_attr("closed", closed)
    if left := sum(start.origin == ENQUEUED and not study.has_tried(start) for start in plan.starts):
        more = f"sweep.trials={study.budget_used + left}"
        log.warning(f"the search ended before {pluralize(left, 'enqueued trial')}. Resume with {more}.")
    return closed["finalists"], closed["reason"]


def _describe(plan: SweepPlan, budget: Budget, group: RunGroup) -> str:
    sweep = plan.sweep
    steps = " or ".join(dict.fromkeys(f"{game.constraints.steps:,}" for game in plan.games))
    search = min(budget.search, budget.trials * sweep.runs_per_trial if budget.counts_trials else math.inf)
    limits = []
    if math.isfinite(search):
        runs = pluralize(int(search + budget.confirmation), "run")
        limits.append(
            f"{runs}: {search:,.0f} for the search and {budget.confirmation:,} for the confirmation"
        )
    if sweep.minutes:
        limits.append(f"{sweep.minutes:g} minutes")
    lines = [
        f"Sweep {group.folder.path} costs at most {', or '.join(limits)}. A run has {steps} steps.",
        f"Objective: {' and '.join(sweep.objective)}. Sampler: {sweep.sampler}. Pruner: {sweep.pruner_name}.",
    ]
    if plan.command.default_space:
        origins = dict.fromkeys(start.origin for start in plan.starts)
        lines.append(f"First trials: {', '.join(origins)}. Then it searches near the best, in:")
    lines += [f"  {key}: {values}" for key, values in redact_config(plan.space.as_data()).items()]
    return "\n".join(lines)
