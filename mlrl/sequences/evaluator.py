"""Scores a sequence model on data that it was not trained on."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch

from mlrl.core.errors import InputError
from mlrl.core.events import HeldOut, Score
from mlrl.networks.policy import Policy
from mlrl.sequences.data import SequenceData
from mlrl.sequences.network import SequencePolicy
from mlrl.training.evaluation.episodes import Evaluation
from mlrl.training.evaluation.evaluator import Evaluator
from mlrl.training.evaluation.target import EvalTarget
from mlrl.training.rollout.actors import RunPolicy

MAX_ITEMS_SCORED = 20_000
_WINDOWS_PER_BATCH = 32


@dataclass(frozen=True)
class HeldOutResult:
    score: Score
    positions: np.ndarray
    """Of the scored items in the data."""
    predicted: np.ndarray
    """The code that was predicted for each."""


class HeldOutEvaluator(Evaluator):
    score_from = "held_out"

    def score(self, policies: Mapping[str, Policy], *, final: bool, endless: bool) -> Evaluation:
        scores = {}
        for name, policy in policies.items():
            assert isinstance(policy, SequencePolicy)
            scores[name] = predict_held_out(policy, self.settings.sequence, final=final).score
        # Scoring an item takes about half the time of learning from one.
        return Evaluation(scores, {name: score.episodes // 2 for name, score in scores.items()})


def score_saved_run(target: EvalTarget) -> Score:
    """The score on the last part of the data, by the coding that the run was trained with."""
    saved, policy = target.policy, None
    if isinstance(saved, RunPolicy):
        policy = saved.run.policy(saved.run.behaviors[0], saved.which)
    if not isinstance(policy, SequencePolicy):
        raise InputError(f"env={target.settings.env.name} scores a sequence run, which {saved.path} is not.")
    return predict_held_out(policy, target.settings.sequence, final=True).score


@torch.no_grad()
def predict_held_out(
    policy: SequencePolicy, data: SequenceData, *, final: bool, limit: int = MAX_ITEMS_SCORED
) -> HeldOutResult:
    """Predict a held-out part, or about `limit` items spread evenly over it. The score is minus the loss.

    Each block of items is predicted after as many items before it have filled the memory.
    """
    codes, part = data.encoded(policy.coding), data.held_out(final=final)
    length = min(2 * policy.window, part.start)
    block = min(max(length // 2, 1), limit)
    ends = np.arange(part.stop, part.start, -block)[::-1]
    ends = ends[np.linspace(0, len(ends) - 1, min(len(ends), -(-limit // block))).round().astype(int)]
    windows = ends[:, None] + np.arange(-length, 0)
    results = []
    for start in range(0, len(windows), _WINDOWS_PER_BATCH):
        batch = windows[start : start + _WINDOWS_PER_BATCH]
        outputs, _ = policy.predict(codes[batch - 1])
        results.append(policy.item_losses(outputs[:, -block:], codes[batch[:, -block:]]))
    positions = windows[:, -block:].ravel()
    counted = np.flatnonzero(positions >= part.start)[:limit]
    losses, predicted, correct = (
        torch.cat(each).cpu().numpy().ravel()[counted] for each in zip(*results, strict=True)
    )
    positions = positions[counted]
    baseline = policy.coding.baseline_losses(codes[: data.train_size], codes[positions - 1], codes[positions])
    held_out = HeldOut(float(losses.mean()), float(correct.mean()), float(baseline.mean()))
    score = Score(
        -held_out.loss, float(losses.std()), len(positions), kind="negative_loss", held_out=held_out
    )
    return HeldOutResult(score, positions, predicted)
