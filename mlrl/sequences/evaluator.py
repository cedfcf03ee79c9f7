"""The judge of a sequence run, which has held-out data in place of a game."""

from collections.abc import Mapping
from typing import Any

from mlrl.networks.policy import Policy
from mlrl.training.evaluation.episodes import Evaluation
from mlrl.training.evaluation.evaluator import Evaluator


class HeldOutEvaluator(Evaluator):
    def _play(self, policies: Mapping[str, Policy], occasion: str) -> Evaluation:
        scores = {}
        for name, policy in policies.items():
            algorithm: Any = self.trainers[name].algorithm
            scores[name] = algorithm.examine(policy, final=occasion == "final").score
        # Scoring an item takes about half the time of learning from one.
        return Evaluation(scores, {name: score.episodes // 2 for name, score in scores.items()})
