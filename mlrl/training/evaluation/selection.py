"""Evaluates during a run, keeps each behavior's best policy, and says when the scores end the run."""

import copy
import logging
import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from torch import Tensor

from mlrl.core.events import Score
from mlrl.networks.policy import Policy
from mlrl.training.behavior import BehaviorTrainer
from mlrl.training.evaluation.episodes import Evaluation, pooled
from mlrl.training.evaluation.evaluator import Evaluator

log = logging.getLogger("mlrl")
_CLEAR_LEAD = 2.0
"""In standard errors."""
_TRAINING_STEPS_PER_EVALUATION_STEP = 9
_EVALUATIONS_PER_RUN = 20
_SHORTEST_GAP, _GROWTH = 5000, 0.1
"""`max_steps` may mean "until I stop it", so evaluations also come whenever the steps have grown a tenth."""


@dataclass
class EvalHistory:
    evaluated: int = 0
    """The step of the last evaluation."""
    cost: int = 0
    """The decisions that it took."""
    endless: bool = False
    """Whether all its episodes were cut."""
    last: float | None = None
    best: float | None = None
    best_step: int = 0
    best_weights: dict[str, Tensor] | None = None
    superseded: bool = False
    """Whether training has gone on in a game where those weights cannot be scored, such as the Editor."""
    stale: int = 0
    """Evaluations since the score last rose."""

    def is_due(self, trainer: BehaviorTrainer, interval: int | None, first_cost: float) -> bool:
        """The schedule counts steps, never seconds, so that a run repeats exactly."""
        if interval is not None:
            return interval > 0 and trainer.step // interval > self.evaluated // interval
        gap = trainer.max_steps // _EVALUATIONS_PER_RUN
        if trainer.updated > self.evaluated:
            gap = min(gap, max(_SHORTEST_GAP, int(_GROWTH * self.evaluated)))
        cost = self.cost if self.evaluated else first_cost
        return trainer.step - self.evaluated > max(gap, _TRAINING_STEPS_PER_EVALUATION_STEP * cost)

    def looks_endless(self, trainer: BehaviorTrainer) -> bool:
        """Before the first evaluation, this goes by whether any training episode has ended."""
        if self.evaluated:
            return self.endless
        return trainer.experience is not None and trainer.step > 0 and not trainer.episodes


