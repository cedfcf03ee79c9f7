"""Soft actor-critic (Haarnoja et al. 2018), with discrete actions as in Christodoulou (2019).

Q(s, a) is the mean over branches of Q(s, continuous action)[branch's choice], so the expectation over all
discrete actions is exact, and only continuous actions are sampled. Entropy, too, is a mean over branches and
a mean over continuous actions, which is the scale that ML-Agents' `init_entcoef` assumes.
"""

import copy
import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from mlrl.algorithms.base import Algorithm, Progress, mean_metrics
from mlrl.algorithms.common.gradient_step import GradientStep
from mlrl.algorithms.common.replay import PolyakUpdater, ReplayBuffer
from mlrl.algorithms.settings import SACSettings, Signals
from mlrl.networks.batch import Batch
from mlrl.networks.body import NetworkSettings
from mlrl.networks.compute import Random
from mlrl.networks.critics.twin_q import TwinQ
from mlrl.networks.distributions import gaussian_noise
from mlrl.networks.heads.squashed import squash
from mlrl.networks.optimizer import Adam
from mlrl.networks.policy import PolicyActor
from mlrl.networks.tape import recordable
from mlrl.rewards.base import Setup


class PolicyOutput(NamedTuple):
    """The current policy's actions. An action's parts are the continuous one, and each branch."""

    continuous: Tensor
    """[N, continuous], sampled so that it carries gradients."""
    probs: Tensor | None
    """[N, choices]: each choice's probability, divided by the number of branches."""
    entropy: Tensor
    """[N, parts]."""


def soft_value(q: Tensor, probs: Tensor | None, bonus: Tensor) -> Tensor:
    """V(s) = min over the twins of E[Q(s, a)], plus alpha * entropy. [N, signals], from `TwinQ`'s output."""
    expected = q[..., 0] if probs is None else (q * probs[:, None]).sum(dim=3)
    return torch.minimum(*expected.unbind()) + bonus[:, None]


