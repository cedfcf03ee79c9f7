"""Multi-agent posthumous credit assignment, MA-POCA (Cohen et al. 2022).

Agents act on their own observations, as in PPO. The critic sees the whole group. An agent's advantage is the
group's lambda-return minus a baseline that knows its mates' actions, which leaves its own contribution.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
import torch
from torch import Tensor, nn

from mlrl.algorithms.base import Algorithm, Progress, averaged
from mlrl.algorithms.batches import Batch, chunks, minibatches, observe
from mlrl.algorithms.ppo import PPOSettings, Targets, policy_loss, value_loss
from mlrl.core.settings import settings
from mlrl.experience.groups import GroupExperience, mates, shared_returns
from mlrl.experience.returns import generalized_advantages
from mlrl.experience.store import NO_ROW
from mlrl.experience.windows import tile
from mlrl.networks.body import NetworkSettings
from mlrl.networks.compute import Random
from mlrl.networks.critics.group import GroupCritic
from mlrl.networks.optimizer import Adam
from mlrl.networks.policy import PolicyActor
from mlrl.rewards.base import RewardSignal, Setup
from mlrl.rewards.extrinsic import Extrinsic
from mlrl.rewards.learned import Transitions


@settings
class POCASettings(PPOSettings):
    passes: ClassVar[int] = 10

    name: str = "poca"
    shared_critic: Literal[False] = False
    """The critic sees the whole group, so it cannot use the policy's body."""

    def build(  # type: ignore[override]
        self, setup: Setup, network: NetworkSettings, signals: Mapping[str, RewardSignal]
    ) -> "POCA":
        return POCA(self, setup, network, signals)


@dataclass(frozen=True)
class GroupTargets(Targets):
    baseline: np.ndarray
    """[rows, signals], before the update."""
    mates: np.ndarray
    """[rows, places], padded with `NO_ROW`."""


