"""The second phase of a sweep: the finalists and the baseline are trained again on new seeds."""

import logging
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from mlrl.core.errors import InputError, NonFiniteError
from mlrl.core.events import Score
from mlrl.report.formatting import pluralize
from mlrl.report.sweep.verdict import BASELINE
from mlrl.runs.folder import RunFolder
from mlrl.search.group import RunGroup
from mlrl.search.runner import JobRunner, JobSource, RunProgress
from mlrl.search.space import Parameters
from mlrl.search.sweep.plan import SweepPlan
from mlrl.search.sweep.study import TimeBudget
from mlrl.search.workers.messages import INTERRUPTED, Job, JobResult, ProgressReport
from mlrl.training.evaluation.matches import round_robin

log = logging.getLogger("mlrl")

_SEED_OFFSET = 1_000_000
"""Added to the user's seed. Trial n adds n, so the two phases never share a seed."""


@dataclass
class Finalist:
    parameters: Parameters | None
    """None for the baseline, which is the user's own settings."""
    values: dict[str, float | None] = field(default_factory=dict)
    """The first objective's value for each confirmation run that has ended, or None if the run failed."""
    win_rates: dict[str, Score] = field(default_factory=dict)
    """Each run's result in the round robin, if one was played."""


class ConfirmationPhase(JobSource):
    """Runs go seed by seed, so that all finalists have about as many if the time runs out."""

    def __init__(
        self, plan: SweepPlan, runner: JobRunner, time: TimeBudget, finalists: Mapping[str, Finalist]
    ) -> None:
        self._plan, self._runner, self._time = plan, runner, time
        self._waiting: deque[tuple[str, int]] = deque()
        self._finalist_of: dict[str, Finalist] = {}
        first = plan.base.seed + _SEED_OFFSET
        for seed in range(first, first + plan.sweep.confirm_seeds):
            for label, finalist in finalists.items():
                name = f"confirm-{label}-{seed}"
                self._finalist_of[name] = finalist
                if runner.group.child(name).status() in ("finished", "failed"):
                    self._record(name)
                else:
                    self._waiting.append((name, seed))
        if total := len(self._finalist_of):
            runner.display.start_stage("Confirmation", total - len(self._waiting), total)

    def exhausted(self) -> bool:
        return not self._waiting or self._time.left < 0

    def next_job(self) -> tuple[Job, RunProgress] | None:
        if self.exhausted():
            return None
        name, seed = self._waiting.popleft()
        plan, parameters = self._plan, self._finalist_of[name].parameters
        config, varied = plan.trial_config(parameters, seed), {**(parameters or plan.baseline), "seed": seed}
        job = self._runner.group.make_job(name, config, varied, plan.sweep.behavior)
        return job, RunProgress(name, parameters or plan.baseline)

    def on_report(self, report: ProgressReport) -> str | None:
        self._time.save_if_due()
        return INTERRUPTED if self._time.left < 0 and report.step < report.max_steps else None

    def on_result(self, job: Job, progress: RunProgress, result: JobResult) -> RunProgress:
        self._time.save()
        if job.folder.status() == "interrupted":
            return replace(progress, state="stopped", note="out of time")
        if failure := self._record(job.name):
            return replace(progress, state="failed", note=result.error or failure)
        self._plan.record_objectives(job.folder, self._plan.measure(job.folder))
        return replace(progress, state="complete", value=self._finalist_of[job.name].values[job.name])

    def seconds_left(self, run_seconds: float) -> float:
        return min(self._runner.rounds_left(len(self._waiting)) * run_seconds, max(self._time.left, 0))

    def _record(self, name: str) -> str | None:
        """Store a run's objective value. If the run counts as failed, return the reason."""
        folder, values = self._runner.group.child(name), self._finalist_of[name].values
        values[name] = None
        if folder.status() == "failed":
            return "failed"
        try:
            values[name] = self._plan.measure(folder)[0]
        except (InputError, NonFiniteError) as error:
            return str(error)
        return None


def run_round_robin(
    plan: SweepPlan, group: RunGroup, finalists: Mapping[str, Finalist]
) -> dict[str, Finalist] | None:
    """Return the finalists with win rates against each other as their values, or None if that is not needed.

    Self-play runs without `eval.opponents` are scored against a random policy, which any decent run beats.
    So every confirmation run plays every other. Without a confirmation, the finalists' trials play, and the
    result is ordered by their win rates.
    """
    objective = plan.sweep.objectives[0]
    if plan.base.eval.opponents or not objective.is_a_score:
        return None
    confirmed = [
        run for each in finalists.values() for run, value in each.values.items() if value is not None
    ]
    runs = confirmed or [label for label in finalists if label != BASELINE]
    if len(runs) < 2 or not any(_has_win_rate(group.child(run)) for run in runs):
        return None

    games = len(runs) * (len(runs) - 1) // 2 * plan.base.eval.episode_count
    log.info(
        f"Round robin: {len(runs)} runs play {pluralize(games, 'game')}, because eval.opponents is empty."
    )
    paths = {run: str(group.child(run).path.absolute()) for run in runs}
    played = round_robin(list(paths.values()), plan.base, group.folder.logs)
    scores = {run: played[path] for run, path in paths.items()}
    rates = group.summary["round_robin"] = {run: score.mean for run, score in scores.items()}
    return {
        label: replace(
            finalists[label],
            values={run: rates.get(run) for run in finalists[label].values},
            win_rates={run: scores[run] for run in scores if run == label or run in finalists[label].values},
        )
        for label in sorted(finalists, key=lambda label: (label != BASELINE, -rates.get(label, 0)))
    }


def _has_win_rate(folder: RunFolder) -> bool:
    summary = folder.summary()
    return summary is not None and any(each.score_kind == "win_rate" for each in summary.behaviors.values())
