"""Multi-agent posthumous credit assignment, MA-POCA (Cohen et al. 2022).

This is PPO with a centralised critic, which sees the whole group. An agent's advantage is the group's
lambda-return minus a baseline that knows its teammates' actions, which leaves the agent's own contribution.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from mlrl.algorithms.batches import chunks
from mlrl.algorithms.common.targets import Columns, RewardStream
from mlrl.algorithms.ppo import PPO, value_loss
from mlrl.core.specs import BehaviorSpec
from mlrl.experience.groups import GroupExperience, find_teammates, group_rewards_and_links
from mlrl.experience.store import NO_ROW
from mlrl.networks.batch import Batch
from mlrl.networks.body import NetworkSettings
from mlrl.networks.compute import Values
from mlrl.networks.critics.group import GroupCritic
from mlrl.networks.optimizer import LearningRate
from mlrl.rewards.base import Extrinsic, RewardSignal


class POCA(PPO):
    experience_type = GroupExperience
    experience: GroupExperience
    teammates: np.ndarray
    """During an update, the rows of each row's teammates, padded with `NO_ROW`."""

    def build_critic(self, spec: BehaviorSpec, network: NetworkSettings, signals: int) -> GroupCritic:
        return GroupCritic(spec, network, signals)

    def reward_streams(self) -> dict[str, RewardStream]:
        self.teammates = find_teammates(self.experience)
        return super().reward_streams()

    def rewards_and_links(self, signal: RewardSignal) -> tuple[np.ndarray, np.ndarray]:
        """The game's reward is the group's, and continues after an agent leaves. Others are its own."""
        if not isinstance(signal, Extrinsic):
            return super().rewards_and_links(signal)
        reward, link = group_rewards_and_links(self.experience, self.teammates)
        return signal.strength * reward, link

    @torch.no_grad()
    def estimates(self) -> Columns:
        """`value` and `baseline`. The chunks are small, since each row expands into its group, twice."""
        batches = chunks(self.experience, self.compute, max_rows=512)
        estimates = [torch.stack(tuple(self._value_and_baseline(each, each.obs()))) for each in batches]
        value, baseline = torch.cat(estimates, dim=1).cpu().numpy()
        return {"value": value, "baseline": baseline}

    def minibatch_labels(self, windows: np.ndarray) -> np.ndarray:
        """Teammates share a minibatch, so that the critic encodes each of them once for the whole group."""
        return np.column_stack([windows[:, 0], self.teammates[windows[:, 0]]]).max(axis=1)

    def train_minibatch(
        self,
        rollout: Mapping[str, Values],
        windows: np.ndarray,
        learning_rate: LearningRate,
        **coefficients: float,
    ) -> dict[str, Tensor]:
        """Without kernel replay, because the number of teammates varies between minibatches."""
        batch = Batch.of(self.experience, self.compute, windows, **rollout, **coefficients)
        return self.gradient_step.direct(learning_rate, batch)

    def critic_loss(
        self, batch: Batch, obs: list[Tensor], features: Tensor, clip: Tensor | None
    ) -> tuple[Tensor, dict[str, Tensor]]:
        (value, baseline), returns = self._value_and_baseline(batch, obs), batch["returns"]
        value_error = batch.mean(value_loss(value, batch["value"], returns, clip))
        baseline_error = batch.mean(value_loss(baseline, batch["baseline"], returns, clip))
        metrics = {"Losses/Value Loss": value_error.detach(), "Losses/Baseline Loss": baseline_error.detach()}
        return value_error + 0.5 * baseline_error, metrics

    def _value_and_baseline(self, batch: Batch, obs: Sequence[Tensor]) -> Sequence[Tensor]:
        """With memory, each teammate is encoded for one step, from the memory that is stored in its row."""
        body, split, rows = self.critic.body, self.policy.memory_size, batch.rows
        assert rows is not None
        teammates = self.teammates[rows]
        features, _ = body(obs, batch.memory()[:, split:])
        others = np.setdiff1d(teammates, [NO_ROW] if body.memory_size else np.append(rows, NO_ROW))
        if len(others):
            other_batch = Batch.of(self.experience, self.compute, others)
            features = torch.cat([features, body(other_batch.obs(), other_batch.memory()[:, split:])[0]])
        members = Batch.of(self.experience, self.compute, np.append(rows, others))
        position = np.full(len(self.teammates) + 1, -1)
        position[rows] = np.arange(len(rows))
        position[others] = len(rows) + np.arange(len(others))
        return self.critic(features, members.one_hot_actions(self.policy.spec.actions), position[teammates])
