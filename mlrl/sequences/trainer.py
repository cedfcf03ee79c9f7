"""Next-item prediction with an LSTM, on windows drawn at random. A step is one item that was predicted."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from mlrl.algorithms.base import Algorithm, Progress, Schedule, TrainerSettings
from mlrl.core.errors import InputError, setting_name
from mlrl.core.events import ACCURACY, HeldOut, Score
from mlrl.core.settings import Count, CountOrZero, NonNegative, Positive, settings
from mlrl.core.specs import BehaviorSpec
from mlrl.experience.store import Experience
from mlrl.networks.body import NetworkSettings
from mlrl.networks.compute import Random
from mlrl.networks.optimizer import Adam
from mlrl.networks.policy import PolicyActor
from mlrl.rewards.base import RewardSignal, Setup
from mlrl.sequences.data import Changes, Coding, SequenceData, Vocabulary, coding_from_data
from mlrl.sequences.network import SequencePolicy

log = logging.getLogger("mlrl")
MOST_ITEMS_SCORED = 20_000
_WINDOWS_AT_ONCE = 32
_SAVED_CODING = "policy._extra_state"
_ROW_FOR_EACH_TOKEN = ("policy.body.embedding.weight", "policy.logits.weight", "policy.logits.bias")


@settings
class SequenceTrainerSettings(TrainerSettings):
    sequential: ClassVar[bool] = True

    name: str = "sequence"
    max_steps: CountOrZero = 1_000_000
    batch_size: Count = 1024
    """Items in each minibatch."""
    sequence_length: Count = 64
    """Items in each window, through which gradients flow. `network.memory` overrides it, if it is set."""
    embedding_size: Count = 32
    """The length of the vector that stands for a token."""
    learning_rate: NonNegative = 5e-3
    """Adam's step size."""
    learning_rate_schedule: Schedule = "linear"
    """Linear falls to 1e-10."""
    max_grad_norm: Positive | None = 1.0
    """The maximum gradient norm. Null does not clip gradients."""

    def coding(self, data: SequenceData) -> Coding:
        return data.vocabulary

    def build(self, setup: Setup, network: NetworkSettings, signals: Mapping[str, RewardSignal]) -> Algorithm:
        if unused := [name for name in signals if name != "extrinsic"]:
            log.warning(f"reward_signal {', '.join(unused)} has no effect: a sequence has no rewards.")
        return SequenceTrainer(self, setup, network)

    def build_policy(self, spec: BehaviorSpec, network: NetworkSettings) -> SequencePolicy:
        return SequencePolicy(spec, network, self.sequence_length, self.embedding_size)


@settings
class SimpleSequenceSettings(SequenceTrainerSettings):
    name: str = "sequence_simple"
    max_steps: CountOrZero = 200_000
    summary_freq: Count = 10_000
    batch_size: Count = 512
    sequence_length: Count = 32

    def coding(self, data: SequenceData) -> Coding:
        if not data.numeric:
            raise InputError(f"trainer={self.name} predicts numbers. Use env=series, or trainer=sequence.")
        return Changes.of_numbers(np.asarray(data.items[: data.taught], np.float64))


def judged(outputs: Tensor, codes: np.ndarray, coding: Coding) -> tuple[Tensor, Tensor, Tensor]:
    """Each item's loss, the code that was predicted for it, and whether that was right.

    The loss of a token is its cross-entropy in nats. That of a change is its squared error, and a change is
    right if it has the right direction.
    """
    target = torch.from_numpy(codes)
    if isinstance(coding, Changes):
        change, target = outputs[..., 0], target.to(outputs)
        return (change - target).square(), change, change.sign() == target.sign()
    target = target.to(outputs.device)
    losses = cross_entropy(outputs.flatten(0, -2), target.flatten(), reduction="none").view_as(target)
    likeliest = outputs.argmax(dim=-1)
    return losses, likeliest, likeliest == target


@dataclass(frozen=True)
class HeldOutResult:
    score: Score
    places: np.ndarray
    """Where in the data the items are."""
    predicted: np.ndarray
    """The code that was predicted for each."""


