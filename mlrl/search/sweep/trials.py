"""The first phase of a sweep: trials run until the budget is spent, and the best become finalists."""

import math
from collections import Counter, deque
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Final

import numpy as np

from mlrl.core.errors import InputError, MlrlError, NonFiniteError
from mlrl.report.sweep.rounds import ROUNDS
from mlrl.runs.records import Finding
from mlrl.search.group import trial_name
from mlrl.search.runner import JobRunner, JobSource, RunProgress
from mlrl.search.space import Parameters
from mlrl.search.sweep.budget import Budget
from mlrl.search.sweep.games import PlannedRun
from mlrl.search.sweep.plan import SweepPlan
from mlrl.search.sweep.starts import RECIPE
from mlrl.search.sweep.study import SweepStudy, TimeBudget
from mlrl.search.workers.messages import Job, JobResult, ProgressReport

_PRUNED: Final = "pruned"
_MAX_INITIAL_FAILURES = 5
"""If this many trials fail before any succeeds, the cause is unlikely to be the searched values."""
_MAX_CONSECUTIVE_FAILURES = 25
_CONFIRMATION_SLOWDOWN = 1.15
"""How much longer than their trials the confirmation runs are assumed to take."""
_MAX_CONFIRMATION_SHARE = 0.75
"""The largest fraction of a time budget that is reserved for the confirmation."""


@dataclass(eq=False)
class _Trial:
    """A trial in progress. It has several runs if it covers several seeds or games."""

    number: int
    parameters: Parameters
    progress: RunProgress
    runs: dict[str, PlannedRun]
    waiting: deque[Job] = field(default_factory=deque)
    running: int = 0
    values: dict[str, list[float]] = field(default_factory=dict)
    seconds: float = 0
    state: str = "complete"
    reason: str = ""


