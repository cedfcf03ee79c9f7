"""The Optuna study, which proposes and prunes trials, and stores the state that a sweep resumes from."""

import math
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

import optuna
from optuna import pruners, samplers
from optuna.storages import BaseStorage, InMemoryStorage
from optuna.trial import FrozenTrial, TrialState

from mlrl.core.seeding import derive_seed
from mlrl.report.comparison.study import Reference
from mlrl.report.sweep.record import TrialRecord
from mlrl.search.group import trial_name
from mlrl.search.space import Parameters, Space
from mlrl.search.sweep.objectives import EVALS_PER_TRIAL
from mlrl.search.sweep.proposals import Proposal, Proposer, identity
from mlrl.search.sweep.settings import SweepSettings
from mlrl.search.sweep.storage import STUDY_NAME
from mlrl.utils.clock import awake_seconds

_STATES: dict[TrialState, Any] = {
    TrialState.COMPLETE: "complete",
    TrialState.PRUNED: "pruned",
    TrialState.FAIL: "failed",
}
_STARTUP_TRIALS = 6
"""The number of random trials before the sampler's model guides the search."""
_OVERHEAD_SECONDS, _OVERHEAD_SHARE = 10, 0.1
"""The smaller of these two is taken off a time budget, for starting up and writing the report."""
_SAVE_INTERVAL_SECONDS = 30


