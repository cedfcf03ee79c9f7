"""Deep Q-learning (Mnih et al. 2015), with the extensions of Rainbow (Hessel et al. 2018).

Each branch has its own values, and all share one target: the mean over branches (Tavakoli et al. 2018).
One value covers the sum of the reward signals, and takes its discount from the first of them.
"""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mlrl.algorithms.base import Algorithm, Progress, mean_metrics
from mlrl.algorithms.common.gradient_step import GradientStep
from mlrl.algorithms.common.replay import ReplayBuffer
from mlrl.algorithms.settings import DQNSettings, Signals
from mlrl.core.events import EXPLORATION_RATE, GREEDY_SHARE
from mlrl.core.steps import Actions, Choice
from mlrl.experience.priorities import PRIORITY, importance_weights, priorities, sample_by_priority
from mlrl.experience.returns import n_step_returns
from mlrl.experience.store import NO_ROW
from mlrl.experience.windows import follow_links, sample_windows
from mlrl.networks.batch import Batch, gather
from mlrl.networks.body import NetworkSettings
from mlrl.networks.compute import Compute, Random
from mlrl.networks.distributions import MASKED_LOGIT
from mlrl.networks.heads.q_values import QPolicy
from mlrl.networks.optimizer import Adam
from mlrl.networks.policy import obs_columns
from mlrl.networks.tape import Tape, recordable
from mlrl.rewards.base import Setup

_ROWS_AT_ONCE = 1024
"""Minibatches are sampled and their targets computed together, up to this many transitions."""


class EpsilonGreedyActor:
    """Acts greedily under the current parameter noise, or at random with probability `epsilon`."""

    memory_size = 0

    def __init__(self, policy: QPolicy, compute: Compute, rng: np.random.Generator | None) -> None:
        self.policy = policy
        self.rng = rng
        self.tape = Tape(self._values, compute, [policy])
        self._branches = list(pairwise(accumulate(policy.spec.actions.branches, initial=0)))
        self.epsilon = 1.0
        self.max_priority = 1.0
        """New transitions get this priority, so that they are replayed soon."""

    def act(self, obs: Sequence[np.ndarray], action_mask: np.ndarray, memory: np.ndarray) -> Choice:
        rng, count = self.rng, len(action_mask)
        (values,) = self.tape.arrays(obs_columns(obs))
        if rng is not None and self.epsilon:
            exploring = rng.random((count, 1)) < self.epsilon
            np.copyto(values, rng.random(values.shape), where=exploring)
        values[~action_mask] = MASKED_LOGIT
        discrete = np.array([values[:, start:stop].argmax(axis=1) for start, stop in self._branches]).T
        columns = {PRIORITY: np.array([self.max_priority] * count, np.float32)}
        return Choice(Actions(np.zeros((count, 0), np.float32), discrete), memory, columns)

    @torch.no_grad()
    def _values(self, sensors: Mapping[str, Tensor]) -> list[Tensor]:
        features, _ = self.policy.body(list(sensors.values()))
        return [self.policy.values(self.policy.outputs(features, noisy=self.rng is not None))]


@dataclass
class _Counters:
    gradient_steps: int = 0
    last_update: int = 0
    """The agent step of the last update."""


