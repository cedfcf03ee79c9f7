"""The second phase of a sweep: the finalists and the baseline are trained again on new seeds."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass, field, replace

from mlrl.core.errors import InputError, NonFiniteError
from mlrl.core.events import Score
from mlrl.report.comparison.study import Reference
from mlrl.report.formatting import pluralize
from mlrl.report.sweep.rounds import ROUNDS, error_rates, rounds_within
from mlrl.report.sweep.verdict import BASELINE, MARGIN, Confirmation, decide_verdict, next_rounds
from mlrl.runs.folder import RunFolder
from mlrl.search.group import RunGroup, trial_name
from mlrl.search.runner import JobRunner, JobSource, RunProgress
from mlrl.search.space import Parameters
from mlrl.search.sweep.budget import Budget
from mlrl.search.sweep.games import PlannedRun
from mlrl.search.sweep.plan import SweepPlan
from mlrl.search.sweep.study import SweepStudy, TimeBudget, mean_normalized
from mlrl.search.workers.messages import INTERRUPTED, Job, JobResult, ProgressReport
from mlrl.training.evaluation.matches import round_robin

log = logging.getLogger("mlrl")

TESTED = "tested"
"""The study's attribute that lists every trial whose confirmation has begun, in that order."""


@dataclass
class Finalist:
    parameters: Parameters | None
    """None for the baseline, which is the user's own settings."""
    values: dict[str, float | None] = field(default_factory=dict)
    """The first objective's value for each confirmation run that has ended, or None if the run failed."""
    win_rates: dict[str, Score] = field(default_factory=dict)
    """Each run's result in the round robin, if one was played."""