class SweepStudy:
    """Trial 0 is the baseline. Only one process at a time may use a study.

    A trial's user attribute `parameters` has every value that it trained with, also those that Optuna has no
    distribution for. With several games, Optuna gets each game's value as an objective of its own.
    """

    def __init__(
        self,
        sweep: SweepSettings,
        proposer: Proposer,
        seed: int,
        storage: BaseStorage | None = None,
        name: str = STUDY_NAME,
    ) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._sweep, self._proposer, self._space = sweep, proposer, proposer.space
        self._storage = storage or InMemoryStorage()
        self._running: dict[int, optuna.Trial] = {}
        with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
            objectives = sweep.objectives * sweep.games
            self._study = optuna.create_study(
                storage=self._storage,
                study_name=name,
                directions=["maximize" if each.maximize else "minimize" for each in objectives],
                pruner=_make_pruner(sweep.pruner_name),
                load_if_exists=True,
            )
            games = [f", game {number}" for number in range(1, sweep.games + 1)] if sweep.games > 1 else [""]
            self._study.set_metric_names([each.title + game for each in sweep.objectives for game in games])
            # The seed depends on the number of trials, so that a resumed sweep does not repeat its samples.
            sampler_seed = derive_seed(seed, "sampler", len(self._trials()))
            self._study.sampler = _make_sampler(sweep.sampler, sampler_seed)
        self.ended = {each.number: self._to_record(each) for each in self._trials(*_STATES)}
        self._normalize()
        self.counts = Counter(trial.state for trial in self.ended.values())
        self._tried = {each.user_attrs.get("proposal", "") for each in self._trials()}
        self._tried |= {identity(trial.parameters) for trial in self.ended.values()}

    @property
    def budget_used(self) -> int:
        return self.counts["complete"] + self.counts["pruned"]

    def unfinished(self) -> list[int]:
        return [each.number for each in self._trials(TrialState.RUNNING)]

    def has_tried(self, proposal: Proposal) -> bool:
        return proposal.identity in self._tried

    def ask(self) -> int | None:
        """Start a trial and return its number, or None when a grid has no point left."""
        if not self._trials(TrialState.WAITING):
            ranked = self.ranked_complete() if self._proposer.local else []
            best = ranked[0].parameters if ranked else None
            proposal = self._proposer.propose(len(self._trials()), self._tried, best)
            if proposal is None:
                return None
            attrs = {"parameters": proposal.parameters, "sampled": list(proposal.sampled)}
            attrs |= {"origin": proposal.origin, "proposal": proposal.identity}
            self._study.enqueue_trial(self._space.encode(proposal.parameters), attrs)
            self._tried.add(proposal.identity)
        trial = self._study.ask()
        self._running[trial.number] = trial
        return trial.number

    def parameters(self, number: int) -> Parameters:
        """Return a running trial's values, and sample any that it does not have yet."""
        trial = self._running_trial(number)
        # The trials of mlrl 0.1.0 have neither attribute.
        parameters = dict(trial.user_attrs.get("parameters", {} if number else self._proposer.baseline))
        sampled = trial.user_attrs.get("sampled", self._space.keys if number else ())
        fixed = self._space.encode(parameters)
        with warnings.catch_warnings(action="ignore"):  # Optuna warns of a fixed value beyond its range.
            for dimension in self._space.dimensions:
                if dimension.name in fixed:
                    dimension.suggest(trial)
                elif dimension.key in sampled and dimension.applies(parameters):
                    parameters[dimension.key] = dimension.decode(dimension.suggest(trial))
        parameters = {key: parameters[key] for key in self._space.keys if key in parameters} | parameters
        trial.set_user_attr("parameters", parameters)
        self._tried.add(identity(parameters))
        return parameters

    def origin(self, number: int) -> str:
        return self._running_trial(number).user_attrs.get("origin", "")

    def should_prune(self, number: int, evaluation: int, score: float) -> bool:
        """Report a trial's score at its nth evaluation, and return whether to prune the trial."""
        if len(self._sweep.objectives) > 1 or self._sweep.runs_per_trial > 1:
            return False
        trial = self._running_trial(number)
        with warnings.catch_warnings(action="ignore"):  # A resumed trial may repeat an evaluation.
            trial.report(score if self._sweep.maximize else -score, evaluation)
        return trial.should_prune() and number > 0

    def tell(self, number: int, state: str, values: Sequence[float] = (), **attrs: Any) -> TrialRecord:
        """End a trial as `complete`, `pruned` or `failed`. `attrs` become its user attributes."""
        trial = self._running_trial(number)
        for name, value in attrs.items():
            trial.set_user_attr(name, value)
        del self._running[number]
        told = self._study.tell(trial, list(values) or None, {v: k for k, v in _STATES.items()}[state])
        self.ended[number] = self._to_record(told)
        self._normalize()
        self.counts[self.ended[number].state] += 1
        return self.ended[number]

    def references(self) -> list[Reference]:
        """For each game, the lowest and the highest value of the complete trials."""
        by_game = zip(*(trial.values for trial in self._trials(TrialState.COMPLETE)), strict=True)
        return [Reference(min(values), max(values)) for values in by_game]

    def trial_seconds(self, number: int) -> float:
        return self._storage.get_trial_user_attrs(self._trial_id(number))["seconds"]

    def user_attr(self, name: str) -> Any:
        return self._study.user_attrs.get(name)

    def set_user_attr(self, name: str, value: Any) -> None:
        self._study.set_user_attr(name, value)

    def ranked_complete(self) -> list[TrialRecord]:
        """The complete trials, best first. Trials with the same parameters count once, by their mean."""
        repeats: dict[str, list[TrialRecord]] = {}
        for _, trial in sorted(self.ended.items()):
            if trial.state == "complete":
                repeats.setdefault(identity(trial.parameters), []).append(trial)
        sign = -1 if self._sweep.maximize else 1
        ranked = sorted(repeats.values(), key=lambda trials: sign * fmean(each.values[0] for each in trials))
        return [trials[0] for trials in ranked]

    def ranked_by_progress(self) -> list[TrialRecord]:
        """The complete and pruned trials, best first. A pruned trial ranks by how long it lasted."""
        sign = 1 if self._sweep.maximize else -1

        def rank_key(trial: FrozenTrial) -> tuple[float, ...]:
            reached = math.inf if trial.state == TrialState.COMPLETE else trial.last_step or 0
            values = trial.values if self._sweep.games == 1 else self.ended[trial.number].values
            return reached, sign * values[0] if values else -math.inf

        trials = self._trials(TrialState.COMPLETE, TrialState.PRUNED)
        return [self.ended[trial.number] for trial in sorted(trials, key=rank_key, reverse=True)]

    def importance(self) -> dict[str, float]:
        """Each parameter's importance. It is computed from ranks, so that pruned trials count too."""
        by_number = self._trials()
        ranked = self.ranked_by_progress()
        if len(ranked) < 10 or len(self._space.dimensions) < 2:
            return {}
        ranks = optuna.create_study(direction="minimize")
        for rank, record in enumerate(ranked):
            trial = by_number[record.number]
            inside = self._space.encode(self._space.inside(record.parameters))
            params = {name: value for name, value in trial.params.items() if name in inside}
            distributions = {name: trial.distributions[name] for name in params}
            ranks.add_trial(optuna.create_trial(params=params, distributions=distributions, value=rank))
        with warnings.catch_warnings(action="ignore"):
            # The default looks at the top tenth, which in a small sweep is one or two trials.
            evaluator = optuna.importance.PedAnovaImportanceEvaluator(target_quantile=0.5)
            shares = optuna.importance.get_param_importances(ranks, evaluator=evaluator)
        return {key: float(share) for key, share in shares.items()}

    def _normalize(self) -> None:
        """With several games, a trial's value is the mean of its normalized ones, so new trials change it."""
        if self._sweep.games > 1:
            references = self.references()
            for trial in self._trials(TrialState.COMPLETE):
                value = mean_normalized(trial.values, references)
                self.ended[trial.number] = replace(self.ended[trial.number], values=[value])

    def _trials(self, *states: TrialState) -> list[FrozenTrial]:
        return self._study.get_trials(deepcopy=False, states=states or None)

    def _running_trial(self, number: int) -> optuna.Trial:
        if number not in self._running:
            self._running[number] = optuna.Trial(self._study, self._trial_id(number))
        return self._running[number]

    def _trial_id(self, number: int) -> int:
        study_id = self._storage.get_study_id_from_name(self._study.study_name)
        return self._storage.get_trial_id_from_study_id_trial_number(study_id, number)

    def _to_record(self, trial: FrozenTrial) -> TrialRecord:
        number = trial.number
        parameters = trained_parameters(trial, self._space) if number else self._proposer.baseline
        values = trial.values or []
        if trial.state == TrialState.PRUNED and not self._sweep.maximize:
            values = []  # Optuna holds its last score, which is not in the objective's units.
        notes = trial.user_attrs.get("reason", ""), trial.user_attrs.get("origin", "")
        return TrialRecord(number, trial_name(number), _STATES[trial.state], parameters, values, *notes)