class SearchPhase(JobSource):
    def __init__(
        self, plan: SweepPlan, study: SweepStudy, runner: JobRunner, budget: Budget, time: TimeBudget
    ) -> None:
        self._plan, self._study, self._runner, self._budget, self._time = plan, study, runner, budget, time
        self._to_resume = deque(study.unfinished())
        self._open: list[_Trial] = []
        self._prune_reasons: dict[str, str] = {}
        self._recipe_trial = next((n for n, trial in study.ended.items() if trial.origin == RECIPE), None)
        self._consecutive_failures = 0
        self._grid_exhausted = False
        stop_score = plan.games[0].trial_config(None, 0)["stop"]["score"]
        self._stop_score = math.inf if stop_score is None else stop_score
        self._run_seconds = self._estimate_run_seconds()

    @property
    def stop_reason(self) -> str:
        if self._is_spent or self._grid_exhausted:
            return "trials"
        return "failures" if self._too_many_failures else "minutes"

    def exhausted(self) -> bool:
        if self._to_resume or any(trial.waiting for trial in self._open):
            return False
        if self._grid_exhausted or self._too_many_failures or self._is_spent:
            return True
        started = self._study.budget_used + len(self._open)
        reserved = self._reserved_seconds if started > self._plan.sweep.finalists else 0
        rounds = math.ceil(self._plan.sweep.runs_per_trial / self._runner.pool.size)
        return started > 0 and self._time.left < rounds * self._run_seconds + reserved

    def next_job(self) -> tuple[Job, RunProgress] | None:
        while not self.exhausted():
            if trial := next((trial for trial in self._open if trial.waiting), None):
                job = trial.waiting.popleft()
                trial.running += 1
                return job, replace(trial.progress, name=job.name)
            number = self._to_resume.popleft() if self._to_resume else self._study.ask()
            if number is None:
                self._grid_exhausted = True
            else:
                self._begin(number)
        return None

    def _begin(self, number: int) -> None:
        plan, parameters = self._plan, self._study.parameters(number)
        shown = {key: value for key, value in parameters.items() if key in plan.space.keys}
        progress = RunProgress(trial_name(number), shown, note=self._study.origin(number))
        if progress.note == RECIPE:
            self._recipe_trial = number
        trial = _Trial(number, parameters, progress, {run.name: run for run in plan.trial_runs(number)})
        try:
            for run in trial.runs.values():
                config = run.game.trial_config(parameters if number else None, run.seed)
                varied = parameters | run.varied if len(trial.runs) > 1 else parameters
                trial.waiting.append(
                    self._runner.group.make_job(run.name, config, varied, plan.sweep.behavior)
                )
        except InputError as error:  # Each value is valid alone, but the combination is not.
            trial.state, trial.reason = "failed", str(error)
            self._tell(trial)
            self._runner.display.update(replace(progress, state="failed", note=trial.reason))
        else:
            self._open.append(trial)

    def on_report(self, report: ProgressReport) -> str | None:
        trial, score = self._trial_of(report.name), report.score
        self._time.save_if_due()
        evaluation = report.step // trial.runs[report.name].game.constraints.eval_interval
        prune = (
            score is not None and evaluation > 0 and self._study.should_prune(trial.number, evaluation, score)
        )
        if report.step >= report.max_steps or (score is not None and score >= self._stop_score):
            return None
        has_finalist = trial.number > 0 and self._study.counts["complete"] > 1
        if prune:
            self._prune_reasons[report.name] = f"lagged at step {report.step:,}"
        elif self._time.left < (self._reserved_seconds if has_finalist else 0):
            self._prune_reasons[report.name] = f"out of time at step {report.step:,}"
        return _PRUNED if report.name in self._prune_reasons else None

    def on_result(self, job: Job, progress: RunProgress, result: JobResult) -> RunProgress:
        trial = self._trial_of(job.name)
        progress = self._record(trial, job, progress, result)
        trial.running -= 1
        if progress.state != "complete" and trial.state == "complete":
            trial.state, trial.reason = progress.state, progress.note
            trial.waiting.clear()
        if not trial.running and not trial.waiting:
            self._open.remove(trial)
            self._tell(trial)
        if trial.number in (0, self._recipe_trial) and self._plan.sweep.stop_on_game_error:
            self._require_sound_game(list(trial.runs).index(job.name))
        return progress

    def _trial_of(self, run: str) -> _Trial:
        return next(trial for trial in self._open if run in trial.runs)

    def _require_sound_game(self, index: int) -> None:
        """Stop on a fault in the nth run of trial 0. A poor trial may never find a reward that it does.

        If the sweep has the general recipe, that must show the fault too, since it may cure it.
        """
        plan, recipe = self._plan, self._recipe_trial

        def errors_of(number: int) -> list[Finding]:
            summary = self._runner.group.child(plan.trial_runs(number)[index].name).summary()
            return [each for each in (summary.findings if summary else ()) if each.severity == "error"]

        errors, subject = errors_of(0), "its first trial"
        if any(start.origin == RECIPE for start in plan.starts):
            shared = {each.id for each in errors_of(recipe)} if recipe else set()
            errors, subject = [each for each in errors if each.id in shared], f"trials 0 and {recipe}"
        if errors:
            self._runner.group.summary.update(findings=errors)
            listed = "".join(f"\n  {each.id} ({each.behavior}): {each.message}" for each in errors)
            raise MlrlError(
                f"the sweep stopped, because {subject} found a fault in the game.{listed}\n"
                "To go on anyway, add run.resume=true sweep.stop_on_game_error=false."
            )

    def _record(self, trial: _Trial, job: Job, progress: RunProgress, result: JobResult) -> RunProgress:
        game, reason = trial.runs[job.name].game, self._prune_reasons.pop(job.name, "")
        if result.error:
            return replace(progress, state="failed", note=result.error)
        if (summary := job.folder.summary()) and summary.stop_reason == _PRUNED:
            if progress.value is not None and self._plan.sweep.objectives[0].is_a_score:
                self._plan.record_objectives(job.folder, [progress.value])  # Its last score, as in Optuna.
            return replace(progress, state=_PRUNED, note=reason)
        if trial.number > 0 and game.took_no_update(job.folder):
            return replace(progress, state=_PRUNED, note="took no update")
        try:
            values = trial.values[job.name] = game.measure(job.folder)
        except (InputError, NonFiniteError) as error:
            if trial.number == 0 and isinstance(error, InputError):
                raise  # The objective or the behavior is misspelled, so every trial would fail.
            return replace(progress, state="failed", note=str(error))
        self._plan.record_objectives(job.folder, values)
        trial.seconds += result.seconds
        return replace(progress, state="complete", value=values[0])

    def seconds_left(self, run_seconds: float) -> float:
        budget, runs = self._budget, self._plan.sweep.runs_per_trial
        begun = len(self._open) * runs
        waiting = min((budget.trials - self._study.budget_used) * runs, budget.search - budget.spent) - begun
        waiting = max(waiting, 0) + sum(len(trial.waiting) for trial in self._open)
        rounds = self._runner.rounds_left(int(waiting)) + budget.confirmation / self._runner.pool.size
        return min(rounds * run_seconds, max(self._time.left, 0))

    def finalists(self) -> list[int]:
        """The best trials other than the baseline. None of them ended without an update."""
        ranked, sweep = self._study.ranked_complete(), self._plan.sweep
        if sweep.seed_limit:  # Pruned trials fill in if too few completed.
            ranked += [trial for trial in self._study.ranked_by_progress() if trial.state == _PRUNED]
        seen, best = [self._plan.baseline], list[int]()
        for trial in ranked:
            if len(best) == sweep.finalists:
                break
            if self._plan.is_untrained(trial.number, self._runner.group):
                continue
            if trial.parameters not in seen:
                seen.append(dict(trial.parameters))
                best.append(trial.number)
            elif not best and not sweep.seed_limit:
                break  # Without a confirmation, a baseline that leads has won.
        return best

    def raise_if_all_failed(self) -> None:
        """Trial 0 may have succeeded, since a misspelled argument of the game is not among its settings."""
        trials = self._study.ended.values()
        reasons = Counter(trial.reason for trial in trials if trial.state == "failed")
        gave_up = self._too_many_failures or self._grid_exhausted
        if gave_up and reasons and all(trial.state == "failed" for trial in trials if trial.number):
            listed = "".join(f"\n  {count} of them: {reason}" for reason, count in reasons.most_common(3))
            which = "trials after yours" if self._study.budget_used else "trials"
            raise MlrlError(f"the first {reasons.total()} {which} all failed, so the sweep stopped.{listed}")

    @property
    def _too_many_failures(self) -> bool:
        if self._study.budget_used:
            return self._consecutive_failures >= _MAX_CONSECUTIVE_FAILURES
        return self._consecutive_failures >= (1 if self._grid_exhausted else _MAX_INITIAL_FAILURES)

    @property
    def _is_spent(self) -> bool:
        """Whether the budget has no room for another trial, if those in progress run to their end."""
        budget, begun = self._budget, len(self._open)
        cost = budget.spent + (begun + 1) * self._plan.sweep.runs_per_trial
        return self._study.budget_used + begun >= budget.trials or cost > budget.search

    @property
    def _reserved_seconds(self) -> float:
        """The time for each finalist's first round."""
        sweep = self._plan.sweep
        runs = min(sweep.seed_limit, *ROUNDS) * (sweep.finalists + 1) * sweep.games
        needed = math.ceil(runs / self._runner.pool.size) * self._run_seconds
        return min(needed * _CONFIRMATION_SLOWDOWN, _MAX_CONFIRMATION_SHARE * self._time.total)

    def _estimate_run_seconds(self) -> float:
        """The mean duration of a run of the baseline and the leading trials. Only a time budget needs it."""
        if not self._plan.sweep.minutes:
            return 0
        durations = [
            self._study.trial_seconds(trial.number)
            for place, trial in enumerate(self._study.ranked_complete())
            if place < self._plan.sweep.finalists or trial.number == 0
        ]
        return fmean(durations or [0]) / self._plan.sweep.runs_per_trial

    def _tell(self, trial: _Trial) -> None:
        if trial.state == "complete":
            # The runs go seed by seed, so each row holds one seed's games or objectives.
            values = np.reshape([trial.values[run] for run in trial.runs], (self._plan.sweep.trial_seeds, -1))
            self._study.tell(trial.number, "complete", values.mean(axis=0).tolist(), seconds=trial.seconds)
        else:
            self._study.tell(trial.number, trial.state, reason=trial.reason)
        self._budget.add(trial.runs.values(), trial.parameters)
        self._consecutive_failures = self._consecutive_failures + 1 if trial.state == "failed" else 0
        self._run_seconds = self._estimate_run_seconds()
        self._time.save()
