"""Proximal policy optimisation (Schulman et al. 2017), in the form that ML-Agents' settings assume."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from mlrl.algorithms.base import Algorithm, Progress, Schedule, TrainerSettings, averaged
from mlrl.algorithms.batches import Minibatch, chunks, gather, minibatches, observe
from mlrl.algorithms.common.gradient_step import Descent
from mlrl.core.settings import Count, Fraction, NonNegative, Number, Positive, settings
from mlrl.experience.returns import generalized_advantages
from mlrl.experience.store import NO_ROW, Experience
from mlrl.experience.windows import tile
from mlrl.networks.body import NetworkSettings
from mlrl.networks.compute import Random
from mlrl.networks.critics.value import Critic
from mlrl.networks.optimizer import Adam
from mlrl.networks.policy import PolicyActor
from mlrl.rewards.base import RewardSignal, Setup


@settings
class PPOSettings(TrainerSettings):
    name: str = "ppo"
    batch_size: Count = 1024
    """Steps in each minibatch."""
    buffer_size: Count = 10_240
    """Steps collected for each update."""
    num_epoch: Count = 3
    """Passes over those steps."""
    learning_rate: NonNegative = 3e-4
    """Adam's step size."""
    learning_rate_schedule: Schedule = "linear"
    """Linear falls to 1e-10."""
    beta: Number = 5e-3
    """The weight of the entropy bonus."""
    beta_schedule: Schedule | None = None
    """Linear falls to 1e-5. Null follows `learning_rate_schedule`."""
    epsilon: NonNegative = 0.2
    """How far a probability ratio may move from 1 in one update."""
    epsilon_schedule: Schedule | None = None
    """Linear falls to 0.1. Null follows `learning_rate_schedule`."""
    lambd: Fraction = 0.95
    """GAE's lambda: 0 trusts the value estimate, 1 trusts the rewards."""
    shared_critic: bool = False
    """Whether the critic uses the policy's body."""
    clip_value: bool = True
    """Whether values, too, move at most `epsilon` in an update. Turn it off when returns are far above 1."""
    normalize_advantage: bool = True
    """Whether advantages are scaled to unit spread. Once a task is solved, that magnifies pure noise."""
    max_grad_norm: Positive | None = None
    """The length to which gradients are cut."""

    def build(self, setup: Setup, network: NetworkSettings, signals: Mapping[str, RewardSignal]) -> "PPO":
        return PPO(self, setup, network, signals)

    @property
    def rows(self) -> int:
        """Room for a buffer and its endings. Growing into it would hold its images twice for a moment."""
        return min(self.buffer_size, self.max_steps, 1 << 14) * 3 // 2 + 1

    def rates(self, progress: Progress) -> tuple[float, float, float]:
        """The learning rate, beta and epsilon at this point of their schedules."""
        schedule = self.learning_rate_schedule
        return (
            progress.scheduled(schedule, self.learning_rate, 1e-10),
            progress.scheduled(self.beta_schedule or schedule, self.beta, 1e-5),
            progress.scheduled(self.epsilon_schedule or schedule, self.epsilon, 0.1),
        )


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


@dataclass(frozen=True)
class Targets:
    """What one update aims at, for every row of the experience."""

    advantage: np.ndarray
    """[rows, 1], centred."""
    value: np.ndarray
    """[rows, signals], before the update."""
    returns: np.ndarray
    """[rows, signals]."""