class POCA(Algorithm):
    experience: GroupExperience

    def __init__(
        self,
        settings: POCASettings,
        setup: Setup,
        network: NetworkSettings,
        signals: Mapping[str, RewardSignal],
    ) -> None:
        super().__init__()
        self.settings = settings
        self.compute = compute = setup.compute
        self.random = Random(setup.seed)
        self.policy = compute.place(settings.build_policy(setup.spec, network))
        self.critic = compute.place(GroupCritic(setup.spec, network, len(signals)))
        self.optimizer = Adam([*self.policy.parameters(), *self.critic.parameters()], settings.max_grad_norm)
        rng = None if network.deterministic else self.random.rng
        self.actor = PolicyActor(self.policy, compute, rng, record=True, critic=self.critic.body)
        self.experience = GroupExperience(setup.spec, settings.rows, memory_size=self.actor.memory_size)
        self.window = network.memory.sequence_length if network.memory else 1
        self.signals = dict(signals)
        self.rewards = nn.ModuleDict(signals)

    def ready(self, progress: Progress) -> bool:
        return self.experience.transition_count >= self.settings.buffer_size

    def learn(self, progress: Progress) -> dict[str, float]:
        settings, experience = self.settings, self.experience
        learning_rate, beta, epsilon = settings.rates(progress)
        observe([self.policy.body, self.critic.body], experience, self.compute, experience.transitions())
        targets, metrics = self._estimate()
        windows, records = tile(experience, self.window), []
        # Mates share a minibatch, in which the critic then encodes each of them once for the whole group.
        scenes = np.column_stack([windows[:, 0], targets.mates[windows[:, 0]]]).max(axis=1)
        for _ in range(settings.num_epoch):
            for rows in minibatches(windows, settings.batch_size, self.random.rng, scenes):
                batch = Batch.of(experience, self.compute, rows)
                loss, record = self._loss(batch, targets, beta, self.compute.tensor(np.array(epsilon)))
                self.optimizer.step(loss, learning_rate)
                for signal in self.signals.values():
                    record |= signal.learn(experience, batch.real_rows())
                records.append(record)
        experience.drop_closed()
        rates = {"Policy/Learning Rate": learning_rate, "Policy/Beta": beta, "Policy/Epsilon": epsilon}
        return averaged(records) | metrics | rates

    def _loss(
        self, batch: Batch, targets: GroupTargets, beta: float, epsilon: Tensor
    ) -> tuple[Tensor, dict[str, Tensor]]:
        obs = batch.obs()
        distribution, _ = self.policy(obs, batch["action_mask"], batch.memory()[:, : self.policy.memory_size])
        log_prob = distribution.log_prob(batch["sample"], batch["discrete"])
        value, baseline = self._criticize(batch, obs, targets.mates)

        returns, clip = batch.take(targets.returns), epsilon if self.settings.clip_value else None
        actor = batch.mean(policy_loss(log_prob, batch["log_prob"], batch.take(targets.advantage), epsilon))
        critic = batch.mean(value_loss(value, batch.take(targets.value), returns, clip))
        counterfactual = batch.mean(value_loss(baseline, batch.take(targets.baseline), returns, clip))
        entropy = batch.mean(distribution.entropy())
        return actor + 0.5 * critic + 0.25 * counterfactual - beta * entropy, {
            "Losses/Policy Loss": actor.detach().abs(),
            "Losses/Value Loss": critic.detach(),
            "Losses/Baseline Loss": counterfactual.detach(),
            "Policy/Entropy": entropy.detach(),
        }

    def _criticize(self, batch: Batch, obs: Sequence[Tensor], mates: np.ndarray) -> Sequence[Tensor]:
        """Value and baseline. With memory, a mate takes one step from the memory stored in its row."""
        body, split, places = self.critic.body, self.policy.memory_size, mates[batch.rows]
        features, _ = body(obs, batch.memory()[:, split:])
        others = np.setdiff1d(places, [NO_ROW] if body.memory_size else np.append(batch.rows, NO_ROW))
        if len(others):
            steps = Batch.of(self.experience, self.compute, others)
            features = torch.cat([features, body(steps.obs(), steps.memory()[:, split:])[0]])
        members = Transitions(self.experience, np.append(batch.rows, others), self.compute)
        position = np.full(len(mates) + 1, -1)
        position[batch.rows] = np.arange(len(batch.rows))
        position[others] = len(batch.rows) + np.arange(len(others))
        return self.critic(features, members.actions(), position[places])

    @torch.no_grad()
    def _estimate(self) -> tuple[GroupTargets, dict[str, float]]:
        """The game's reward is the group's, and outlives an agent. Other signals stay the agent's own."""
        experience, rows, table = self.experience, self.experience.transitions(), mates(self.experience)
        # Each row becomes a whole group, twice, on its way through the critic.
        batches = chunks(experience, self.compute, np.arange(len(experience)), most=512)
        estimates = [torch.stack(tuple(self._criticize(batch, batch.obs(), table))) for batch in batches]
        value, baseline = torch.cat(estimates, dim=1).cpu().numpy()
        returns, metrics = value.copy(), {}
        for head, (name, signal) in enumerate(self.signals.items()):
            reward, link = np.zeros(len(experience)), experience["next"]
            if isinstance(signal, Extrinsic):
                reward, link = shared_returns(experience, table)
            else:
                reward[rows] = signal.score(experience, rows)
            returns[:, head] += generalized_advantages(
                signal.strength * reward,
                value[:, head],
                link,
                experience["terminated"] & signal.episodic,
                gamma=signal.gamma,
                lambd=self.settings.lambd,
                last=(experience["age"] + 1) % self.settings.time_horizon == 0,
            )
            tag = f"Policy/{name.capitalize()}"
            metrics[f"{tag} Value Estimate"] = float(value[rows, head].mean())
            metrics[f"{tag} Baseline Estimate"] = float(baseline[rows, head].mean())
            if len(lengths := experience["age"][experience["ending"]]):
                metrics[f"{tag} Reward"] = float(signal.strength * reward[rows].mean() * lengths.mean())
        advantage = (returns - baseline).sum(axis=1, keepdims=True)
        advantage -= advantage[rows].mean()
        if self.settings.normalize_advantage:
            advantage /= advantage[rows].std() + 1e-10
        return GroupTargets(advantage, value, returns, baseline, table), metrics
