"""The data of a sweep's report. The sweep fills it in, and the console and the HTML page show it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from mlrl.core.events import SCORE
from mlrl.report.sweep.verdict import Confirmation
from mlrl.runs.curves import MetricSeries
from mlrl.runs.records import BehaviorSummary, total_cut_note


@dataclass(frozen=True)
class ObjectiveInfo:
    name: str
    maximize: bool = True
    definition: str = ""


@dataclass(frozen=True)
class TrialRecord:
    number: int
    run: str
    """The id of the trial's run."""
    state: Literal["complete", "pruned", "failed"]
    parameters: Mapping[str, Any]
    values: Sequence[float] = ()
    """One for each objective if the trial is complete. A pruned trial may have only the first."""
    reason: str = ""
    """Why it failed, or when it was pruned."""
    origin: str = ""
    """Where its values came from, unless the sampler chose them."""


@dataclass(frozen=True)
class Candidate:
    """The user's settings or a finalist, trained again on unseen seeds."""

    parameters: Mapping[str, Any]
    """Its value for each searched key."""
    runs: Sequence[str] = ()
    """The ids of its confirmation runs."""
    curves: Sequence[MetricSeries] = ()
    """One for each finished run."""
    finals: Sequence[float] = ()
    """Those runs' final scores, whatever the objective is."""
    by_game: Mapping[str, float] = field(default_factory=dict)
    """With several games, the mean of the objective in each, in that game's units."""


@dataclass(frozen=True)
class SweepReport:
    name: str
    objectives: Sequence[ObjectiveInfo]
    """One or two. The first is the one that was confirmed."""
    confirmation: Confirmation
    candidates: Mapping[str, Candidate]
    """By the labels in `confirmation`. The user's settings are under `verdict.BASELINE`."""
    trials: Sequence[TrialRecord]
    command: str
    """The command that trains the winner."""
    command_folder: str = ""
    """Where the command works, since it and the settings may hold relative paths."""
    facts: Sequence[str] = ()
    """The game, the trainer and the date."""
    importance: Mapping[str, float] = field(default_factory=dict)
    """The importance of each searched key, from 0 to 1."""
    trial_steps: int | None = None
    """Set when trials and confirmation runs were shorter than a full run."""
    curve_metric: str = SCORE
    """The metric of the candidates' curves."""
    confirmed_by: ObjectiveInfo | None = None
    """Set when the confirmation measured something other than the first objective."""
    results: Mapping[str, BehaviorSummary] = field(default_factory=dict)
    """The final result of each trial and confirmation run, by run id."""
    searched: Sequence[str] = ()
    """The keys of the space. A trial may change others too."""
    cost: float | None = None
    """The steps of all runs, in units of one complete run."""
    games: Sequence[str] = ()
    """Their names, if there are several."""

    def cut_note(self, runs: Sequence[str]) -> str:
        """Says how many episodes behind these runs' final scores were cut short, if any were."""
        return total_cut_note([self.results[run] for run in runs if run in self.results])

    @property
    def cut_warning(self) -> str:
        note = self.cut_note(list(self.results))
        return note and f"Some scores cover only part of an episode{note}."

    @property
    def confirmed(self) -> ObjectiveInfo:
        return self.confirmed_by or self.objectives[0]

    @property
    def shows_finals(self) -> bool:
        """Whether the final scores differ from the confirmed objective, and so need their own column."""
        scores = self.confirmation.scores
        return any(each.finals and each.finals != scores[label] for label, each in self.candidates.items())

    def ranked(self) -> list[TrialRecord]:
        """The complete trials, best first by the first objective."""
        complete = [trial for trial in self.trials if trial.state == "complete"]
        return sorted(complete, key=lambda trial: trial.values[0], reverse=self.objectives[0].maximize)

    def pareto_front(self) -> list[TrialRecord]:
        """The complete trials that no other trial dominates."""
        trials = self.ranked()
        signs = [1 if objective.maximize else -1 for objective in self.objectives]
        values = np.array([np.multiply(trial.values, signs) for trial in trials])
        return [
            trial
            for trial, value in zip(trials, values, strict=True)
            if not ((values >= value).all(axis=1) & (values > value).any(axis=1)).any()
        ]
