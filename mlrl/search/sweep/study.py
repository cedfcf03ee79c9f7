"""The Optuna study: it proposes trials, prunes them, and is the record that a sweep resumes from."""

import math
import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import optuna
from filelock import FileLock
from optuna import pruners, samplers
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.storages import InMemoryStorage, JournalStorage
from optuna.storages.journal import JournalFileBackend
from optuna.trial import FrozenTrial, TrialState

from mlrl.core import limits
from mlrl.core.errors import InputError
from mlrl.core.seeding import derive_seed, generator
from mlrl.report.sweep import TrialRecord
from mlrl.search.group import trial_name
from mlrl.search.space import Dimension, Parameters, Space
from mlrl.search.sweep.objectives import LOOKS
from mlrl.search.sweep.settings import TRIALS, SweepSettings
from mlrl.utils.files import appending
from mlrl.utils.reading import read_lines

JOURNAL = "study.log"
_STATES: dict[TrialState, Any] = {
    TrialState.COMPLETE: "complete",
    TrialState.PRUNED: "pruned",
    TrialState.FAIL: "failed",
}
_STARTUP_TRIALS = 6
"""Trials drawn at random before a model guides the search."""


class Study:
    """Trial 0 is the user's own settings. Only one process may hold a study's journal."""

    def __init__(
        self, sweep: SweepSettings, space: Space, own: Parameters, seed: int, journal: Path | None = None
    ) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._sweep, self._space, self._own = sweep, space, own
        self._storage = _open_journal(journal) if journal else InMemoryStorage()
        self._planned = [own, *(_grid(space, own, seed) if sweep.sampler == "grid" else [])]
        """The trials that no sampler picks."""
        self._running: dict[int, optuna.Trial] = {}
        with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
            self._study = optuna.create_study(
                storage=self._storage,
                study_name="mlrl",  # Hyperband picks its brackets by this name.
                directions=["maximize" if goal.maximize else "minimize" for goal in sweep.objectives],
                pruner=_pruner(sweep.pruning),
                load_if_exists=True,
            )
            self._study.set_metric_names([goal.title for goal in sweep.objectives])
            # A sampler made with the seed of an earlier sitting would repeat its draws.
            self._study.sampler = _sampler(sweep.sampler, derive_seed(seed, "sampler", len(self._all())))
        self.ended = {each.number: self._record(each) for each in self._all() if each.state in _STATES}

    @property
    def budget(self) -> int:
        """The complete and pruned trials to run, unless time runs out first."""
        if self._sweep.sampler == "grid":
            return min(self._sweep.trials or limits.RUNS, len(self._planned))
        return self._sweep.trials or (limits.RUNS if self._sweep.minutes else TRIALS)

    def unfinished(self) -> list[int]:
        return [each.number for each in self._all(TrialState.RUNNING)]

    def ask(self) -> int | None:
        """Begin a trial, and give its number. None when a grid has no point left."""
        if not self._all(TrialState.WAITING):
            number = len(self._all())
            if number < len(self._planned):
                self._study.enqueue_trial(self._space.encode(self._planned[number]))
            elif self._sweep.sampler == "grid":
                return None
        trial = self._study.ask()
        self._running[trial.number] = trial
        return trial.number

    def parameters(self, number: int) -> Parameters:
        """A running trial's values. Those that a kill left undrawn are drawn now."""
        trial = self._trial(number)
        drawn = self._space.pick(lambda dimension: _suggest(trial, dimension))
        return self._own if number == 0 else drawn

    def lags(self, number: int, look: int, score: float) -> bool:
        """Record a trial's score at its `look`th evaluation, and say whether to prune it."""
        if len(self._sweep.objectives) > 1:
            return False
        trial = self._trial(number)
        with warnings.catch_warnings(action="ignore"):  # A resumed trial may repeat a look.
            trial.report(score if self._sweep.objectives[0].maximize else -score, look)
        return trial.should_prune() and number > 0

    def tell(self, number: int, state: str, values: Sequence[float] = (), **notes: Any) -> TrialRecord:
        """End a trial as `complete`, `pruned` or `failed`. A `reason` among the notes says why."""
        trial = self._trial(number)
        for name, note in notes.items():
            trial.set_user_attr(name, note)
        del self._running[number]
        told = self._study.tell(trial, list(values) or None, {v: k for k, v in _STATES.items()}[state])
        self.ended[number] = self._record(told)
        return self.ended[number]

    def note(self, number: int, name: str) -> Any:
        return self._storage.get_trial_user_attrs(self._trial_id(number)).get(name)

    def recall(self, name: str) -> Any:
        return self._study.user_attrs.get(name)

    def remember(self, name: str, value: Any) -> None:
        self._study.set_user_attr(name, value)

    def standings(self) -> list[int]:
        """The complete and pruned trials, best first. A pruned one ranks by how far it came."""
        sign = 1 if self._sweep.objectives[0].maximize else -1

        def merit(trial: FrozenTrial) -> tuple[float, ...]:
            reached = math.inf if trial.state == TrialState.COMPLETE else trial.last_step or 0
            return reached, sign * trial.values[0] if trial.values else -math.inf

        trials = self._all(TrialState.COMPLETE, TrialState.PRUNED)
        return [trial.number for trial in sorted(trials, key=merit, reverse=True)]

    def importance(self) -> dict[str, float]:
        """Each key's share. Trials enter by rank, so that the pruned ones count too."""
        everyone = self._all()
        trials = [everyone[number] for number in self.standings()]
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

    def _all(self, *states: TrialState) -> list[FrozenTrial]:
        return self._study.get_trials(deepcopy=False, states=states or None)

    def _trial(self, number: int) -> optuna.Trial:
        if number not in self._running:
            self._running[number] = optuna.Trial(self._study, self._trial_id(number))
        return self._running[number]

    def _trial_id(self, number: int) -> int:
        study_id = self._storage.get_study_id_from_name(self._study.study_name)
        return self._storage.get_trial_id_from_study_id_trial_number(study_id, number)

    def _record(self, trial: FrozenTrial) -> TrialRecord:
        parameters = self._space.pick(lambda each: trial.params[each.name]) if trial.number else self._own
        values = trial.values or []
        if trial.state == TrialState.PRUNED and not self._sweep.objectives[0].maximize:
            values = []  # Its last score, which is not in the objective's units.
        reason = trial.user_attrs.get("reason", "")
        return TrialRecord(
            trial.number, trial_name(trial.number), _STATES[trial.state], parameters, values, reason
        )


