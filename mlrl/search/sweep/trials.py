"""The first phase of a sweep: trials run until the budget is spent, and the best become finalists."""

import math
from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import Final

from mlrl.core.errors import InputError, MlrlError, NonFiniteError
from mlrl.search.group import trial_name
from mlrl.search.runner import JobRunner, JobSource, RunProgress
from mlrl.search.sweep.plan import SweepPlan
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


class SearchPhase(JobSource):
    def __init__(self, plan: SweepPlan, study: SweepStudy, runner: JobRunner, time: TimeBudget) -> None:
        self._plan, self._study, self._runner, self._time = plan, study, runner, time
        self._to_resume = deque(study.unfinished())
        self._trial_numbers: dict[str, int] = {}
        self._prune_reasons: dict[str, str] = {}
        self._consecutive_failures = 0
        self._grid_exhausted = False
        stop_score = plan.trial_config(None, 0)["stop"]["score"]
        self._stop_score = math.inf if stop_score is None else stop_score
        self._run_seconds = self._estimate_run_seconds()

    @property
    def stop_reason(self) -> str:
        if self._study.budget_used >= self._study.budget or self._grid_exhausted:
            return "trials"
        return "failures" if self._too_many_failures else "minutes"

    def exhausted(self) -> bool:
        started = self._study.budget_used + self._runner.active_jobs
        if self._to_resume:
            return False
        if self._grid_exhausted or self._too_many_failures or started >= self._study.budget:
            return True
        reserved = self._reserved_seconds if started > self._plan.sweep.finalists else 0
        return started > 0 and self._time.left < self._run_seconds + reserved

    def next_job(self) -> tuple[Job, RunProgress] | None:
        while not self.exhausted():
            number = self._to_resume.popleft() if self._to_resume else self._study.ask()
            if number is None:
                self._grid_exhausted = True
                break
            parameters = self._study.parameters(number)
            progress = RunProgress(trial_name(number), parameters)
            try:
                config = self._plan.trial_config(
                    parameters if number else None, self._plan.base.seed + number
                )
            except InputError as error:  # Each value is valid alone, but the combination is not.
                self._runner.display.update(self._tell(number, progress, "failed", reason=str(error)))
                continue
            self._trial_numbers[progress.name] = number
            job = self._runner.group.make_job(progress.name, config, parameters, self._plan.sweep.behavior)
            return job, progress
        return None

    def on_report(self, report: ProgressReport) -> str | None:
        number, score = self._trial_numbers[report.name], report.score
        self._time.save_if_due()
        evaluation = report.step // self._plan.constraints.eval_interval
        prune = score is not None and evaluation > 0 and self._study.should_prune(number, evaluation, score)
        if report.step >= report.max_steps or (score is not None and score >= self._stop_score):
            return None
        has_finalist = number > 0 and self._study.counts["complete"] > 1
        if prune:
            self._prune_reasons[report.name] = f"lagged at step {report.step:,}"
        elif self._time.left < (self._reserved_seconds if has_finalist else 0):
            self._prune_reasons[report.name] = f"out of time at step {report.step:,}"
        return _PRUNED if report.name in self._prune_reasons else None

    def on_result(self, job: Job, progress: RunProgress, result: JobResult) -> RunProgress:
        is_baseline = self._trial_numbers[job.name] == 0
        progress = self._record(job, progress, result)
        if is_baseline and self._plan.sweep.stop_on_game_error:
            self._require_sound_game(job)
        return progress

    def _require_sound_game(self, baseline: Job) -> None:
        """Only the user's own settings count, since a poor trial may never find a reward that they do."""
        summary = baseline.folder.summary()
        if errors := [each for each in (summary.findings if summary else ()) if each.severity == "error"]:
            self._runner.group.summary.update(findings=errors)
            listed = "".join(f"\n  {each.id} ({each.behavior}): {each.message}" for each in errors)
            raise MlrlError(
                f"the sweep stopped, because its first trial found a fault in the game.{listed}\n"
                "To go on anyway, add run.resume=true sweep.stop_on_game_error=false."
            )

    def _record(self, job: Job, progress: RunProgress, result: JobResult) -> RunProgress:
        number, reason = self._trial_numbers.pop(job.name), self._prune_reasons.pop(job.name, "")
        if result.error:
            return self._tell(number, progress, "failed", reason=result.error)
        if (summary := job.folder.summary()) and summary.stop_reason == _PRUNED:
            if progress.value is not None and self._plan.sweep.objectives[0].is_a_score:
                self._plan.record_objectives(job.folder, [progress.value])  # Its last score, as in Optuna.
            return self._tell(number, progress, _PRUNED, reason=reason)
        try:
            values = self._plan.measure(job.folder)
        except (InputError, NonFiniteError) as error:
            if number == 0 and isinstance(error, InputError):
                raise  # The objective or the behavior is misspelled, so every trial would fail.
            return self._tell(number, progress, "failed", reason=str(error))
        self._plan.record_objectives(job.folder, values)
        progress = replace(progress, value=values[0])
        return self._tell(number, progress, "complete", values, seconds=result.seconds)

    def seconds_left(self, run_seconds: float) -> float:
        waiting = max(self._study.budget - self._study.budget_used - self._runner.active_jobs, 0)
        rounds = self._runner.rounds_left(waiting) + self._confirmation_rounds(self._plan.sweep.finalists)
        return min(rounds * run_seconds, max(self._time.left, 0))

    def finalists(self) -> list[int]:
        """The best trials other than the baseline: as many as there is time to confirm, or at least one."""
        ranked = self._study.ranked_complete()
        if self._plan.sweep.confirm_seeds:  # Pruned trials fill in if too few completed.
            ranked += [trial for trial in self._study.ranked_by_progress() if trial.state == _PRUNED]
        elif not ranked or ranked[0].parameters == self._plan.baseline:
            return []
        count = self._plan.sweep.finalists
        while count > 1 and self._confirmation_rounds(count) * self._run_seconds > self._time.left:
            count -= 1
        seen, best = [self._plan.baseline], list[int]()
        for trial in ranked:
            if len(best) < count and trial.parameters not in seen:
                seen.append(dict(trial.parameters))
                best.append(trial.number)
        return best

    def raise_if_all_failed(self) -> None:
        if self._too_many_failures and not self._study.budget_used:
            reasons = Counter(trial.reason for trial in self._study.ended.values())
            listed = "".join(f"\n  {count} of them: {reason}" for reason, count in reasons.most_common(3))
            raise MlrlError(f"the first {reasons.total()} trials all failed, so the sweep stopped.{listed}")

    @property
    def _too_many_failures(self) -> bool:
        if self._study.budget_used:
            return self._consecutive_failures >= _MAX_CONSECUTIVE_FAILURES
        return self._consecutive_failures >= (1 if self._grid_exhausted else _MAX_INITIAL_FAILURES)

    @property
    def _reserved_seconds(self) -> float:
        needed = self._confirmation_rounds(self._plan.sweep.finalists) * self._run_seconds
        return min(needed * _CONFIRMATION_SLOWDOWN, _MAX_CONFIRMATION_SHARE * self._time.total)

    def _confirmation_rounds(self, finalists: int) -> int:
        return math.ceil(self._plan.sweep.confirm_seeds * (finalists + 1) / self._runner.pool.size)

    def _estimate_run_seconds(self) -> float:
        """The mean duration of the baseline and the leading trials. Only a time budget needs it."""
        if not self._plan.sweep.minutes:
            return 0
        durations = [
            self._study.trial_seconds(trial.number)
            for place, trial in enumerate(self._study.ranked_complete())
            if place < self._plan.sweep.finalists or trial.number == 0
        ]
        return fmean(durations or [0])

    def _tell(
        self, number: int, progress: RunProgress, state: str, values: Sequence[float] = (), **attrs: object
    ) -> RunProgress:
        trial = self._study.tell(number, state, values, **attrs)
        self._consecutive_failures = self._consecutive_failures + 1 if state == "failed" else 0
        self._run_seconds = self._estimate_run_seconds()
        self._time.save()
        return replace(progress, state=trial.state, note=trial.reason)