class ModelSelector:
    def __init__(self, evaluator: Evaluator) -> None:
        self.evaluator = evaluator
        self.has_saved_scores = False
        """Whether scores from before a resume have yet to be measured again."""
        self._settings, self._trainers = evaluator.settings, evaluator.trainers
        self._histories: dict[str, EvalHistory] = defaultdict(EvalHistory)
        self._best_scores: dict[str, Score] = {}
        self._resumed_at: dict[str, int] = {}

    def history(self, behavior: str) -> EvalHistory:
        history = self._histories[behavior]
        trained_on = self._trainers[behavior].step > self._resumed_at.get(behavior, math.inf)
        history.superseded |= trained_on and not self.evaluator.ranks_policies
        return history

    def best_policy(self, behavior: str) -> Policy | None:
        weights = self._histories[behavior].best_weights
        if weights is None:
            return None
        policy = copy.deepcopy(self._trainers[behavior].algorithm.policy)
        policy.load_state_dict(weights)
        return policy

    def is_due(self) -> bool:
        interval = self._settings.eval.interval
        return any(
            history.is_due(trainer, interval, self.evaluator.first_cost(trainer))
            for trainer, history in self._pairs()
        )

    def needs_final_eval(self) -> bool:
        """Whether the latest policies should be evaluated at the end, to have their chance of being best."""
        periodic = self._settings.eval.interval != 0
        return self.evaluator.runs_policies and any(
            trainer.step > history.evaluated
            and (history.best_weights is not None or (periodic and not history.looks_endless(trainer)))
            for trainer, history in self._pairs()
        )

    def evaluate(self, *, last_lesson: bool) -> dict[str, Score]:
        """Score the current policies, and keep each that is as good as its best."""
        self._rescore_best()
        evaluation = self._score_latest()
        for trainer, history in self._pairs():
            score = evaluation.scores.get(trainer.name)
            history.evaluated, history.cost = trainer.step, evaluation.decisions.get(trainer.name, 0)
            history.endless = score is not None and score.cut == score.episodes
            # Training episodes of an early lesson say nothing about the last one.
            if score and (self.evaluator.runs_policies or last_lesson):
                improved = self._record(trainer, score)
                history.stale = 0 if improved or not last_lesson else history.stale + 1
        return evaluation.scores

    def final_scores(self, policies: Mapping[str, Policy]) -> dict[str, Score]:
        return self._score(policies, final=True).scores

    def stop_reason(self) -> str | None:
        """The `stop` key that every behavior has met."""
        if self.has_saved_scores and self._stop_key():
            self.rescore_saved()
        return self._stop_key()

    def rescore_saved(self) -> None:
        """After a resume, score the saved policies again before relying on them. The game may be new."""
        self._rescore_best()
        current = [trainer for trainer, history in self._pairs() if 0 < history.evaluated == trainer.step]
        scores = self._score_latest().scores if current and self.evaluator.runs_policies else {}
        for trainer in current:
            if trainer.name in scores:
                self._record(trainer, scores[trainer.name])

    def _pairs(self) -> list[tuple[BehaviorTrainer, EvalHistory]]:
        return [(trainer, self._histories[name]) for name, trainer in self._trainers.items()]

    def _stop_key(self) -> str | None:
        stop, histories = self._settings.stop, [self._histories[name] for name in self._trainers]
        if stop.score is not None and all(h.last is not None and h.last >= stop.score for h in histories):
            return "score"
        if stop.patience is not None and all(h.stale >= stop.patience for h in histories):
            return "patience"
        return None

    def _record(self, trainer: BehaviorTrainer, score: Score) -> bool:
        """Keep the policy if it is as good as the best. Returns whether it is better."""
        history = self._histories[trainer.name]
        history.last = score.mean
        improved = history.best is None or score.mean > history.best
        if improved or score.mean == history.best:
            history.best, self._best_scores[trainer.name] = score.mean, score
            if self.evaluator.ranks_policies:
                history.best_step = trainer.step
                history.best_weights = copy.deepcopy(trainer.algorithm.policy.state_dict())
        return improved

    def _rescore_best(self) -> None:
        """Runs once after a resume. In an unchanged game whose episodes repeat, it changes nothing."""
        if not self.has_saved_scores:
            return
        if not self.evaluator.runs_policies:
            for history in self._histories.values():
                history.last, history.best, history.stale = None, None, 0
        elif self.evaluator.ranks_policies and (saved := self._best_policies(list(self._trainers))):
            scores = self._score(saved).scores
            for name in scores.keys() & saved.keys():
                history, score = self._histories[name], scores[name]
                if score.mean != history.best:
                    log.info(f"{name}: the best model, of step {history.best_step:,}, now scores {score}.")
                    history.last, history.stale = None, 0
                history.best, history.superseded, self._best_scores[name] = score.mean, False, score
        self.has_saved_scores = False

    def _score_latest(self) -> Evaluation:
        """If the episodes are not repeatable, a narrow lead may be luck, so the leader plays again."""
        evaluation = self._score({})
        if self.evaluator.repeatable or not self.evaluator.ranks_policies:
            return evaluation
        scores, bests = dict(evaluation.scores), self._best_scores
        close = [name for name in bests if name in scores and _within_noise(scores[name], bests[name])]
        if not close:
            return evaluation
        behind = [name for name in close if scores[name].mean < bests[name].mean]
        again = self._score(self._best_policies(behind))
        for name in again.scores.keys() & close:
            if name in behind:
                bests[name] = pooled([bests[name], again.scores[name]])
                self._histories[name].best = bests[name].mean
            else:
                scores[name] = pooled([scores[name], again.scores[name]])
        return Evaluation(scores, dict(Counter(evaluation.decisions) + Counter(again.decisions)))

    def _best_policies(self, behaviors: list[str]) -> dict[str, Policy]:
        return {name: best for name in behaviors if (best := self.best_policy(name))}

    def _score(self, policies: Mapping[str, Policy], *, final: bool = False) -> Evaluation:
        """A behavior that is not in `policies` plays its latest."""
        latest = {name: trainer.algorithm.policy for name, trainer in self._trainers.items()}
        endless = any(history.looks_endless(trainer) for trainer, history in self._pairs())
        return self.evaluator.score({**latest, **policies}, final=final, endless=endless)

    def state_dict(self) -> dict[str, Any]:
        return {"standings": {name: asdict(self.history(name)) for name in self._trainers}}

    def load_state_dict(self, state: dict[str, Any], *, keep_best: bool = True) -> None:
        for name, saved in state["standings"].items():
            kept = saved if keep_best else {key: saved[key] for key in ("evaluated", "cost")}
            self._histories[name] = EvalHistory(**kept)
        self.has_saved_scores = True
        self._resumed_at = {name: trainer.step for name, trainer in self._trainers.items()}


def _within_noise(one: Score, other: Score) -> bool:
    error = math.sqrt(one.std**2 / one.episodes + other.std**2 / other.episodes)
    return abs(one.mean - other.mean) < _CLEAR_LEAD * error
