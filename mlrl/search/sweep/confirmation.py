"""The second half of a sweep: the finalists and the user's own settings, on unseen seeds."""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from mlrl.core.errors import InputError, NonFiniteError
from mlrl.runs.folder import RunFolder
from mlrl.search.progress import RunProgress
from mlrl.search.runner import Crew, Schedule
from mlrl.search.space import Parameters
from mlrl.search.sweep.plan import Plan
from mlrl.search.sweep.time_budget import Clock
from mlrl.search.workers.messages import INTERRUPTED, Done, Job, Report

FIRST_SEED = 1_000_000
"""Added to the user's seed. Trial n adds n, and no sweep has this many."""


@dataclass
class Entrant:
    parameters: Parameters | None
    """None for the user's own settings."""
    values: dict[str, float | None] = field(default_factory=dict)
    """The first objective of each run that ended, by the run's name. None if it failed."""


class Confirming(Schedule):
    """Runs go seed by seed, so that a time budget that ends early leaves all with equally many."""

    def __init__(self, plan: Plan, crew: Crew, clock: Clock, entrants: Mapping[str, Entrant]) -> None:
        self._plan, self._crew, self._clock = plan, crew, clock
        self._waiting: deque[tuple[str, Entrant, int]] = deque()
        self._entrants: dict[str, Entrant] = {}
        first = plan.base.seed + FIRST_SEED
        for seed in range(first, first + plan.sweep.confirm_seeds):
            for label, entrant in entrants.items():
                name = f"confirm-{label}-{seed}"
                self._entrants[name] = entrant
                if crew.parent.status(name) in ("finished", "failed"):
                    self._record(name, RunFolder(crew.parent.folder.path / name))
                else:
                    self._waiting.append((name, entrant, seed))
        if self._entrants:
            crew.watcher.start_stage(
                "Confirmation", len(self._entrants) - len(self._waiting), len(self._entrants)
            )

    def next_job(self) -> tuple[Job, RunProgress] | None:
        if self.over():
            return None
        name, entrant, seed = self._waiting.popleft()
        job = self._crew.parent.job(
            name, self._plan.trial_config(entrant.parameters, seed), self._plan.sweep.behavior
        )
        return job, RunProgress(name, entrant.parameters or self._plan.own)

    def over(self) -> bool:
        return not self._waiting or self._clock.left < 0

    def heard(self, report: Report) -> str | None:
        self._clock.save(always=False)
        return INTERRUPTED if self._clock.left < 0 and report.step < report.max_steps else None

    def ended(self, job: Job, row: RunProgress, done: Done) -> RunProgress:
        self._clock.save()
        if self._crew.parent.status(job.name) == "interrupted":
            return replace(row, state="stopped", note="out of time")
        if failure := self._record(job.name, job.folder):
            return replace(row, state="failed", note=done.error or failure)
        return replace(row, state="complete", value=self._entrants[job.name].values[job.name])

    def seconds_left(self, run_seconds: float) -> float:
        return min(self._crew.rounds(len(self._waiting)) * run_seconds, max(self._clock.left, 0))

    def _record(self, name: str, folder: RunFolder) -> str | None:
        """Returns why the run counts as failed, if it does."""
        values = self._entrants[name].values
        values[name] = None
        if self._crew.parent.status(name) == "failed":
            return "failed"
        try:
            values[name] = self._plan.measure(folder)[0]
        except (InputError, NonFiniteError) as error:
            return str(error)
        return None
