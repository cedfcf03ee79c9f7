"""The first half of a sweep: trials until the budget is spent, and then the choice of finalists."""

import math
from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import Final

from mlrl.core.errors import InputError, MlrlError, NonFiniteError
from mlrl.report.sweep import TrialRecord
from mlrl.search.group import trial_name
from mlrl.search.progress import RunProgress
from mlrl.search.runner import Crew, Schedule
from mlrl.search.sweep.plan import Plan
from mlrl.search.sweep.study import Study
from mlrl.search.sweep.time_budget import Clock
from mlrl.search.workers.messages import Done, Job, Report

PRUNED: Final = "pruned"
_FIRST_FAILURES = 5
"""When this many have failed and none has worked, the fault is not in the searched values."""
_FAILURES_IN_A_ROW = 25
_SLACK = 1.15
"""How much longer than their trials the confirmation runs are assumed to take."""
_CONFIRMATION_SHARE = 0.75
"""The most of a time budget that is kept back from the search."""


class Search(Schedule):
    def __init__(self, plan: Plan, study: Study, crew: Crew, clock: Clock) -> None:
        self._plan, self._study, self._crew, self._clock = plan, study, crew, clock
        self._resumed = deque(study.unfinished())
        self._numbers: dict[str, int] = {}
        """Of the running trials, by name."""
        self._reasons: dict[str, str] = {}
        self._states = Counter(trial.state for trial in study.ended.values())
        self._streak = 0
        """Failures since the last trial that worked, in this sitting."""
        self._exhausted = False
        stop_score = plan.trial_config(None, 0)["stop"]["score"]
        self._stop_score = math.inf if stop_score is None else stop_score
        self._cost = self._run_seconds()

    @property
    def counted(self) -> int:
        """Failed trials are not part of the budget."""
        return self._states["complete"] + self._states[PRUNED]

    @property
    def stop_reason(self) -> str:
        if self.counted >= self._study.budget or self._exhausted:
            return "trials"
        return "failures" if self._failing else "minutes"

    def next_job(self) -> tuple[Job, RunProgress] | None:
        while not self.over():
            number = self._resumed.popleft() if self._resumed else self._study.ask()
            if number is None:
                self._exhausted = True
                break
            row = RunProgress(trial_name(number), self._study.parameters(number))
            try:
                config = self._plan.trial_config(
                    dict(row.parameters) if number else None, self._plan.base.seed + number
                )
            except InputError as error:  # Each value is valid alone, but not these together.
                self._crew.watcher.update(self._tell(number, row, "failed", reason=str(error)))
                continue
            self._numbers[row.name] = number
            return self._crew.parent.job(row.name, config, self._plan.sweep.behavior), row
        return None

    def over(self) -> bool:
        begun = self.counted + self._crew.busy
        if self._resumed:
            return False
        if self._exhausted or self._failing or begun >= self._study.budget:
            return True
        needed = self._cost if begun <= self._plan.sweep.finalists else self._cost + self._reserve
        return begun > 0 and self._clock.left < needed

    def heard(self, report: Report) -> str | None:
        number = self._numbers[report.name]
        self._clock.save(always=False)
        lags = report.score is not None and self._study.lags(
            number, report.step // self._plan.rules.interval, report.score
        )
        has_finalist = number > 0 and self._states["complete"] > 1
        arrived = report.score is not None and report.score >= self._stop_score
        if arrived or report.step >= report.max_steps:
            return None
        if lags:
            self._reasons[report.name] = f"lagged at step {report.step:,}"
        elif self._clock.left < (self._reserve if has_finalist else 0):
            self._reasons[report.name] = f"out of time at step {report.step:,}"
        return PRUNED if report.name in self._reasons else None

    def ended(self, job: Job, row: RunProgress, done: Done) -> RunProgress:
        number, reason = self._numbers.pop(job.name), self._reasons.pop(job.name, "")
        if done.error:
            return self._tell(number, row, "failed", reason=done.error)
        if (summary := job.folder.summary()) and summary.stop_reason == PRUNED:
            return self._tell(number, row, PRUNED, reason=reason)
        try:
            values = self._plan.measure(job.folder)
        except (InputError, NonFiniteError) as error:
            if number == 0 and isinstance(error, InputError):
                raise  # The objective or the behavior is misspelt.
            return self._tell(number, row, "failed", reason=str(error))
        return self._tell(number, replace(row, value=values[0]), "complete", values, seconds=done.seconds)

    def seconds_left(self, run_seconds: float) -> float:
        waiting = max(self._study.budget - self.counted - self._crew.busy, 0)
        seconds = (
            self._crew.rounds(waiting) + self.confirmation_rounds(self._plan.sweep.finalists)
        ) * run_seconds
        return min(seconds, max(self._clock.left, 0))

    def confirmation_rounds(self, finalists: int) -> int:
        return math.ceil(self._plan.sweep.confirm_seeds * (finalists + 1) / self._crew.pool.size)

    def finalists(self) -> list[int]:
        """The best trials but the user's own: as many as there is time to confirm, and at least one."""
        ended = self._study.ended
        ranked = rank(list(ended.values()), self._plan.sweep.objectives[0].maximize)
        if self._plan.sweep.confirm_seeds:  # If too few were left to finish, a slow starter gets its chance.
            ranked += [ended[number] for number in self._study.standings() if ended[number].state == PRUNED]
        elif not ranked or ranked[0].parameters == self._plan.own:
            return []
        seen = [self._plan.own]
        best: list[int] = []
        for trial in ranked:
            if len(best) < self._plan.sweep.finalists and trial.parameters not in seen:
                seen.append(dict(trial.parameters))
                best.append(trial.number)
        count = self._plan.sweep.finalists
        while count > 1 and self.confirmation_rounds(count) * self._cost > self._clock.left:
            count -= 1
        return best[:count]

    def require_progress(self) -> None:
        if self._failing and not self.counted:
            reasons = Counter(trial.reason for trial in self._study.ended.values())
            listed = "".join(f"\n  {count} of them: {reason}" for reason, count in reasons.most_common(3))
            raise MlrlError(
                f"the first {self._states['failed']} trials all failed, so the sweep stopped.{listed}"
            )

    @property
    def _failing(self) -> bool:
        if not self.counted:
            return self._streak >= _FIRST_FAILURES or (self._exhausted and self._streak > 0)
        return self._streak >= _FAILURES_IN_A_ROW

    @property
    def _reserve(self) -> float:
        needed = self.confirmation_rounds(self._plan.sweep.finalists) * self._cost * _SLACK
        return min(needed, _CONFIRMATION_SHARE * self._clock.budget)

    def _run_seconds(self) -> float:
        """What a confirmation run would take: the mean over the user's settings and the leading trials."""
        if not self._plan.sweep.minutes:
            return 0
        leaders = rank(list(self._study.ended.values()), self._plan.sweep.objectives[0].maximize)
        chosen = [
            trial
            for place, trial in enumerate(leaders)
            if place < self._plan.sweep.finalists or not trial.number
        ]
        return fmean([self._study.note(trial.number, "seconds") for trial in chosen] or [0])

    def _tell(
        self, number: int, row: RunProgress, state: str, values: Sequence[float] = (), **notes: object
    ) -> RunProgress:
        trial = self._study.tell(number, state, values, **notes)
        self._states[trial.state] += 1
        self._streak = self._streak + 1 if state == "failed" else 0
        self._cost = self._run_seconds()
        self._clock.save()
        return replace(row, state=trial.state, note=trial.reason)


def rank(trials: Sequence[TrialRecord], maximize: bool) -> list[TrialRecord]:
    """The complete trials, best first. Trials with the same values count once, by their mean."""
    alike: dict[str, list[TrialRecord]] = {}
    for trial in sorted(trials, key=lambda trial: trial.number):
        if trial.state == "complete":
            alike.setdefault(repr(trial.parameters), []).append(trial)
    groups = sorted(alike.values(), key=lambda group: fmean(t.values[0] for t in group), reverse=maximize)
    return [group[0] for group in groups]
