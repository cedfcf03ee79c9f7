"""Evaluates during a run, keeps each behavior's best policy, and says when the scores end the run."""

import copy
import logging
import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from concurrent.futures import Future
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

from torch import Tensor

from mlrl.core.events import Score
from mlrl.networks.policy import Policy
from mlrl.training.behavior import BehaviorTrainer
from mlrl.training.evaluation.episodes import Evaluation, pooled
from mlrl.training.evaluation.evaluator import Evaluator
from mlrl.training.evaluation.untrained import scores_the_first_game

log = logging.getLogger("mlrl")
_CLEAR_LEAD = 2.0
"""In standard errors."""
_TRAINING_STEPS_PER_EVALUATION_STEP = 9
_EVALUATIONS_PER_RUN = 20
_SHORTEST_GAP, _GROWTH = 5000, 0.1
"""`max_steps` may mean "until I stop it", so evaluations also come whenever the steps have grown a tenth."""
_SHORTEST_GAP_AT_GOAL = 1000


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

    def is_due(self, trainer: BehaviorTrainer, first_cost: float, *, has_goal: bool, at_goal: bool) -> bool:
        """The default schedule. It counts steps, never seconds, so that a run repeats exactly.

        The goal is `stop.score`, and `at_goal` says that the training episodes reach it.
        """
        gap = trainer.max_steps // _EVALUATIONS_PER_RUN
        cost = self.cost if self.evaluated else first_cost
        wait = _TRAINING_STEPS_PER_EVALUATION_STEP * cost
        if changed := trainer.updated > self.evaluated:
            gap = min(gap, max(_SHORTEST_GAP, int(_GROWTH * self.evaluated)))
        if has_goal:  # This balances the steps spent on evaluations against those trained past the goal.
            wait = min(wait, math.sqrt(cost * trainer.step))
        elif trainer.max_steps - trainer.step < wait:  # The evaluation at the end would follow too soon.
            return False
        wait = max(gap, wait)
        if at_goal and changed:
            wait = min(wait, max(_SHORTEST_GAP_AT_GOAL, int(cost)) << self.stale)
        return trainer.step - self.evaluated > wait

    def looks_endless(self, trainer: BehaviorTrainer) -> bool:
        """Before the first evaluation, this goes by whether any training episode has ended."""
        if self.evaluated:
            return self.endless
        return trainer.experience is not None and trainer.step > 0 and not trainer.episodes


@dataclass(frozen=True)
class Candidates:
    """The latest policies at the start of an evaluation, by behavior."""

    policies: Mapping[str, Policy]
    steps: Mapping[str, int]
    endless: bool


@dataclass(frozen=True)
class Comparison:
    evaluation: Evaluation
    """Of the candidates."""
    best_scores: Mapping[str, Score] = field(default_factory=dict)
    """The new scores of the best policies that played again."""


@dataclass(frozen=True)
class PendingEvaluation:
    candidates: Candidates
    last_lesson: bool
    comparison: Future[Comparison]


