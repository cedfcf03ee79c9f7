"""Proximal policy optimisation (Schulman et al. 2017). The defaults are ML-Agents'."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from mlrl.algorithms.base import Algorithm, Progress, mean_metrics
from mlrl.algorithms.batches import chunks, minibatches, update_normalizers
from mlrl.algorithms.common import adaptation
from mlrl.algorithms.common.gradient_step import GradientStep
from mlrl.algorithms.common.targets import Columns, RewardStream, estimate_targets, rollout_metrics
from mlrl.algorithms.settings import PPOSettings, Signals
from mlrl.core.specs import BehaviorSpec
from mlrl.experience.store import NO_ROW, Experience
from mlrl.experience.windows import split_into_windows, trim_padding
from mlrl.networks.batch import Batch, gather
from mlrl.networks.body import NetworkSettings
from mlrl.networks.compute import Random, Values
from mlrl.networks.critics.value import Critic
from mlrl.networks.critics.value_normalizer import ValueNormalizer
from mlrl.networks.optimizer import Adam, LearningRate
from mlrl.networks.policy import PolicyActor
from mlrl.networks.tape import recordable
from mlrl.rewards.base import Extrinsic, RewardSignal, Setup

KL = "Policy/Approx KL"


def policy_loss(log_prob: Tensor, old_log_prob: Tensor, advantage: Tensor, epsilon: Tensor) -> Tensor:
    """-min(r * A, clip(r, 1 - epsilon, 1 + epsilon) * A), with a ratio r for each part of the action."""
    ratio = (log_prob - old_log_prob).exp()
    return -torch.minimum(ratio * advantage, ratio.clamp(1 - epsilon, 1 + epsilon) * advantage)


def value_loss(value: Tensor, old_value: Tensor, target: Tensor, epsilon: Tensor | None) -> Tensor:
    """The squared error, or the larger of it and that of a value kept within `epsilon` of the old one."""
    error = (value - target).square()
    if epsilon is None:
        return error
    return torch.maximum(error, (value.clamp(old_value - epsilon, old_value + epsilon) - target).square())


def policy_change(batch: Batch, log_ratio: Tensor, epsilon: Tensor) -> dict[str, Tensor]:
    """The KL divergence from the old policy, estimated as r - 1 - log(r), and the share of clipped ratios."""
    change = log_ratio.expm1()
    return {
        KL: batch.mean((change - log_ratio).sum(dim=1)),
        "Policy/Clip Fraction": batch.mean((change.abs() > epsilon).to(change)),
    }


@recordable
class PPO(Algorithm):
    """A variant with another critic, such as POCA, overrides `build_critic` and the methods after it."""

    experience_type: ClassVar[type[Experience]] = Experience

    def __init__(
        self, settings: PPOSettings, setup: Setup, network: NetworkSettings, signals: Signals
    ) -> None:
        super().__init__()
        self.settings = settings
        self.compute = compute = setup.compute
        self.sequence_length = network.sequence_length
        self.random = Random(setup.seed)
        self.adaptation = adaptation.Adaptation()
        self.policy = compute.place(settings.build_policy(setup.spec, network))
        if self.policy.log_std is not None:
            nn.init.constant_(self.policy.log_std, math.log(settings.initial_std))
        self.critic = compute.place(self.build_critic(setup.spec, network, len(signals)))
        self.popart = compute.place(ValueNormalizer(len(signals))) if settings.normalize_value else None
        self.optimizer = Adam.for_networks([self.policy, self.critic], settings.max_grad_norm)
        self.gradient_step = GradientStep(self.loss, self.optimizer, compute, self, log_norm=True)
        self.signals = dict(signals)
        self.rewards = nn.ModuleDict(signals)
        rng = None if network.deterministic else self.random.rng
        self.actor = PolicyActor(self.policy, compute, rng, record=True, critic=self.critic.body)
        self._row_bytes = Experience(setup.spec, 1, memory_size=self.actor.memory_size).row_bytes
        self._has_images = any(len(sensor.shape) == 3 for sensor in setup.spec.sensors)
        # The capacity leaves room for final observations, since growing briefly holds all images twice.
        capacity = min(self.sizes(0, agents=1)[0], settings.max_steps, 1 << 14) * 3 // 2 + 1
        self.experience = self.experience_type(setup.spec, capacity, memory_size=self.actor.memory_size)

    def ready(self, progress: Progress) -> bool:
        buffer_size, _ = self.sizes(progress.step, self.experience.agents)
        return self.experience.transition_count >= buffer_size

    def learn(self, progress: Progress) -> dict[str, float]:
        settings, experience, rows = self.settings, self.experience, self.experience.transitions()
        buffer_size, batch_size = self.sizes(progress.step, experience.agents)
        self.adaptation.follow_episodes(experience, progress.step)
        streams, adapts = self.reward_streams(), settings.learning_rate == "auto"
        uneventful = adapts and all(adaptation.is_uneventful(each, rows) for each in streams.values())
        policy_rate, critic_rate = self.learning_rates(progress, uneventful)
        coefficients, target_kl = settings.coefficients(progress), self.target_kl(progress)
        used = {"learning_rate": policy_rate, "buffer_size": buffer_size, "batch_size": batch_size}

        if not uneventful:
            update_normalizers([self.policy.body, self.critic.body], experience, self.compute, rows)
        targets = self.targets(streams)
        metrics = rollout_metrics(experience, streams, targets)
        if self.popart:
            self.popart.update(targets["returns"][rows], self.critic.last_layers)

        played = self.compute.preload(experience.columns("sample", "discrete", "log_prob"))
        windows, history = split_into_windows(experience, self.sequence_length), []
        labels = self.minibatch_labels(windows)
        if settings.batch_size == "auto":  # ML-Agents' `batch_size` counts padding, and this one does not.
            batch_size = batch_size * windows.size // len(rows)
        for epoch in range(settings.num_epoch):
            if epoch and settings.recompute_advantages:
                targets = self.targets(streams)
            rollout = {**played, **self.compute.preload(self.normalized(targets))}
            batches = minibatches(windows, batch_size, self.random.rng, labels)
            for minibatch in map(trim_padding, batches):
                losses = self.train_minibatch(rollout, minibatch, (policy_rate, critic_rate), **coefficients)
                for signal in self.signals.values():
                    losses |= signal.learn(experience, minibatch[minibatch != NO_ROW])
                history.append(losses)
            # The first minibatch's divergence is that of the new observation statistics, and not of a step.
            kl = float(sum(each[KL] for each in history[-len(batches) :]) / len(batches) - history[0][KL])
            if kl > adaptation.MAX_KL * target_kl:
                policy_rate = 0.0
        if adapts and not uneventful:
            randomness = adaptation.randomness(
                experience["log_prob"][rows], experience.spec.actions.continuous
            )
            self.adaptation.follow_kl(kl, target_kl, randomness)
        experience.drop_closed()
        metrics |= {
            f"Policy/{name.replace('_', ' ').title()}": x for name, x in (used | coefficients).items()
        }
        return mean_metrics(history) | metrics

    def loss(self, batch: Batch) -> tuple[Tensor, dict[str, Tensor]]:
        obs, epsilon = batch.obs(), batch["epsilon"]
        features, _ = self.policy.body(obs, batch.memory()[:, : self.policy.memory_size])
        distribution = self.policy.distribution(features, batch["action_mask"])
        log_prob = distribution.log_prob(batch["sample"], batch["discrete"])
        value_clip = epsilon if self.settings.clip_value else None
        critic, metrics = self.critic_loss(batch, obs, features, value_clip)
        actor = batch.mean(policy_loss(log_prob, batch["log_prob"], batch["advantage"], epsilon))
        entropy = batch.mean(distribution.entropy())
        metrics |= {"Losses/Policy Loss": actor.detach().abs(), "Policy/Entropy": entropy.detach()}
        metrics |= policy_change(batch, log_prob.detach() - batch["log_prob"], epsilon)
        return actor + 0.5 * critic - batch["beta"] * entropy, metrics

    def choices(self) -> dict[str, str]:
        descriptions = {
            "buffer_size": "by the agents and sensors, and growing",
            "batch_size": "a quarter of buffer_size or less",
            "learning_rate": f"aiming for a KL divergence of {self.settings.target_kl:g}",
        }
        chosen = {name: text for name, text in descriptions.items() if getattr(self.settings, name) == "auto"}
        if any(signal.auto_gamma for signal in self.signals.values()):
            chosen["gamma"] = "by the length of episodes and the spacing of rewards"
        return chosen

    def sizes(self, step: int, agents: int) -> tuple[int, int]:
        """`buffer_size` and `batch_size` as numbers."""
        buffer, batch = self.settings.buffer_size, self.settings.batch_size
        if buffer == "auto":
            buffer = adaptation.rollout_size(step, agents, self._row_bytes, images=self._has_images)
            buffer = buffer if batch == "auto" else max(buffer // batch, 1) * batch
        return buffer, adaptation.minibatch_size(buffer, step) if batch == "auto" else batch

    def learning_rates(self, progress: Progress, uneventful: bool) -> tuple[float, float]:
        """The policy's and the critic's."""
        if (rate := self.settings.learning_rate) == "auto":
            share = adaptation.UNEVENTFUL_RATE if uneventful else 1
            return share * self.adaptation.learning_rate, adaptation.critic_rate(self.policy.body.size)
        rate = progress.scheduled(self.settings.learning_rate_schedule, rate, 1e-10)
        return rate, rate

    def target_kl(self, progress: Progress) -> float:
        """Infinite for a learning rate that was given. An action with more parts may move further."""
        settings, actions = self.settings, self.policy.spec.actions
        if settings.learning_rate != "auto":
            return math.inf
        target = settings.target_kl * math.sqrt(actions.continuous + len(actions.branches))
        return progress.scheduled(settings.learning_rate_schedule, target, target / 10)

    def reward_streams(self) -> dict[str, RewardStream]:
        streams, lambd = {}, self.settings.lambd
        for name, signal in self.signals.items():
            gamma = self.adaptation.gamma if signal.auto_gamma else signal.gamma
            streams[name] = RewardStream(
                *self.rewards_and_links(signal),
                terminated=self.experience["terminated"] & signal.episodic,
                gamma=gamma,
                lambd=adaptation.trace_decay(gamma) if lambd == "auto" else lambd,
            )
        return streams

    def targets(self, streams: Mapping[str, RewardStream]) -> Columns:
        """In the units of the rewards."""
        estimates = self.estimates()
        if self.popart:
            estimates = {name: self.popart.denormalize(output) for name, output in estimates.items()}
        last = (self.experience["age"] + 1) % self.settings.time_horizon == 0
        return estimate_targets(streams, estimates, last)

    def normalized(self, targets: Columns) -> Columns:
        """The targets in the critic's units, with one `advantage` for all signals."""
        rows, advantages, least_std = self.experience.transitions(), targets["advantage"], 0.0
        if self.popart:
            targets = {name: self.popart.normalize(column) for name, column in targets.items()}
            largest = self.popart.largest.cpu().numpy()
            # Other signals are weighed against the game as if its largest return were 1.
            weights = [
                abs(signal.strength) / size if isinstance(signal, Extrinsic) and size else 1.0
                for signal, size in zip(self.signals.values(), largest, strict=True)
            ]
            advantages, least_std = advantages * weights, adaptation.MIN_ADVANTAGE * min(largest * weights)
        advantage = advantages.sum(axis=1, keepdims=True)
        advantage -= advantage[rows].mean()
        if self.settings.normalize_advantage:
            advantage /= max(advantage[rows].std(), least_std) + 1e-10
        return targets | {"advantage": advantage}

    def build_critic(self, spec: BehaviorSpec, network: NetworkSettings, signals: int) -> Any:
        body = None if self.settings.shared_critic else network.build(spec.sensors)
        return Critic(self.policy, body, signals)

    def rewards_and_links(self, signal: RewardSignal) -> tuple[np.ndarray, np.ndarray]:
        """For every row, the signal's scaled reward and the row with which its return continues."""
        reward, rows = np.zeros(len(self.experience)), self.experience.transitions()
        reward[rows] = signal.strength * signal.score(self.experience, rows)
        return reward, self.experience["next"]

    @torch.no_grad()
    def estimates(self) -> Columns:
        """The critic's outputs for every row: `value`, [rows, signals]."""
        values = []
        for batch in chunks(self.experience, self.compute):
            obs, memory = batch.obs(), batch.memory()
            features = None if self.critic.body else self.policy.body(obs, memory)[0]
            values.append(self.critic(obs, memory, features))
        return {"value": torch.cat(values).cpu().numpy()}

    def minibatch_labels(self, windows: np.ndarray) -> np.ndarray | None:
        """Windows with equal labels share a minibatch."""
        return None

    def train_minibatch(
        self,
        rollout: Mapping[str, Values],
        windows: np.ndarray,
        learning_rate: LearningRate,
        **coefficients: float,
    ) -> dict[str, Tensor]:
        return self.gradient_step.accumulated(learning_rate, gather(rollout, windows, **coefficients))

    def critic_loss(
        self, batch: Batch, obs: list[Tensor], features: Tensor, clip: Tensor | None
    ) -> tuple[Tensor, dict[str, Tensor]]:
        value = self.critic(obs, batch.memory(), features)
        loss = batch.mean(value_loss(value, batch["value"], batch["returns"], clip))
        return loss, {"Losses/Value Loss": loss.detach()}