class ConfirmationPhase(JobSource):
    """Trains one round of one finalist at a time, seed by seed together with the baseline.

    `leaders` are the numbers of the search's best trials. Finalists from before a resume keep their runs.
    """

    def __init__(
        self,
        plan: SweepPlan,
        study: SweepStudy,
        runner: JobRunner,
        budget: Budget,
        time: TimeBudget,
        leaders: Sequence[int],
    ) -> None:
        self._plan, self._study, self._runner, self._budget, self._time = plan, study, runner, budget, time
        self._leaders = {trial_name(number): number for number in leaders}
        self._running: dict[str, tuple[Finalist, PlannedRun]] = {}
        self.finalists: dict[str, Finalist] = {}
        """The baseline, and then the finalists in the order in which they began."""
        self._add(BASELINE, None)
        for number in study.user_attr(TESTED):
            self._add(trial_name(number), dict(study.ended[number].parameters))
        # Other references would make a new test of a round that has spent its error rate.
        saved = study.user_attr("references")
        self._references = [Reference(*each) for each in saved] if saved else study.references()

    def run(self) -> None:
        if not self.exhausted():
            done = sum(len(each.values) for each in self.finalists.values())
            self._runner.display.start_stage("Confirmation", done, None)
            self._runner.run(self)
        if len(self.finalists) == 1:
            for label, number in self._leaders.items():
                self.finalists[label] = Finalist(dict(self._study.ended[number].parameters))

    def decide(self, finalists: Mapping[str, Finalist]) -> Confirmation:
        sweep = self._plan.sweep
        values = {label: list(self._seed_values(label, each)) for label, each in finalists.items()}
        margin = MARGIN if sweep.margin is None and sweep.games > 1 else sweep.margin
        return decide_verdict(
            values.pop(BASELINE), values, margin, sweep.maximize, self._plan.command.single_round
        )

    def exhausted(self) -> bool:
        return not self._waiting()

    def next_job(self) -> tuple[Job, RunProgress] | None:
        if not (waiting := self._waiting()):
            return None
        (label, run), plan = waiting[0], self._plan
        if label not in self.finalists:
            self._begin(label)
        finalist = self.finalists[label]
        self._running[run.name] = finalist, run
        parameters = finalist.parameters or plan.baseline
        config = run.game.trial_config(finalist.parameters, run.seed)
        job = self._runner.group.make_job(run.name, config, parameters | run.varied, plan.sweep.behavior)
        return job, RunProgress(run.name, {k: v for k, v in parameters.items() if k in plan.space.keys})

    def on_report(self, report: ProgressReport) -> str | None:
        self._time.save_if_due()
        return INTERRUPTED if self._time.left < 0 and report.step < report.max_steps else None

    def on_result(self, job: Job, progress: RunProgress, result: JobResult) -> RunProgress:
        self._time.save()
        finalist, run = self._running.pop(job.name)
        if job.folder.status() == "interrupted":
            self._budget.add([run], finalist.parameters)
            return replace(progress, state="stopped", note="out of time")
        if failure := self._record(finalist, run):
            return replace(progress, state="failed", note=result.error or failure)
        self._plan.record_objectives(job.folder, run.game.measure(job.folder))
        return replace(progress, state="complete", value=finalist.values[job.name])

    def seconds_left(self, run_seconds: float) -> float:
        return min(self._runner.rounds_left(len(self._waiting())) * run_seconds, max(self._time.left, 0))

    def _waiting(self) -> list[tuple[str, PlannedRun]]:
        """The runs still to start of the most urgent round that the budget can pay for."""
        if self._time.left < 0 or not self._plan.sweep.seed_limit:
            return []
        for label, seeds in self._next_rounds():
            missing = [
                (each, run)
                for index in range(seeds)
                for each in (BASELINE, label)
                for run in self._plan.confirmation_runs(each, index)
                if each not in self.finalists or run.name not in self.finalists[each].values
            ]
            waiting = [(each, run) for each, run in missing if run.name not in self._running]
            if missing and self._budget.spent + len(self._running) + len(waiting) <= self._budget.total:
                return waiting
        return []

    def _next_rounds(self) -> list[tuple[str, int]]:
        sweep, single = self._plan.sweep, self._plan.command.single_round
        if plays_round_robin(self._plan):  # Its values exist only at the end, so it cannot stop early.
            seeds = rounds_within(sweep.confirm_seeds or min(ROUNDS), error_rates(0, single))[-1]
            return [(label, seeds) for label in self._leaders]
        return next_rounds(self.decide(self.finalists), list(self._leaders), sweep.seed_limit, single)

    def _begin(self, label: str) -> None:
        study, number = self._study, self._leaders[label]
        if self._plan.sweep.games > 1:
            study.set_user_attr("references", [astuple(each) for each in self._references])
        study.set_user_attr(TESTED, [*study.user_attr(TESTED), number])
        self._add(label, dict(study.ended[number].parameters))

    def _add(self, label: str, parameters: Parameters | None) -> None:
        finalist = self.finalists[label] = Finalist(parameters)
        for index in range(max(ROUNDS)):
            for run in self._plan.confirmation_runs(label, index):
                if self._runner.group.child(run.name).status() in ("finished", "failed"):
                    self._record(finalist, run)

    def _record(self, finalist: Finalist, run: PlannedRun) -> str | None:
        """Store a run's objective value. If the run counts as failed, return the reason."""
        folder = self._runner.group.child(run.name)
        self._budget.add([run], finalist.parameters)
        finalist.values[run.name] = None
        if folder.status() == "failed":
            return "failed"
        try:
            finalist.values[run.name] = run.game.measure(folder)[0]
        except (InputError, NonFiniteError) as error:
            return str(error)
        return None

    def _seed_values(self, label: str, finalist: Finalist) -> Iterator[float | None]:
        """One value for each seed, up to the first that has not ended. Quick runs must not count first."""
        for index in range(max(ROUNDS)):
            names = [run.name for run in self._plan.confirmation_runs(label, index)]
            if not finalist.values.keys() >= set(names):
                return
            values = [value for name in names if (value := finalist.values[name]) is not None]
            if len(values) < len(names):
                yield None
            else:
                yield mean_normalized(values, self._references) if len(values) > 1 else values[0]


def plays_round_robin(plan: SweepPlan) -> bool:
    base, sweep = plan.base, plan.sweep
    return (
        base.self_playing and not base.eval.opponents and sweep.objectives[0].is_a_score and sweep.games == 1
    )


def run_round_robin(
    plan: SweepPlan, group: RunGroup, finalists: Mapping[str, Finalist]
) -> dict[str, Finalist] | None:
    """Return the finalists with win rates against each other as their values, or None if that is not needed.

    Self-play runs without `eval.opponents` are scored against a random policy, which any decent run beats.
    So every confirmation run plays every other. Without a confirmation, the finalists' trials play, and the
    result is ordered by their win rates.
    """
    if not plays_round_robin(plan):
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