class ModelSelector:
    """Only the trainer's thread changes it. An evaluation in another thread plays copies of the policies."""

    def __init__(self, evaluator: Evaluator) -> None:
        self.evaluator = evaluator
        self.has_saved_scores = False
        """Whether scores from before a resume have yet to be measured again."""
        self.pending: PendingEvaluation | None = None
        """The evaluation between `start` and `finish`."""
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
        return self._best_policies({behavior: self._trainers[behavior].algorithm.policy}).get(behavior)

    def is_due(self, *, measuring: bool = False) -> bool:
        """Only `eval.interval` makes one due before the last has finished.

        While the game is `measuring` its speed, the default schedule does not start another player.
        """
        interval, pairs = self._settings.eval.interval, self._pairs()
        if interval is not None:
            begun = self.pending.candidates.steps if self.pending else {}
            return interval > 0 and any(
                trainer.step // interval > begun.get(trainer.name, history.evaluated) // interval
                for trainer, history in pairs
            )
        has_goal, at_goal = self._settings.stop.score is not None, self._training_is_at_goal()
        if self.pending or (measuring and not at_goal):
            return False
        return any(
            history.is_due(trainer, self.evaluator.first_cost(trainer), has_goal=has_goal, at_goal=at_goal)
            for trainer, history in pairs
        )

    def needs_final_eval(self, stop_reason: str) -> bool:
        """Whether the latest policies should be evaluated at the end, to have their chance of being best."""
        pairs, periodic = self._pairs(), self._settings.eval.interval != 0
        ships_best = self._settings.run.ship == "best" and all(h.best_weights for _, h in pairs)
        if stop_reason == "score" and ships_best and self.evaluator.thread:
            return False  # Training has gone on a little, but the policy that reached the score is kept.
        return self.evaluator.runs_policies and any(
            trainer.step > history.evaluated
            and (history.best_weights is not None or (periodic and not history.looks_endless(trainer)))
            for trainer, history in pairs
        )

    def start(self, *, last_lesson: bool) -> None:
        """Begin to score the latest policies. Unless the evaluator has a thread, that is done on return."""
        assert self.pending is None
        self._rescore_best()
        thread = self.evaluator.thread
        candidates = self._candidates(frozen=thread is not None)
        if thread:
            comparison = thread.start(partial(self._compare, candidates))
        else:
            comparison = Future()
            comparison.set_result(self._compare(candidates))
        self.pending = PendingEvaluation(candidates, last_lesson, comparison)

    @property
    def can_finish(self) -> bool:
        """Whether `finish` has a result or an error, without waiting."""
        return self.pending is not None and self.pending.comparison.done()

    def finish(self) -> dict[str, Score]:
        """Wait for the scores, and keep each policy that is as good as its behavior's best."""
        pending = self.pending
        assert pending
        if self.evaluator.thread:
            self.evaluator.thread.wait(pending.comparison)
        self.pending, candidates = None, pending.candidates
        evaluation = self._accept(pending.comparison.result())
        for name, step in candidates.steps.items():
            score, history = evaluation.scores.get(name), self._histories[name]
            history.evaluated, history.cost = step, evaluation.decisions.get(name, 0)
            history.endless = score is not None and score.cut == score.episodes
            # Training episodes of an early lesson say nothing about the last one.
            if score and (self.evaluator.runs_policies or pending.last_lesson):
                improved = self._record(name, candidates, score)
                history.stale = 0 if improved or not pending.last_lesson else history.stale + 1
        return {name: score for name, score in evaluation.scores.items() if name in candidates.steps}

    def cancel(self) -> None:
        """Drop the pending evaluation. It is then due again."""
        self.pending = None
        if self.evaluator.thread:
            self.evaluator.thread.cancel()

    def final_scores(self, policies: Mapping[str, Policy]) -> dict[str, Score]:
        return self._score(self._candidates(), policies, final=True).scores

    def stop_reason(self) -> str | None:
        """The `stop` key that every behavior has met."""
        if self.has_saved_scores and self._stop_key():
            self.rescore_saved()
        return self._stop_key()

    def rescore_saved(self) -> None:
        """After a resume, score the saved policies again before relying on them. The game may be new."""
        self._rescore_best()
        current = [
            trainer.name for trainer, history in self._pairs() if 0 < history.evaluated == trainer.step
        ]
        if current and self.evaluator.runs_policies:
            scores = self._accept(self._compare(candidates := self._candidates())).scores
            for name in scores.keys() & current:
                self._record(name, candidates, scores[name])

    def _pairs(self) -> list[tuple[BehaviorTrainer, EvalHistory]]:
        return [(trainer, self._histories[name]) for name, trainer in self._trainers.items()]

    def _stop_key(self) -> str | None:
        stop, histories = self._settings.stop, [self._histories[name] for name in self._trainers]
        if stop.score is not None and all(h.last is not None and h.last >= stop.score for h in histories):
            return "score"
        if stop.patience is not None and all(h.stale >= stop.patience for h in histories):
            return "patience"
        return None

    def _training_is_at_goal(self) -> bool:
        goal = self._settings.stop.score
        if goal is None or not scores_the_first_game(self._settings):
            return False
        rewards = (trainer.recent_reward for trainer in self._trainers.values())
        return all(reward is not None and reward >= goal for reward in rewards)

    def _candidates(self, *, frozen: bool = False) -> Candidates:
        policies = {name: trainer.algorithm.policy for name, trainer in self._trainers.items()}
        return Candidates(
            copy.deepcopy(policies) if frozen else policies,
            {name: trainer.step for name, trainer in self._trainers.items()},
            any(history.looks_endless(trainer) for trainer, history in self._pairs()),
        )

    def _record(self, behavior: str, candidates: Candidates, score: Score) -> bool:
        """Keep the candidate if it is as good as the best. Returns whether it is better."""
        history = self._histories[behavior]
        history.last = score.mean
        improved = history.best is None or score.mean > history.best
        if improved or score.mean == history.best:
            history.best, self._best_scores[behavior] = score.mean, score
            if self.evaluator.ranks_policies:
                history.best_step = candidates.steps[behavior]
                history.best_weights = copy.deepcopy(candidates.policies[behavior].state_dict())
        return improved

    def _rescore_best(self) -> None:
        """Runs once after a resume. In an unchanged game whose episodes repeat, it changes nothing."""
        if not self.has_saved_scores:
            return
        latest = self._candidates()
        if not self.evaluator.runs_policies:
            for history in self._histories.values():
                history.last, history.best, history.stale = None, None, 0
        elif self.evaluator.ranks_policies and (saved := self._best_policies(latest.policies)):
            scores = self._score(latest, saved).scores
            for name in scores.keys() & saved.keys():
                history, score = self._histories[name], scores[name]
                if score.mean != history.best:
                    log.info(f"{name}: the best model, of step {history.best_step:,}, now scores {score}.")
                    history.last = score.mean if history.best_step == history.evaluated else None
                    history.stale = 0
                history.best, history.superseded, self._best_scores[name] = score.mean, False, score
        self.has_saved_scores = False

    def _compare(self, candidates: Candidates) -> Comparison:
        """If the episodes are not repeatable, a narrow lead may be luck, so the leader plays again."""
        evaluation = self._score(candidates, {})
        if self.evaluator.repeatable or not self.evaluator.ranks_policies:
            return Comparison(evaluation)
        scores, bests = dict(evaluation.scores), dict(self._best_scores)
        close = [name for name in bests if name in scores and _within_noise(scores[name], bests[name])]
        if not close:
            return Comparison(evaluation)
        behind = {name: candidates.policies[name] for name in close if scores[name].mean < bests[name].mean}
        again = self._score(candidates, self._best_policies(behind))
        for name in again.scores.keys() & close:
            leaders = bests if name in behind else scores
            leaders[name] = pooled([leaders[name], again.scores[name]])
        decisions = dict(Counter(evaluation.decisions) + Counter(again.decisions))
        return Comparison(Evaluation(scores, decisions), {name: bests[name] for name in behind})

    def _accept(self, comparison: Comparison) -> Evaluation:
        for name, score in comparison.best_scores.items():
            self._best_scores[name], self._histories[name].best = score, score.mean
        return comparison.evaluation

    def _best_policies(self, templates: Mapping[str, Policy]) -> dict[str, Policy]:
        """Copies of these policies with the best weights, for the behaviors that have any."""
        policies = {}
        for name, template in templates.items():
            if (weights := self._histories[name].best_weights) is not None:
                policies[name] = copy.deepcopy(template)
                policies[name].load_state_dict(weights)
        return policies

    def _score(self, latest: Candidates, instead: Mapping[str, Policy], *, final: bool = False) -> Evaluation:
        return self.evaluator.score({**latest.policies, **instead}, final=final, endless=latest.endless)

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