@recordable
class DQN(Algorithm):
    policy: QPolicy
    actor: EpsilonGreedyActor

    def __init__(
        self, settings: DQNSettings, setup: Setup, network: NetworkSettings, signals: Signals
    ) -> None:
        super().__init__()
        self.settings = settings
        self.compute = compute = setup.compute
        self.random = Random(setup.seed)
        self.policy = compute.place(settings.build_policy(setup.spec, network))
        self.target = copy.deepcopy(self.policy).requires_grad_(False)
        self.optimizer = Adam(self.policy.parameters(), settings.max_grad_norm)
        self.gradient_step = GradientStep(self._loss, self.optimizer, compute, self)
        rng = None if network.deterministic else self.random.rng
        self.actor = EpsilonGreedyActor(self.policy, compute, rng)
        self.replay = ReplayBuffer(settings, setup, network, signals, memory_size=0)
        self.experience = self.replay.experience
        self.branch_offsets = compute.tensor(np.cumsum([0, *setup.spec.actions.branches[:-1]]))
        self.counters = _Counters()

    def ready(self, progress: Progress) -> bool:
        elapsed = progress.step - self.counters.last_update
        return elapsed >= self.settings.update_interval and self.replay.ready(progress.step)

    def learn(self, progress: Progress) -> dict[str, float]:
        settings, replay = self.settings, self.replay
        learning_rate = progress.scheduled(settings.learning_rate_schedule, settings.learning_rate, 1e-10)
        beta = 1 - progress.scheduled("linear", 1 - settings.priority_beta, 0.0)
        metrics = self._exploration_metrics(progress) | mean_metrics(replay.train_signals(progress.step))
        replay.update_normalizers(progress.step, [self.policy.body])
        history = []
        due, interval = replay.updates_due(progress.step), settings.target_update_interval
        while due:
            since_copy = self.counters.gradient_steps % interval
            if not since_copy:
                self.target.load_state_dict(self.policy.state_dict())
            batches = min(due, interval - since_copy, max(_ROWS_AT_ONCE // settings.batch_size, 1))
            history += self._train_minibatches(*self._sample(batches, beta), learning_rate)
            self.counters.gradient_steps += batches
            due -= batches
        self.policy.resample(self.random.rng)
        self.actor.epsilon, self.counters.last_update = settings.epsilon(progress), progress.step
        metrics |= {"Policy/Learning Rate": learning_rate, "Policy/Reward Scale": replay.reward_scale}
        return mean_metrics(history) | metrics

    def backup(self, reward: Tensor, discount: Tensor, next_outputs: Tensor) -> Tensor:
        """The target [N, atoms], from the outputs for the next action [N, branches, atoms]."""
        return reward[:, None] + discount[:, None] * next_outputs.mean(dim=1)

    def errors(self, outputs: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
        """Each row's loss, and the error that sets its priority, from the outputs for the action taken."""
        error = outputs[..., 0] - target
        return 0.5 * error.square().mean(dim=1), error.detach().abs().mean(dim=1)

    def _sample(self, batches: int, beta: float) -> tuple[np.ndarray, np.ndarray]:
        """Transitions and their importance weights, each [batches, batch size]."""
        experience, size, rng = self.experience, self.settings.batch_size, self.random.rng
        if not self.settings.priority_alpha:
            rows = sample_windows(experience, batches * size, 1, rng).reshape(batches, size)
            return rows, np.ones(rows.shape)
        rows = sample_by_priority(experience[PRIORITY] * (experience["next"] != NO_ROW), batches, size, rng)
        return rows, importance_weights(experience[PRIORITY][rows], beta)

    def _train_minibatches(
        self, rows: np.ndarray, weights: np.ndarray, learning_rate: float
    ) -> list[dict[str, Tensor]]:
        experience, history, errors = self.experience, [], []
        columns = experience.columns("discrete")
        targets = self._targets(rows.ravel()).unflatten(0, rows.shape)
        target_arrays = targets.numpy() if targets.is_cpu else targets
        for part, weight, target in zip(rows, weights, target_arrays, strict=True):
            self.policy.resample(self.random.rng)
            metrics = self.gradient_step(
                learning_rate, gather(columns, part) | {"weight": weight, "target": target}
            )
            errors.append(metrics.pop("error"))
            history.append(metrics)
        if alpha := self.settings.priority_alpha:
            priority = priorities(torch.cat(errors).cpu().numpy(), alpha)
            experience.put(PRIORITY, rows.ravel(), priority)
            self.actor.max_priority = max(self.actor.max_priority, float(priority.max()))
        return history

    def _loss(self, batch: Batch) -> tuple[Tensor, dict[str, Tensor]]:
        outputs = self.policy.outputs(self.policy.body(batch.obs())[0], noisy=True)
        losses, error = self.errors(self._select(outputs, batch["discrete"]), batch["target"])
        loss = (losses * batch["weight"]).mean()
        return loss, {"Losses/Value Loss": loss.detach(), "error": error}

    @torch.no_grad()
    def _targets(self, rows: np.ndarray) -> Tensor:
        experience, compute, signals = self.experience, self.compute, list(self.replay.signals.values())
        chain = follow_links(experience["next"], rows, self.settings.n_step + 1)
        played, rewards = chain[:, 1:] != NO_ROW, np.zeros((len(rows), self.settings.n_step))
        for signal in signals:
            rewards[played] += self.replay.scaled_rewards(signal, chain[:, :-1][played])
        reward, last, discount = n_step_returns(rewards, chain, experience["terminated"], signals[0].gamma)

        next_batch = Batch.of(experience, compute, last)
        obs = next_batch.obs()
        outputs = self.target.outputs(self.target.body(obs)[0])
        selector = self.policy.outputs(self.policy.body(obs)[0]) if self.settings.double else outputs
        next_actions = self.policy.greedy_actions(self.policy.values(selector), next_batch["action_mask"])
        next_outputs = self._select(outputs, next_actions)
        return self.backup(compute.tensor(reward), compute.tensor(discount), next_outputs)

    def _select(self, outputs: Tensor, discrete: Tensor) -> Tensor:
        """[N, branches, atoms]: the outputs for these actions."""
        return outputs.gather(1, (discrete + self.branch_offsets)[..., None].expand(-1, -1, outputs.shape[2]))

    @torch.no_grad()
    def _exploration_metrics(self, progress: Progress) -> dict[str, float]:
        """Metrics that compare the newest actions with the greedy ones."""
        policy, experience = self.policy, self.experience
        rows = experience.newest(min(progress.step - self.counters.last_update, _ROWS_AT_ONCE))
        rows = rows[~experience["ending"][rows]]
        if not len(rows):
            return {}
        batch = Batch.of(experience, self.compute, rows)
        values = policy.values(policy.outputs(policy.body(batch.obs())[0]))
        greedy = (policy.greedy_actions(values, batch["action_mask"]) == batch["discrete"]).all(dim=1)
        return {
            EXPLORATION_RATE: self.actor.epsilon,
            GREEDY_SHARE: greedy.float().mean().item(),
            "Policy/Value Estimate": self._select(values[..., None], batch["discrete"]).mean().item(),
        }

    def get_extra_state(self) -> Any:
        counters, actor = self.counters, self.actor
        return counters.gradient_steps, counters.last_update, actor.epsilon, actor.max_priority

    def set_extra_state(self, state: Any) -> None:
        counters, actor = self.counters, self.actor
        counters.gradient_steps, counters.last_update, actor.epsilon, actor.max_priority = state
