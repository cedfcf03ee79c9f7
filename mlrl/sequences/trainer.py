"""Next-item prediction with an LSTM, on windows drawn at random. A step is one item that was predicted."""

import logging
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from mlrl.algorithms.base import PolicyLearner, Progress, TrainerSettings
from mlrl.algorithms.settings import Schedule
from mlrl.core.errors import InputError, setting_name
from mlrl.core.events import ACCURACY
from mlrl.core.settings import Count, CountOrZero, NonNegative, Positive, settings
from mlrl.core.specs import BehaviorSpec
from mlrl.networks.body import NetworkSettings
from mlrl.networks.compute import Random
from mlrl.networks.optimizer import Adam
from mlrl.rewards.base import RewardSignal, Setup
from mlrl.sequences.data import Changes, Coding, SequenceData, Vocabulary, coding_from_data
from mlrl.sequences.evaluator import HeldOutEvaluator
from mlrl.sequences.network import SequencePolicy
from mlrl.training.behavior import BehaviorTrainer
from mlrl.training.evaluation.evaluator import Evaluator
from mlrl.training.rollout.sources import DatasetSource, Source
from mlrl.training.settings import TrainingSettings
from mlrl.training.state import DataProvider

log = logging.getLogger("mlrl")
_SAVED_CODING = "policy._extra_state"
_ROW_FOR_EACH_TOKEN = ("policy.body.embedding.weight", "policy.logits.weight", "policy.logits.bias")


@settings
class SequenceTrainerSettings(TrainerSettings, DataProvider):
    sequential: ClassVar[bool] = True

    name: str = "sequence"
    max_steps: CountOrZero = 1_000_000
    batch_size: Count = 1024
    """Items in each minibatch."""
    sequence_length: Count = 64
    """Items in each window, through which gradients flow. `network.memory` overrides it, if it is set."""
    embedding_size: Count = 32
    """The size of a token's embedding."""
    learning_rate: NonNegative = 5e-3
    """Adam's step size."""
    learning_rate_schedule: Schedule = "linear"
    """Linear falls to 1e-10."""
    max_grad_norm: Positive | None = 1.0
    """The maximum gradient norm. Null does not clip gradients."""

    def coding(self, data: SequenceData) -> Coding:
        return data.vocabulary

    def build(
        self, setup: Setup, network: NetworkSettings, signals: Mapping[str, RewardSignal]
    ) -> PolicyLearner:
        if unused := [name for name in signals if name != "extrinsic"]:
            log.warning(f"reward_signal {', '.join(unused)} has no effect: a sequence has no rewards.")
        return SequenceTrainer(self, setup, network)

    def build_policy(self, spec: BehaviorSpec, network: NetworkSettings) -> SequencePolicy:
        return SequencePolicy(spec, network, self.sequence_length, self.embedding_size)

    def build_source(self, settings: TrainingSettings) -> Source:
        name = settings.env.name
        own = settings.behavior(name).trainer
        assert isinstance(own, SequenceTrainerSettings)
        return DatasetSource({name: own.coding(settings.sequence).spec}, {name: own.batch_size})

    def build_evaluator(
        self, settings: TrainingSettings, trainers: Mapping[str, BehaviorTrainer]
    ) -> Evaluator:
        return HeldOutEvaluator(settings, trainers)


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
        return Changes.of_numbers(np.asarray(data.items[: data.train_size], np.float64))


class SequenceTrainer(PolicyLearner):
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
        self.codes = data.encoded(policy.coding)
        self.optimizer = Adam(policy.parameters(), settings.max_grad_norm)

    def ready(self, progress: Progress) -> bool:
        """The source hands out one minibatch of steps at a time."""
        return True

    def learn(self, progress: Progress) -> dict[str, float]:
        settings, train_size = self.settings, self.data.train_size
        learning_rate = progress.scheduled(settings.learning_rate_schedule, settings.learning_rate, 1e-10)
        length = min(self.policy.window, train_size // 2, settings.batch_size)
        starts = self.random.rng.integers(train_size - length, size=settings.batch_size // length)
        windows = self.codes[starts[:, None] + np.arange(length + 1)]
        outputs, _ = self.policy.predict(windows[:, :-1])
        losses, _, correct = self.policy.item_losses(outputs, windows[:, 1:])
        loss = losses.mean()
        self.optimizer.step(loss, learning_rate)
        return {
            "Losses/Sequence Loss": loss.item(),
            ACCURACY: correct.float().mean().item(),
            "Policy/Learning Rate": learning_rate,
        }

    def adapted(self, saved: Mapping[str, Any]) -> Mapping[str, Any]:
        """Move each token's weights to its index in the new vocabulary. New tokens start untrained."""
        old = coding_from_data(saved[_SAVED_CODING]["coding"]) if _SAVED_CODING in saved else None
        new, own = self.policy.coding, self.state_dict()
        if not isinstance(old, Vocabulary) or not isinstance(new, Vocabulary) or old == new:
            return saved
        shared = [token for token in new.tokens if token in old.indices]
        log.warning(
            f"the vocabulary had {len(old.tokens)} tokens, and now has {len(new.tokens)}. "
            f"The {len(shared)} that are in both keep their weights."
        )
        before, now = ([each.indices[token] for token in shared] for each in (old, new))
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