@torch.no_grad()
def examine(
    policy: SequencePolicy, codes: np.ndarray, taught: int, part: range, most: int = MOST_ITEMS_SCORED
) -> HeldOutResult:
    """Predict a held-out part, or about `most` items spread evenly over it. The score is minus the loss.

    Each stretch is predicted after as many items before it have filled the memory.
    """
    length = min(2 * policy.window, part.start)
    stretch = min(max(length // 2, 1), most)
    ends = np.arange(part.stop, part.start, -stretch)[::-1]
    ends = ends[np.linspace(0, len(ends) - 1, min(len(ends), -(-most // stretch))).round().astype(int)]
    windows = ends[:, None] + np.arange(-length, 0)
    results = []
    for start in range(0, len(windows), _WINDOWS_AT_ONCE):
        some = windows[start : start + _WINDOWS_AT_ONCE]
        outputs, _ = policy.predict(codes[some - 1])
        results.append(judged(outputs[:, -stretch:], codes[some[:, -stretch:]], policy.coding))
    places = windows[:, -stretch:].ravel()
    counted = np.flatnonzero(places >= part.start)[:most]
    losses, predicted, right = (
        torch.cat(each).cpu().numpy().ravel()[counted] for each in zip(*results, strict=True)
    )
    places = places[counted]
    baseline = policy.coding.baseline_losses(codes[:taught], codes[places - 1], codes[places])
    figures = HeldOut(float(losses.mean()), float(right.mean()), float(baseline.mean()))
    score = Score(-figures.loss, float(losses.std()), len(places), kind="negative_loss", held_out=figures)
    return HeldOutResult(score, places, predicted)


class SequenceTrainer(Algorithm):
    policy: SequencePolicy

    def __init__(self, settings: SequenceTrainerSettings, setup: Setup, network: NetworkSettings) -> None:
        super().__init__()
        assert setup.sequence is not None
        self.settings = settings
        self.data = data = setup.sequence
        self.random = Random(setup.seed)
        self.policy = policy = setup.compute.place(settings.build_policy(setup.spec, network))
        policy.coding, tail = settings.coding(data), data.items[-policy.window :]
        policy.tail = tail.tolist() if isinstance(tail, np.ndarray) else list(tail)
        self.codes = policy.coding.encode(data.items)
        self.optimizer = Adam(policy.parameters(), settings.max_grad_norm)
        self.actor = PolicyActor(policy, setup.compute, self.random.rng)
        self.experience = Experience(setup.spec, 1, memory_size=policy.memory_size)

    def ready(self, progress: Progress) -> bool:
        """The source hands out one minibatch of steps at a time."""
        return True

    def learn(self, progress: Progress) -> dict[str, float]:
        settings, taught = self.settings, self.data.taught
        learning_rate = progress.scheduled(settings.learning_rate_schedule, settings.learning_rate, 1e-10)
        length = min(self.policy.window, taught // 2, settings.batch_size)
        starts = self.random.rng.integers(taught - length, size=settings.batch_size // length)
        windows = self.codes[starts[:, None] + np.arange(length + 1)]
        outputs, _ = self.policy.predict(windows[:, :-1])
        losses, _, right = judged(outputs, windows[:, 1:], self.policy.coding)
        loss = losses.mean()
        self.optimizer.step(loss, learning_rate)
        return {
            "Losses/Sequence Loss": loss.item(),
            ACCURACY: right.float().mean().item(),
            "Policy/Learning Rate": learning_rate,
        }

    def examine(self, policy: SequencePolicy, *, final: bool, most: int = MOST_ITEMS_SCORED) -> HeldOutResult:
        return examine(policy, self.codes, self.data.taught, self.data.held_out(final=final), most)

    def adapted(self, saved: Mapping[str, Any]) -> Mapping[str, Any]:
        """Another vocabulary's rows move to their tokens' new places. New tokens keep their fresh rows."""
        old = coding_from_data(saved[_SAVED_CODING]["coding"]) if _SAVED_CODING in saved else None
        new, own = self.policy.coding, self.state_dict()
        if not isinstance(old, Vocabulary) or not isinstance(new, Vocabulary) or old == new:
            return saved
        shared = [token for token in new.tokens if token in old.places]
        log.warning(
            f"the vocabulary had {len(old.tokens)} tokens, and now has {len(new.tokens)}. "
            f"The {len(shared)} that are in both keep their weights."
        )
        before, now = ([each.places[token] for token in shared] for each in (old, new))
        moved = {}
        for key in _ROW_FOR_EACH_TOKEN:
            if saved[key].shape[1:] == own[key].shape[1:]:
                moved[key] = own[key].clone()
                moved[key][now] = saved[key][before].to(own[key])
        return {**saved, **moved}

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False
    ) -> Any:
        """On a resume, the data must be coded as it was."""
        saved = state_dict.get(_SAVED_CODING)
        if saved and coding_from_data(saved["coding"]) != self.policy.coding:
            raise InputError(
                "the run cannot resume: its data now has another vocabulary or scale. "
                f"Start a new run with {setting_name('run.init_from')} to keep the weights that still fit."
            )
        return super().load_state_dict(state_dict, strict, assign)