class _Journal(JournalFileBackend):
    def __init__(self, path: Path, lock: Any) -> None:
        super().__init__(str(path), lock)
        self._path = path

    def append_logs(self, logs: list[dict[str, Any]]) -> None:
        with appending(self._path):
            super().append_logs(logs)


@dataclass
class _Entry:
    """What every line of a journal has."""

    op_code: int


def _open_journal(path: Path) -> JournalStorage:
    """A kill may leave half a line. It would also leave Optuna's own lock file, but not this lock."""
    if path.exists():
        ends = (line.start + len(line.content) for line in read_lines(path, _Entry))
        os.truncate(path, max(ends, default=0))
    if not (path.exists() and path.stat().st_size) and any(path.parent.glob(f"{trial_name(0)}/*")):
        raise InputError(f"{path} is missing or empty, so the sweep cannot go on. Choose another run.id.")
    lock: Any = FileLock(path.with_name(f".{path.name}.lock"))
    try:
        return JournalStorage(_Journal(path, lock))
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged: {error}") from None


def _grid(space: Space, own: Parameters, seed: int) -> list[Parameters]:
    """In a random order, so that a grid cut short is still spread out."""
    points = [point for point in space.grid(limits.RUNS) if point != own]
    return [points[index] for index in generator(seed, "grid").permutation(len(points))]


def _suggest(trial: optuna.Trial, dimension: Dimension) -> Any:
    match dimension.distribution:
        case CategoricalDistribution(choices=choices):
            return trial.suggest_categorical(dimension.name, choices)
        case IntDistribution(low=low, high=high, step=step, log=log):
            return trial.suggest_int(dimension.name, low, high, step=step, log=log)
        case FloatDistribution() as span:
            return trial.suggest_float(dimension.name, span.low, span.high, step=span.step, log=span.log)


def _sampler(name: str, seed: int) -> samplers.BaseSampler:
    if name in ("random", "grid"):
        return samplers.RandomSampler(seed)
    tpe = samplers.TPESampler(n_startup_trials=_STARTUP_TRIALS, seed=seed, multivariate=True, group=True)
    # These two leave to TPE what they cannot model: conditional keys, and for CMA-ES choices too.
    fallback: dict[str, Any] = {"independent_sampler": tpe, "warn_independent_sampling": False, "seed": seed}
    if name == "cmaes":
        return samplers.CmaEsSampler(consider_pruned_trials=True, **fallback)
    if name == "gp":
        return samplers.GPSampler(n_startup_trials=_STARTUP_TRIALS, **fallback)
    return tpe


def _pruner(name: str) -> pruners.BasePruner:
    """Their steps count evaluations."""
    return {
        "halving": pruners.SuccessiveHalvingPruner(min_resource=2, reduction_factor=2),
        "median": pruners.MedianPruner(n_startup_trials=3, n_warmup_steps=2),
        "hyperband": pruners.HyperbandPruner(min_resource=1, max_resource=LOOKS, reduction_factor=2),
        "none": pruners.NopPruner(),
    }[name]