@recordable
class SAC(Algorithm):
    def __init__(
        self, settings: SACSettings, setup: Setup, network: NetworkSettings, signals: Signals
    ) -> None:
        super().__init__()
        self.settings = settings
        self.compute = compute = setup.compute
        self.actions = actions = setup.spec.actions
        self.random = Random(setup.seed)
        self.policy = compute.place(settings.build_policy(setup.spec, network))
        self.critics = compute.place(TwinQ(setup.spec, network, len(signals)))
        self.targets = copy.deepcopy(self.critics)
        self.target_updater = PolyakUpdater(self.targets, self.critics)

        branches, continuous = len(actions.branches), min(actions.continuous, 1)
        self.entropy_weights = compute.tensor(
            np.array([1.0] * continuous + [1 / max(branches, 1)] * branches)
        )
        """[parts]: each part's weight in the entropy bonus."""
        self.branch_of = compute.tensor(np.repeat(np.eye(branches), actions.branches or 0, axis=0))
        """[choices, branches], which sums a row of choices by branch."""
        self.branch_offsets = compute.tensor(np.cumsum([0, *actions.branches])[:-1])
        self.log_alpha = nn.Parameter(
            torch.full_like(self.entropy_weights, math.log(max(settings.init_entcoef, 1e-10)))
        )
        self.optimizer = Adam([*self.policy.parameters(), *self.critics.parameters(), self.log_alpha])

        self.gradient_step = GradientStep(self._loss, self.optimizer, compute, self)

        rng = None if network.deterministic else self.random.rng
        self.actor = PolicyActor(self.policy, compute, rng, critic=self.critics.body)
        self.replay = ReplayBuffer(settings, setup, network, signals, self.actor.memory_size)
        self.experience = self.replay.experience

    def ready(self, progress: Progress) -> bool:
        return self.replay.ready(progress.step)

    def learn(self, progress: Progress) -> dict[str, float]:
        settings, replay = self.settings, self.replay
        learning_rate = progress.scheduled(settings.learning_rate_schedule, settings.learning_rate, 1e-10)
        replay.update_normalizers(progress.step, (self.policy.body, self.critics.body, self.targets.body))
        metrics = mean_metrics(replay.train_signals(progress.step))
        means = None
        for _ in range(replay.updates_due(progress.step)):
            means = self.gradient_step(learning_rate, *replay.sample())
            self.target_updater.update(settings.tau)
        metrics |= {"Policy/Learning Rate": learning_rate, "Policy/Reward Scale": replay.reward_scale}
        return metrics | (self._metrics(means) if means else {})

    def _loss(self, batch: Batch, next_batch: Batch) -> tuple[Tensor, dict[str, Tensor]]:
        """The three losses reach separate weights, so one backward pass and one step serve them all."""
        with torch.no_grad():
            alpha = self.log_alpha.exp() * self.entropy_weights
            next_output, features = self._forward(next_batch, self.targets)
            value = soft_value(
                self.targets(features, next_output.continuous), next_output.probs, next_output.entropy @ alpha
            )
            target = batch["reward"].addcmul(batch["discount"], value)

        output, features = self._forward(batch, self.critics)
        q = self.critics(features, batch["continuous"])
        errors = (self._q_of_actions(q, batch) - target).square().transpose(0, 1)
        if self.actions.continuous:
            q_policy = self.critics(features.detach(), output.continuous, frozen=True)
        else:
            q_policy = q.detach()
        value = soft_value(q_policy, output.probs, output.entropy @ alpha)
        entropy_excess = output.entropy.detach() - self._target_entropy(batch)
        loss = batch.mean(errors) - batch.mean(value) + batch.mean(entropy_excess @ self.log_alpha)
        metrics = {
            "errors": errors.flatten(1),
            "entropy": output.entropy,
            "value": value,
            "reward": batch["reward"],
        }
        return loss, {name: batch.column_means(each.detach()) for name, each in metrics.items()}

    def _forward(self, batch: Batch, critics: TwinQ) -> tuple[PolicyOutput, Tensor]:
        """The policy's output, and the critics' features. A row's memory is the policy's, then theirs."""
        obs, memory, split = batch.obs(), batch.memory(), self.policy.memory_size
        distribution, _ = self.policy(obs, batch["action_mask"], memory[:, :split])
        continuous, probs, entropies = distribution.mean, None, []
        if self.actions.continuous:
            noise = gaussian_noise(self.random.rng, continuous)
            continuous, log_density = squash(distribution.mean, distribution.log_std, noise)
            entropies.append(-log_density.mean(dim=1, keepdim=True))
        if self.actions.branches:
            log_prob = torch.cat(distribution.branches, dim=1)
            probability = log_prob.exp()
            probs = probability / len(self.actions.branches)
            entropies.append(-(probability * log_prob) @ self.branch_of)
        entropy = entropies[0] if len(entropies) == 1 else torch.cat(entropies, dim=1)
        return PolicyOutput(continuous, probs, entropy), critics.body(obs, memory[:, split:])[0]

    def _q_of_actions(self, q: Tensor, batch: Batch) -> Tensor:
        """[2, N, signals]: the value of the discrete action that was taken."""
        if not self.actions.branches:
            return q[..., 0]
        choices = batch["discrete"] + self.branch_offsets
        return q.gather(3, choices[None, :, None].expand(*q.shape[:3], -1)).mean(dim=3)

    def _target_entropy(self, batch: Batch) -> Tensor | float:
        """A target that ignored masks could be out of reach, and alpha would then grow without end."""
        continuous = self.settings.continuous_target_entropy
        if not self.actions.branches:
            return continuous
        allowed = batch["action_mask"].to(self.branch_of) @ self.branch_of
        target = self.settings.discrete_target_entropy * allowed.clamp(min=1).log()
        return nn.functional.pad(target, (1, 0), value=continuous) if self.actions.continuous else target

    def _metrics(self, means: Mapping[str, Tensor]) -> dict[str, float]:
        """The metrics of the last minibatch."""
        errors, entropy, values, rewards = (each.tolist() for each in means.values())
        names = [name.capitalize() for name in self.replay.signals]
        metrics = {
            "Losses/Q1 Loss": sum(errors[: len(names)]) / len(names) / 2,
            "Losses/Q2 Loss": sum(errors[len(names) :]) / len(names) / 2,
            "Losses/Policy Loss": -sum(values) / len(names),
            "Policy/Entropy": sum(entropy),
        }
        for name, value, reward in zip(names, values, rewards, strict=True):
            metrics[f"Policy/{name} Value"] = value
            metrics[f"Policy/{name} Reward"] = reward * self.replay.episode_length
        alpha = [math.exp(each) for each in self.log_alpha.tolist()]
        if self.actions.continuous:
            metrics["Policy/Continuous Entropy Coeff"] = alpha.pop(0)
        if alpha:
            metrics["Policy/Discrete Entropy Coeff"] = sum(alpha) / len(alpha)
        return metrics
