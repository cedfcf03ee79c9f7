"""The Optuna study, which proposes and prunes trials, and stores the state that a sweep resumes from."""

import math
import os
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import optuna
from filelock import FileLock
from optuna import pruners, samplers
from optuna.storages import InMemoryStorage, JournalStorage
from optuna.storages.journal import JournalFileBackend
from optuna.trial import FrozenTrial, TrialState

from mlrl.core import limits
from mlrl.core.errors import InputError
from mlrl.core.seeding import derive_seed, generator
from mlrl.report.sweep.record import TrialRecord
from mlrl.search.group import trial_name
from mlrl.search.space import Parameters, Space
from mlrl.search.sweep.objectives import EVALS_PER_TRIAL
from mlrl.search.sweep.settings import DEFAULT_TRIALS, SweepSettings
from mlrl.utils.clock import awake_seconds
from mlrl.utils.files import appending
from mlrl.utils.reading import read_lines

JOURNAL = "study.log"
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
    """Trial 0 is the baseline. Only one process at a time may use a study's journal."""

    def __init__(
        self, sweep: SweepSettings, space: Space, baseline: Parameters, seed: int, journal: Path | None = None
    ) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._sweep, self._space, self._baseline = sweep, space, baseline
        self._storage = _open_journal(journal) if journal else InMemoryStorage()
        grid = _shuffled_grid(space, baseline, seed) if sweep.sampler == "grid" else []
        self._planned = [baseline, *grid]
        """The trials whose values are fixed in advance."""
        self._running: dict[int, optuna.Trial] = {}
        with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
            self._study = optuna.create_study(
                storage=self._storage,
                study_name="mlrl",  # Hyperband picks its brackets by this name.
                directions=["maximize" if each.maximize else "minimize" for each in sweep.objectives],
                pruner=_make_pruner(sweep.pruner_name),
                load_if_exists=True,
            )
            self._study.set_metric_names([each.title for each in sweep.objectives])
            # The seed depends on the number of trials, so that a resumed sweep does not repeat its samples.
            sampler_seed = derive_seed(seed, "sampler", len(self._trials()))
            self._study.sampler = _make_sampler(sweep.sampler, sampler_seed)
        self.ended = {each.number: self._to_record(each) for each in self._trials() if each.state in _STATES}
        self.counts = Counter(trial.state for trial in self.ended.values())

    @property
    def budget(self) -> int:
        """The number of complete and pruned trials to run, unless the time runs out first."""
        if self._sweep.sampler == "grid":
            return min(self._sweep.trials or limits.RUNS, len(self._planned))
        return self._sweep.trials or (limits.RUNS if self._sweep.minutes else DEFAULT_TRIALS)

    @property
    def budget_used(self) -> int:
        return self.counts["complete"] + self.counts["pruned"]

    def unfinished(self) -> list[int]:
        return [each.number for each in self._trials(TrialState.RUNNING)]

    def ask(self) -> int | None:
        """Start a trial and return its number, or None when a grid has no point left."""
        if not self._trials(TrialState.WAITING):
            number = len(self._trials())
            if number < len(self._planned):
                self._study.enqueue_trial(self._space.encode(self._planned[number]))
            elif self._sweep.sampler == "grid":
                return None
        trial = self._study.ask()
        self._running[trial.number] = trial
        return trial.number

    def parameters(self, number: int) -> Parameters:
        """Return a running trial's values, and sample any that it does not have yet."""
        trial = self._running_trial(number)
        sampled = self._space.sample(lambda dimension: dimension.suggest(trial))
        return self._baseline if number == 0 else sampled

    def should_prune(self, number: int, evaluation: int, score: float) -> bool:
        """Report a trial's score at its nth evaluation, and return whether to prune the trial."""
        if len(self._sweep.objectives) > 1:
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
        record = self.ended[number] = self._to_record(told)
        self.counts[record.state] += 1
        return record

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
                repeats.setdefault(repr(trial.parameters), []).append(trial)
        sign = -1 if self._sweep.maximize else 1
        ranked = sorted(repeats.values(), key=lambda trials: sign * fmean(each.values[0] for each in trials))
        return [trials[0] for trials in ranked]

    def ranked_by_progress(self) -> list[TrialRecord]:
        """The complete and pruned trials, best first. A pruned trial ranks by how long it lasted."""
        sign = 1 if self._sweep.maximize else -1

        def rank_key(trial: FrozenTrial) -> tuple[float, ...]:
            reached = math.inf if trial.state == TrialState.COMPLETE else trial.last_step or 0
            return reached, sign * trial.values[0] if trial.values else -math.inf

        trials = self._trials(TrialState.COMPLETE, TrialState.PRUNED)
        return [self.ended[trial.number] for trial in sorted(trials, key=rank_key, reverse=True)]

    def importance(self) -> dict[str, float]:
        """Each parameter's importance. It is computed from ranks, so that pruned trials count too."""
        by_number = self._trials()
        trials = [by_number[trial.number] for trial in self.ranked_by_progress()]
        if len(trials) < 10 or len(self._space.dimensions) < 2:
            return {}
        ranks = optuna.create_study(direction="minimize")
        ranks.add_trials(
            optuna.create_trial(params=each.params, distributions=each.distributions, value=rank)
            for rank, each in enumerate(trials)
        )
        with warnings.catch_warnings(action="ignore"):
            # The default looks at the top tenth, which in a small sweep is one or two trials.
            evaluator = optuna.importance.PedAnovaImportanceEvaluator(target_quantile=0.5)
            shares = optuna.importance.get_param_importances(ranks, evaluator=evaluator)
        return {key: float(share) for key, share in shares.items()}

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
        parameters = self._space.sample(lambda each: trial.params[each.name]) if number else self._baseline
        values = trial.values or []
        if trial.state == TrialState.PRUNED and not self._sweep.maximize:
            values = []  # Optuna holds its last score, which is not in the objective's units.
        reason = trial.user_attrs.get("reason", "")
        return TrialRecord(number, trial_name(number), _STATES[trial.state], parameters, values, reason)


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


class _JournalBackend(JournalFileBackend):
    def __init__(self, path: Path, lock: Any) -> None:
        super().__init__(str(path), lock)
        self._path = path

    def append_logs(self, logs: list[dict[str, Any]]) -> None:
        with appending(self._path):
            super().append_logs(logs)


@dataclass
class _JournalEntry:
    """The field that every line of a journal has."""

    op_code: int


def _open_journal(path: Path) -> JournalStorage:
    """Recover from a kill: drop a partial last line, and use a lock that cannot go stale as Optuna's can."""
    if path.exists():
        ends = (line.start + len(line.content) for line in read_lines(path, _JournalEntry))
        os.truncate(path, max(ends, default=0))
    if not (path.exists() and path.stat().st_size) and any(path.parent.glob(f"{trial_name(0)}/*")):
        raise InputError(f"{path} is missing or empty, so the sweep cannot resume. Choose another run.id.")
    lock: Any = FileLock(path.with_name(f".{path.name}.lock"))
    try:
        return JournalStorage(_JournalBackend(path, lock))
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged: {error}") from None


def _shuffled_grid(space: Space, baseline: Parameters, seed: int) -> list[Parameters]:
    """The order is random, so that a grid that is cut short still covers the space evenly."""
    points = [point for point in space.grid(limits.RUNS) if point != baseline]
    return [points[index] for index in generator(seed, "grid").permutation(len(points))]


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
