"""Proximal policy optimisation (Schulman et al. 2017), in the form that ML-Agents' settings assume."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from mlrl.algorithms.base import Algorithm, Progress, Schedule, TrainerSettings, mean_metrics
from mlrl.algorithms.batches import chunks, minibatches, update_normalizers
from mlrl.algorithms.common.gradient_step import GradientStep
from mlrl.algorithms.common.rates import Rates
from mlrl.core.settings import Count, Fraction, NonNegative, Number, Positive, settings
from mlrl.core.specs import BehaviorSpec
from mlrl.experience.returns import generalized_advantages
from mlrl.experience.store import NO_ROW, Experience
from mlrl.experience.windows import split_into_windows
from mlrl.networks.batch import Batch, gather
from mlrl.networks.body import NetworkSettings
from mlrl.networks.compute import Random, Values
from mlrl.networks.critics.value import Critic
from mlrl.networks.optimizer import Adam
from mlrl.networks.policy import PolicyActor
from mlrl.networks.tape import recordable
from mlrl.rewards.base import RewardSignal, Setup

Columns = dict[str, np.ndarray]
"""Arrays with a value for every row of the experience."""


@settings
class PPOSettings(TrainerSettings):
    name: str = "ppo"
    batch_size: Count = 1024
    """Transitions in each minibatch."""
    buffer_size: Count = 10_240
    """Transitions collected for each update."""
    num_epoch: Count = 3
    """Passes over those transitions in each update."""
    learning_rate: NonNegative = 3e-4
    """Adam's step size."""
    learning_rate_schedule: Schedule = "linear"
    """Linear falls to 1e-10."""
    beta: Number = 5e-3
    """The weight of the entropy bonus. Higher values explore more."""
    beta_schedule: Schedule | None = None
    """Linear falls to 1e-5. Null follows `learning_rate_schedule`."""
    epsilon: NonNegative = 0.2
    """The clip range: how far a probability ratio may move from 1 in one update."""
    epsilon_schedule: Schedule | None = None
    """Linear falls to 0.1. Null follows `learning_rate_schedule`."""
    lambd: Fraction = 0.95
    """GAE's lambda. 0 relies on the value estimate, and 1 on the observed rewards."""
    shared_critic: bool = False
    """Whether the critic shares the policy's encoders and hidden layers."""
    clip_value: bool = True
    """Whether value updates are also clipped to `epsilon`. Turn it off when returns are far above 1."""
    normalize_advantage: bool = True
    """Whether advantages are scaled to unit variance. Once a task is solved, this amplifies noise."""
    max_grad_norm: Positive | None = None
    """The maximum gradient norm. Null does not clip gradients."""

    def build(self, setup: Setup, network: NetworkSettings, signals: Mapping[str, RewardSignal]) -> "PPO":
        return PPO(self, setup, network, signals)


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