class PPO(Algorithm):
    def __init__(
        self,
        settings: PPOSettings,
        setup: Setup,
        network: NetworkSettings,
        signals: Mapping[str, RewardSignal],
    ) -> None:
        super().__init__()
        self.settings = settings
        self.compute = setup.compute
        self.window = network.memory.sequence_length if network.memory else 1
        self.random = Random(setup.seed)
        self.policy = self.compute.place(settings.build_policy(setup.spec, network))
        body = None if settings.shared_critic else network.build(setup.spec.sensors)
        self.critic = self.compute.place(Critic(self.policy, body, len(signals)))
        self.optimizer = Adam([*self.policy.parameters(), *self.critic.parameters()], settings.max_grad_norm)
        self.descent = Descent(self._loss, self.optimizer, self.compute, self)
        self.signals = dict(signals)
        self.rewards = nn.ModuleDict(signals)
        rng = None if network.deterministic else self.random.rng
        self.actor = PolicyActor(self.policy, self.compute, rng, record=True, critic=body)
        self.experience = Experience(setup.spec, settings.rows, memory_size=self.actor.memory_size)

    def ready(self, progress: Progress) -> bool:
        return self.experience.transition_count >= self.settings.buffer_size

    def learn(self, progress: Progress) -> dict[str, float]:
        settings = self.settings
        learning_rate, beta, epsilon = settings.rates(progress)

        observe(
            [self.policy.body, self.critic.body], self.experience, self.compute, self.experience.transitions()
        )
        targets, metrics = self._estimate()
        windows = tile(self.experience, self.window)
        columns = self.experience.columns("sample", "discrete", "log_prob") | vars(targets)
        rollout, records = self.compute.resident(columns), []
        for _ in range(settings.num_epoch):
            for rows in minibatches(windows, settings.batch_size, self.random.rng):
                batch = gather(rollout, rows, beta=beta, epsilon=epsilon)
                record = self.descent.step_in_parts(learning_rate, batch)
                for signal in self.signals.values():
                    record |= signal.learn(self.experience, rows[rows != NO_ROW])
                records.append(record)
        self.experience.drop_closed()
        rates = {"Policy/Learning Rate": learning_rate, "Policy/Beta": beta, "Policy/Epsilon": epsilon}
        return averaged(records) | metrics | rates

    def _loss(self, batch: Minibatch) -> tuple[Tensor, dict[str, Tensor]]:
        obs, memory, beta, epsilon = batch.obs(), batch["memory"], batch["beta"], batch["epsilon"]
        features, _ = self.policy.body(obs, memory[:, : self.policy.memory_size])
        distribution = self.policy.distribution(features, batch["action_mask"])
        log_prob = distribution.log_prob(batch["sample"], batch["discrete"])
        value = self.critic(obs, memory, features)

        value_clip = epsilon if self.settings.clip_value else None
        actor = batch.mean(policy_loss(log_prob, batch["log_prob"], batch["advantage"], epsilon))
        critic = batch.mean(value_loss(value, batch["value"], batch["returns"], value_clip))
        entropy = batch.mean(distribution.entropy())
        return actor + 0.5 * critic - beta * entropy, {
            "Losses/Policy Loss": actor.detach().abs(),
            "Losses/Value Loss": critic.detach(),
            "Policy/Entropy": entropy.detach(),
        }

    @torch.no_grad()
    def _values(self) -> np.ndarray:
        values = []
        for batch in chunks(self.experience, self.compute, np.arange(len(self.experience))):
            obs, memory = batch.obs(), batch.memory()
            features = None if self.critic.body else self.policy.body(obs, memory)[0]
            values.append(self.critic(obs, memory, features))
        return torch.cat(values).cpu().numpy()

    def _estimate(self) -> tuple[Targets, dict[str, float]]:
        """Each signal has its own advantages and returns. The policy follows the sum of the advantages."""
        experience, rows = self.experience, self.experience.transitions()
        value = self._values()
        advantages = np.zeros_like(value)
        horizon = (experience["age"] + 1) % self.settings.time_horizon == 0
        metrics = {}
        for head, (name, signal) in enumerate(self.signals.items()):
            reward = np.zeros(len(experience))
            reward[rows] = signal.strength * signal.score(experience, rows)
            advantages[:, head] = generalized_advantages(
                reward,
                value[:, head],
                experience["next"],
                experience["terminated"] & signal.episodic,
                gamma=signal.gamma,
                lambd=self.settings.lambd,
                last=horizon,
            )
            metrics[f"Policy/{name.capitalize()} Value Estimate"] = float(value[rows, head].mean())
            if len(lengths := experience["age"][experience["ending"]]):
                metrics[f"Policy/{name.capitalize()} Reward"] = float(reward[rows].mean() * lengths.mean())
        advantage = advantages.sum(axis=1, keepdims=True)
        advantage -= advantage[rows].mean()
        if self.settings.normalize_advantage:
            advantage /= advantage[rows].std() + 1e-10
        return Targets(advantage, value, advantages + value), metrics
