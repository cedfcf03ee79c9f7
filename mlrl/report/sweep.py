"""What a sweep's report shows. The sweep fills it in, and `pages.write_sweep_report` draws it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from mlrl.core.events import SCORE
from mlrl.report.statistics import Curve
from mlrl.report.verdict import Confirmation


@dataclass(frozen=True)
class ObjectiveInfo:
    name: str
    maximize: bool = True


@dataclass(frozen=True)
class TrialRecord:
    number: int
    run: str
    """The id of its run."""
    state: Literal["complete", "pruned", "failed"]
    parameters: Mapping[str, Any]
    values: Sequence[float] = ()
    """One for each objective, when complete. A pruned trial may have its last value of the first."""
    reason: str = ""
    """Why it failed, or when it was pruned."""


@dataclass(frozen=True)
class Candidate:
    """The user's settings or a finalist, as trained on unseen seeds."""

    parameters: Mapping[str, Any]
    """Its value for each searched key."""
    runs: Sequence[str] = ()
    """The ids of its confirmation runs."""
    curves: Sequence[Curve] = ()
    """One for each finished run."""
    finals: Sequence[float] = ()
    """Those runs' final scores, whatever the objective is."""


@dataclass(frozen=True)
class SweepReport:
    name: str
    objectives: Sequence[ObjectiveInfo]
    """One or two. The first is the one that was confirmed."""
    confirmation: Confirmation
    candidates: Mapping[str, Candidate]
    """By the labels in `confirmation`, so with the user's settings under `verdict.BASELINE`."""
    trials: Sequence[TrialRecord]
    command: str
    """The command that trains the winner."""
    importance: Mapping[str, float] = field(default_factory=dict)
    """Each searched key's share, from 0 to 1."""
    trial_steps: int | None = None
    """Set when trials and confirmation runs were shorter than a full run."""
    curve_metric: str = SCORE
    """What the candidates' curves hold."""
    confirmed_by: ObjectiveInfo | None = None
    """Set when the confirmation measured something other than the first objective."""

    @property
    def confirmed(self) -> ObjectiveInfo:
        return self.confirmed_by or self.objectives[0]

    @property
    def shows_finals(self) -> bool:
        """Whether the final scores say something that the confirmed objective does not."""
        scores = self.confirmation.scores
        return any(each.finals and each.finals != scores[label] for label, each in self.candidates.items())

    def ranked(self) -> list[TrialRecord]:
        """The complete trials, best first by the first objective."""
        complete = [trial for trial in self.trials if trial.state == "complete"]
        return sorted(complete, key=lambda trial: trial.values[0], reverse=self.objectives[0].maximize)

    def pareto_front(self) -> list[TrialRecord]:
        """The complete trials that no other matches on every objective and beats on one."""
        trials = self.ranked()
        signs = [1 if objective.maximize else -1 for objective in self.objectives]
        merits = np.array([np.multiply(trial.values, signs) for trial in trials])
        return [
            trial
            for trial, merit in zip(trials, merits, strict=True)
            if not ((merits >= merit).all(axis=1) & (merits > merit).any(axis=1)).any()
        ]