@recordable
class PPO(Algorithm):
    """A variant with another critic, such as POCA, overrides `build_critic` and the methods after it."""

    experience_type: ClassVar[type[Experience]] = Experience

    def __init__(
        self,
        settings: PPOSettings,
        setup: Setup,
        network: NetworkSettings,
        signals: Mapping[str, RewardSignal],
    ) -> None:
        super().__init__()
        self.settings = settings
        self.compute = compute = setup.compute
        self.sequence_length = network.sequence_length
        self.random = Random(setup.seed)
        schedule = settings.learning_rate_schedule
        self.rates = Rates(
            learning_rate=(schedule, settings.learning_rate, 1e-10),
            beta=(settings.beta_schedule or schedule, settings.beta, 1e-5),
            epsilon=(settings.epsilon_schedule or schedule, settings.epsilon, 0.1),
        )
        self.policy = compute.place(settings.build_policy(setup.spec, network))
        self.critic = compute.place(self.build_critic(setup.spec, network, len(signals)))
        self.optimizer = Adam([*self.policy.parameters(), *self.critic.parameters()], settings.max_grad_norm)
        self.gradient_step = GradientStep(self.loss, self.optimizer, compute, self)
        self.signals = dict(signals)
        self.rewards = nn.ModuleDict(signals)
        rng = None if network.deterministic else self.random.rng
        self.actor = PolicyActor(self.policy, compute, rng, record=True, critic=self.critic.body)
        # The capacity leaves room for final observations, since growing briefly holds all images twice.
        capacity = min(settings.buffer_size, settings.max_steps, 1 << 14) * 3 // 2 + 1
        self.experience = self.experience_type(setup.spec, capacity, memory_size=self.actor.memory_size)

    def ready(self, progress: Progress) -> bool:
        return self.experience.transition_count >= self.settings.buffer_size

    def learn(self, progress: Progress) -> dict[str, float]:
        settings, experience, rates = self.settings, self.experience, self.rates.at(progress)
        rows = experience.transitions()
        update_normalizers([self.policy.body, self.critic.body], experience, self.compute, rows)
        targets, metrics = self.targets()
        advantage = targets["advantage"]
        advantage -= advantage[rows].mean()
        if settings.normalize_advantage:
            advantage /= advantage[rows].std() + 1e-10

        rollout = self.compute.preload(experience.columns("sample", "discrete", "log_prob") | targets)
        windows, history = split_into_windows(experience, self.sequence_length), []
        labels = self.minibatch_labels(windows)
        for _ in range(settings.num_epoch):
            for minibatch in minibatches(windows, settings.batch_size, self.random.rng, labels):
                losses = self.train_minibatch(rollout, minibatch, **rates)
                for signal in self.signals.values():
                    losses |= signal.learn(experience, minibatch[minibatch != NO_ROW])
                history.append(losses)
        experience.drop_closed()
        metrics |= {f"Policy/{name.replace('_', ' ').title()}": rate for name, rate in rates.items()}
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
        metrics = {"Losses/Policy Loss": actor.detach().abs(), **metrics, "Policy/Entropy": entropy.detach()}
        return actor + 0.5 * critic - batch["beta"] * entropy, metrics

    def advantages(self, value: np.ndarray) -> tuple[np.ndarray, dict[str, float]]:
        """Each reward signal's GAE for every row, [rows, signals], and their metrics."""
        experience, rows = self.experience, self.experience.transitions()
        horizon = (experience["age"] + 1) % self.settings.time_horizon == 0
        advantages, metrics = np.zeros(value.shape), {}
        for head, (name, signal) in enumerate(self.signals.items()):
            reward, link = self.rewards_and_links(signal)
            advantages[:, head] = generalized_advantages(
                reward,
                value[:, head],
                link,
                experience["terminated"] & signal.episodic,
                gamma=signal.gamma,
                lambd=self.settings.lambd,
                last=horizon,
            )
            metrics[f"Policy/{name.capitalize()} Value Estimate"] = float(value[rows, head].mean())
            if len(lengths := experience["age"][experience["ending"]]):
                metrics[f"Policy/{name.capitalize()} Reward"] = float(reward[rows].mean() * lengths.mean())
        return advantages, metrics

    def build_critic(self, spec: BehaviorSpec, network: NetworkSettings, signals: int) -> Any:
        body = None if self.settings.shared_critic else network.build(spec.sensors)
        return Critic(self.policy, body, signals)

    def rewards_and_links(self, signal: RewardSignal) -> tuple[np.ndarray, np.ndarray]:
        """For every row, the signal's scaled reward and the row with which its return continues."""
        reward, rows = np.zeros(len(self.experience)), self.experience.transitions()
        reward[rows] = signal.strength * signal.score(self.experience, rows)
        return reward, self.experience["next"]

    @torch.no_grad()
    def targets(self) -> tuple[Columns, dict[str, float]]:
        """Each signal's `value` and `returns`, [rows, signals], and the summed `advantage`, [rows, 1]."""
        values = []
        for batch in chunks(self.experience, self.compute):
            obs, memory = batch.obs(), batch.memory()
            features = None if self.critic.body else self.policy.body(obs, memory)[0]
            values.append(self.critic(obs, memory, features))
        value = torch.cat(values).cpu().numpy()
        advantages, metrics = self.advantages(value)
        advantages = advantages.astype(value.dtype)
        advantage = advantages.sum(axis=1, keepdims=True)
        return {"advantage": advantage, "value": value, "returns": advantages + value}, metrics

    def minibatch_labels(self, windows: np.ndarray) -> np.ndarray | None:
        """Windows with equal labels share a minibatch."""
        return None

    def train_minibatch(
        self, rollout: Mapping[str, Values], windows: np.ndarray, learning_rate: float, **coefficients: float
    ) -> dict[str, Tensor]:
        return self.gradient_step.accumulated(learning_rate, gather(rollout, windows, **coefficients))

    def critic_loss(
        self, batch: Batch, obs: list[Tensor], features: Tensor, clip: Tensor | None
    ) -> tuple[Tensor, dict[str, Tensor]]:
        value = self.critic(obs, batch.memory(), features)
        loss = batch.mean(value_loss(value, batch["value"], batch["returns"], clip))
        return loss, {"Losses/Value Loss": loss.detach()}
