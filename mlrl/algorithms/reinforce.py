"""REINFORCE (Williams 1992): follow the gradient of log-probability times the return of whole episodes."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from mlrl.algorithms.base import Algorithm, Progress, mean_metrics
from mlrl.algorithms.batches import chunks, update_normalizers
from mlrl.algorithms.settings import ReinforceSettings, Signals
from mlrl.core.events import GREEDY_SHARE
from mlrl.core.specs import BehaviorSpec
from mlrl.experience.returns import generalized_advantages, solve_along_links
from mlrl.experience.store import NO_ROW, Experience
from mlrl.experience.windows import split_into_windows
from mlrl.networks.batch import Batch
from mlrl.networks.body import NetworkSettings
from mlrl.networks.compute import Random
from mlrl.networks.layers import Normalizer, linear
from mlrl.networks.optimizer import Adam
from mlrl.networks.policy import PolicyActor
from mlrl.rewards.base import Setup


class Baseline(nn.Module):
    """A state value for each signal. It is learned in standard deviations of the returns."""

    def __init__(self, spec: BehaviorSpec, network: NetworkSettings, signals: int) -> None:
        super().__init__()
        # Any baseline that ignores the action is unbiased, so this one does without memory.
        self.body = replace(network, memory=None).build(spec.sensors)
        self.heads = linear(self.body.size, signals, gain=0.1)
        self.returns = Normalizer(signals)

    def forward(self, obs: list[Tensor]) -> Tensor:
        return self.heads(self.body(obs)[0]) * self.returns.variance.sqrt() + self.returns.mean

    def loss(self, obs: list[Tensor], returns: Tensor) -> Tensor:
        return (self(obs) - returns).square() / self.returns.variance


class Reinforce(Algorithm):
    def __init__(
        self, settings: ReinforceSettings, setup: Setup, network: NetworkSettings, signals: Signals
    ) -> None:
        super().__init__()
        self.settings = settings
        self.compute = compute = setup.compute
        self.sequence_length = network.sequence_length
        self.random = Random(setup.seed)
        self.policy = compute.place(settings.build_policy(setup.spec, network))
        self.baseline = None
        if settings.baseline:
            self.baseline = compute.place(Baseline(setup.spec, network, len(signals)))
        self.optimizer = Adam(self.parameters(), settings.max_grad_norm)
        self.signals = dict(signals)
        self.rewards = nn.ModuleDict(signals)
        rng = None if network.deterministic else self.random.rng
        self.actor = PolicyActor(self.policy, compute, rng, record=True)
        self.experience = Experience(setup.spec, memory_size=self.policy.memory_size)

    def ready(self, progress: Progress) -> bool:
        experience = self.experience
        if experience.transition_count < self.settings.batch_size:
            return False
        return self._full or experience["age"][experience["ending"]].sum() >= self.settings.batch_size

    @property
    def _full(self) -> bool:
        return self.experience.transition_count >= self.settings.buffer_size

    def learn(self, progress: Progress) -> dict[str, float]:
        """Episodes that are still running keep their rows for a later update, unless the buffer is full."""
        settings, experience, full = self.settings, self.experience, self._full
        learning_rate = progress.scheduled(settings.learning_rate_schedule, settings.learning_rate, 1e-10)
        ended = solve_along_links(experience["ending"], np.ones(len(experience)), experience["next"]) > 0
        windows = split_into_windows(experience, self.sequence_length)
        windows = windows if full else windows[ended[windows[:, 0]]]
        rows = windows[windows != NO_ROW]
        history = []
        if len(rows):
            advantage, returns = self._advantages_and_returns(rows)
            parts = min(max(len(rows) // settings.batch_size, 1), len(windows))
            for part in np.array_split(self.random.rng.permutation(windows), parts):
                batch = Batch.of(experience, self.compute, part, advantage=advantage, returns=returns)
                loss, metrics = self._loss(batch)
                self.optimizer.step(loss, learning_rate)
                for signal in self.signals.values():
                    metrics |= signal.learn(experience, part[part != NO_ROW])
                history.append(metrics)
            # The normalisers change after the update, so that the gradient is that of the policy that acted.
            bodies = [self.policy.body, self.baseline and self.baseline.body]
            update_normalizers(bodies, experience, self.compute, rows)
        if full:
            experience.drop_closed()
        else:
            experience.keep(np.flatnonzero(~ended))
        return mean_metrics(history) | {"Policy/Learning Rate": learning_rate}

    def _loss(self, batch: Batch) -> tuple[Tensor, dict[str, Tensor]]:
        obs, discrete = batch.obs(), batch["discrete"]
        distribution, _ = self.policy(obs, batch["action_mask"], batch.memory())
        log_prob = distribution.log_prob(batch["sample"], discrete).sum(dim=1)
        loss = -batch.mean(log_prob * batch["advantage"])
        entropy = batch.mean(distribution.entropy())
        metrics = {"Losses/Policy Loss": loss.detach().abs(), "Policy/Entropy": entropy.detach()}
        if distribution.branches:
            metrics[GREEDY_SHARE] = batch.mean((distribution.mode()[1] == discrete).all(dim=1).float())
        if self.baseline:
            error = batch.mean(self.baseline.loss(obs, batch["returns"]))
            loss, metrics["Losses/Value Loss"] = loss + error, error.detach()
        return loss - self.settings.beta * entropy, metrics

    @torch.no_grad()
    def _advantages_and_returns(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For every row of the experience: its standardised advantage, and each signal's return."""
        experience = self.experience
        value = np.zeros((len(experience), len(self.signals)))
        if self.baseline:
            batches = chunks(experience, self.compute)
            value[:] = torch.cat([self.baseline(batch.obs()) for batch in batches]).cpu().numpy()
        advantages = np.zeros_like(value)
        for head, signal in enumerate(self.signals.values()):
            reward = np.zeros(len(experience))
            reward[rows] = signal.strength * signal.score(experience, rows)
            # With a lambda of 1 this is the discounted return, less the row's own value.
            terminated = experience["terminated"] & signal.episodic
            advantages[:, head] = generalized_advantages(
                reward, value[:, head], experience["next"], terminated, gamma=signal.gamma, lambd=1.0
            )
        returns, advantage = advantages + value, advantages.sum(axis=1)
        if self.baseline:
            self.baseline.returns.update(self.compute.tensor(returns[rows]))
        return (advantage - advantage[rows].mean()) / (advantage[rows].std() + 1e-10), returns