def trained_parameters(trial: FrozenTrial, space: Space) -> Parameters:
    """A trial of mlrl 0.1.0 has only Optuna's values."""
    recorded = trial.user_attrs.get("parameters")
    return space.sample(lambda each: trial.params[each.name]) if recorded is None else recorded


def mean_normalized(values: Sequence[float], references: Sequence[Reference]) -> float:
    return fmean(each.normalize([value])[0] for value, each in zip(values, references, strict=True))


class TimeBudget:
    """The time that a sweep has spent and has left. It is saved in the study, so it carries over a resume."""

    def __init__(self, study: SweepStudy, minutes: float | None) -> None:
        self._study = study
        self._last_saved = awake_seconds()
        self._start = self._last_saved - (study.user_attr("seconds") or 0)
        allowed = 60 * minutes if minutes else math.inf
        self.total = allowed - min(_OVERHEAD_SECONDS, _OVERHEAD_SHARE * allowed)

    @property
    def spent(self) -> float:
        return awake_seconds() - self._start

    @property
    def left(self) -> float:
        return self.total - self.spent

    def save(self) -> None:
        self._study.set_user_attr("seconds", round(self.spent, 3))
        self._last_saved = awake_seconds()

    def save_if_due(self) -> None:
        if awake_seconds() > self._last_saved + _SAVE_INTERVAL_SECONDS:
            self.save()


def _make_sampler(name: str, seed: int) -> samplers.BaseSampler:
    if name in ("random", "grid"):
        return samplers.RandomSampler(seed)
    tpe = samplers.TPESampler(n_startup_trials=_STARTUP_TRIALS, seed=seed, multivariate=True, group=True)
    # CMA-ES and GP fall back to TPE for conditional keys, and CMA-ES also for categorical ones.
    fallback: dict[str, Any] = {"independent_sampler": tpe, "warn_independent_sampling": False, "seed": seed}
    if name == "cmaes":
        return samplers.CmaEsSampler(consider_pruned_trials=True, **fallback)
    if name == "gp":
        return samplers.GPSampler(n_startup_trials=_STARTUP_TRIALS, **fallback)
    return tpe


def _make_pruner(name: str) -> pruners.BasePruner:
    """A pruner's step is one evaluation."""
    return {
        "halving": pruners.SuccessiveHalvingPruner(min_resource=2, reduction_factor=2),
        "median": pruners.MedianPruner(n_startup_trials=3, n_warmup_steps=2),
        "hyperband": pruners.HyperbandPruner(
            min_resource=1, max_resource=EVALS_PER_TRIAL, reduction_factor=2
        ),
        "none": pruners.NopPruner(),
    }[name]
