"""Deep Q-learning (Mnih et al. 2015), with the additions that Rainbow gathers (Hessel et al. 2018).

Each branch has its own values, and all aim at one target: the mean over branches (Tavakoli et al. 2018).
One value covers the sum of the reward signals, and takes its discount from the first of them.
"""

import copy
from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from mlrl.algorithms.base import Algorithm, Progress, Schedule, averaged
from mlrl.algorithms.batches import Batch, Minibatch, gather
from mlrl.algorithms.common.gradient_step import Descent
from mlrl.algorithms.common.replay import Replay, ReplaySettings
from mlrl.core.errors import InputError
from mlrl.core.events import EXPLORATION_RATE, GREEDY_SHARE
from mlrl.core.settings import Count, CountOrZero, Fraction, NonNegative, Positive, settings
from mlrl.core.specs import BehaviorSpec
from mlrl.core.steps import Actions, Choice
from mlrl.experience.priorities import PRIORITY, draw, importance_weights, priorities
from mlrl.experience.returns import n_step_returns
from mlrl.experience.store import NO_ROW
from mlrl.experience.windows import follow, sample_windows
from mlrl.networks.body import NetworkSettings
from mlrl.networks.compute import Compute, Random
from mlrl.networks.distributions import FORBIDDEN
from mlrl.networks.heads.q_values import QPolicy
from mlrl.networks.optimizer import Adam
from mlrl.networks.policy import by_sensor
from mlrl.networks.tape import Tape
from mlrl.rewards.base import RewardSignal, Setup

_ROWS_AT_ONCE = 1024
"""Minibatches are drawn and given their targets together, up to this many rows."""


@settings
class DQNSettings(ReplaySettings):
    name: str = "dqn"
    summary_freq: Count = 10_000
    buffer_size: Count = 100_000
    buffer_init_steps: CountOrZero = 1000
    steps_per_update: Positive = 8.0
    update_interval: Count = 64
    """Agent steps to collect before the gradient steps that they have earned are taken."""
    target_update_interval: Count = 100
    """Gradient steps between copies of the network into the target network."""
    learning_rate: NonNegative = 1e-3
    """Adam's step size."""
    learning_rate_schedule: Schedule = "linear"
    """Linear falls to 1e-10."""
    max_grad_norm: Positive | None = None
    """The length to which gradients are cut."""
    double: bool = True
    """Whether the network picks the next action, and the target network only values it."""
    duelling: bool = True
    """Whether a value is the state's plus the action's advantage."""
    n_step: Count = 3
    """Steps of real reward before the target bootstraps."""
    priority_alpha: Fraction = 0.5
    """How strongly replay favours rows with large errors. 0 draws uniformly."""
    priority_beta: Fraction = 0.4
    """How much of the resulting bias is corrected at first. It rises to 1 at `max_steps`."""
    exploration: Literal["noisy", "epsilon"] = "noisy"
    """Learnt noise on the last two layers' weights, or random actions now and then."""
    noise_std: NonNegative = 0.5
    """The first size of that noise."""
    epsilon_end: Fraction = 0.05
    """With `exploration=epsilon`, the chance of a random action falls from 1 to this."""
    epsilon_fraction: Fraction = 0.2
    """The share of `max_steps` that the fall takes."""

    def build(self, setup: Setup, network: NetworkSettings, signals: Mapping[str, RewardSignal]) -> "DQN":
        return DQN(self, setup, network, signals)

    def build_policy(self, spec: BehaviorSpec, network: NetworkSettings) -> QPolicy:
        if spec.actions.continuous or not spec.actions.branches:
            raise InputError(
                f"trainer={self.name} needs discrete actions alone, and this agent has {spec.actions}. "
                "Use ppo, sac, poca, reinforce or reinforce_parallel."
            )
        if network.memory:
            raise InputError(
                f"trainer={self.name} has no memory. Set network.memory=null, or use ppo, sac or reinforce."
            )
        noise_std = self.noise_std if self.exploration == "noisy" else None
        return QPolicy(spec, network, noise_std=noise_std, duelling=self.duelling, support=self.support())

    def support(self) -> Tensor | None:
        """The returns that a distribution ranges over. None for a plain value."""
        return None

    def epsilon(self, progress: Progress) -> float:
        if self.exploration == "noisy":
            return 0.0
        falling = Progress(progress.step, round(self.epsilon_fraction * progress.max_steps))
        return falling.scheduled("linear", 1.0, self.epsilon_end)


@settings
class SimpleDQNSettings(DQNSettings):
    name: str = "dqn_simple"
    double: bool = False
    duelling: bool = False
    n_step: Count = 1
    priority_alpha: Fraction = 0.0


class Explorer:
    """Takes the best choice under the weights' present noise, or with chance `epsilon` any allowed one."""

    memory_size = 0

    def __init__(self, policy: QPolicy, compute: Compute, rng: np.random.Generator | None) -> None:
        self.policy = policy
        self.rng = rng
        self.tape = Tape(self._values, compute, [policy])
        self._branches = list(pairwise(accumulate(policy.spec.actions.branches, initial=0)))
        self.epsilon = 1.0
        self.priority = 1.0
        """The highest so far, which a new row gets so that it is soon replayed."""

    def act(self, obs: Sequence[np.ndarray], action_mask: np.ndarray, memory: np.ndarray) -> Choice:
        rng, count = self.rng, len(action_mask)
        (values,) = self.tape.arrays(by_sensor(obs))
        if rng is not None and self.epsilon:
            wandering = rng.random((count, 1)) < self.epsilon
            np.copyto(values, rng.random(values.shape), where=wandering)
        values[~action_mask] = FORBIDDEN
        discrete = np.array([values[:, start:stop].argmax(axis=1) for start, stop in self._branches]).T
        columns = {PRIORITY: np.array([self.priority] * count, np.float32)}
        return Choice(Actions(np.zeros((count, 0), np.float32), discrete), memory, columns)

    @torch.no_grad()
    def _values(self, sensors: Mapping[str, Tensor]) -> list[Tensor]:
        features, _ = self.policy.body(list(sensors.values()))
        return [self.policy.values(self.policy.outputs(features, noisy=self.rng is not None))]


class DQN(Algorithm):
    policy: QPolicy
    actor: Explorer

    def __init__(
        self,
        settings: DQNSettings,
        setup: Setup,
        network: NetworkSettings,
        signals: Mapping[str, RewardSignal],
    ) -> None:
        super().__init__()
        self.settings = settings
        self.compute = compute = setup.compute
        self.random = Random(setup.seed)
        self.policy = compute.place(settings.build_policy(setup.spec, network))
        self.target = copy.deepcopy(self.policy).requires_grad_(False)
        self.optimizer = Adam(self.policy.parameters(), settings.max_grad_norm)
        self.descent = Descent(self._loss, self.optimizer, compute, self)
        self.actor = Explorer(self.policy, compute, None if network.deterministic else self.random.rng)
        self.replay = Replay(settings, setup, network, signals, memory_size=0)
        self.experience = self.replay.experience
        self.first_choice = compute.tensor(np.cumsum([0, *setup.spec.actions.branches[:-1]]))
        self.gradient_steps = 0
        self.learned = 0
        """The step of the last update."""

    def ready(self, progress: Progress) -> bool:
        return progress.step - self.learned >= self.settings.update_interval and self.replay.ready(
            progress.step
        )

    def learn(self, progress: Progress) -> dict[str, float]:
        settings, replay = self.settings, self.replay
        learning_rate = progress.scheduled(settings.learning_rate_schedule, settings.learning_rate, 1e-10)
        beta = 1 - progress.scheduled("linear", 1 - settings.priority_beta, 0.0)
        metrics = self._exploration(progress) | averaged(replay.train_signals(progress.step))
        replay.observe(progress.step, [self.policy.body])
        records = []
        due, interval = replay.updates_due(progress.step), settings.target_update_interval
        while due:
            since_copy = self.gradient_steps % interval
            if not since_copy:
                self.target.load_state_dict(self.policy.state_dict())
            batches = min(due, interval - since_copy, max(_ROWS_AT_ONCE // settings.batch_size, 1))
            records += self._descend(*self._draw(batches, beta), learning_rate)
            self.gradient_steps += batches
            due -= batches
        self.policy.resample(self.random.rng)
        self.actor.epsilon, self.learned = settings.epsilon(progress), progress.step
        return averaged(records) | metrics | {"Policy/Learning Rate": learning_rate}

    def backup(self, reward: Tensor, discount: Tensor, following: Tensor) -> Tensor:
        """The target [N, atoms], from the outputs for the next action [N, branches, atoms]."""
        return reward[:, None] + discount[:, None] * following.mean(dim=1)

    def errors(self, outputs: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
        """Each row's loss, and the error that sets its priority, from the outputs for the action taken."""
        error = outputs[..., 0] - target
        return 0.5 * error.square().mean(dim=1), error.detach().abs().mean(dim=1)

    def _draw(self, batches: int, beta: float) -> tuple[np.ndarray, np.ndarray]:
        """Transitions and their weights, each [batches, batch size]."""
        experience, size, rng = self.experience, self.settings.batch_size, self.random.rng
        if not self.settings.priority_alpha:
            rows = sample_windows(experience, batches * size, 1, rng).reshape(batches, size)
            return rows, np.ones(rows.shape)
        rows = draw(experience[PRIORITY] * (experience["next"] != NO_ROW), batches, size, rng)
        return rows, importance_weights(experience[PRIORITY][rows], beta)

    def _descend(
        self, rows: np.ndarray, weights: np.ndarray, learning_rate: float
    ) -> list[dict[str, Tensor]]:
        experience, records, errors = self.experience, [], []
        columns = experience.columns("discrete")
        targets = self._targets(rows.ravel()).unflatten(0, rows.shape)
        aims = targets.numpy() if targets.is_cpu else targets
        for part, weight, target in zip(rows, weights, aims, strict=True):
            self.policy.resample(self.random.rng)
            record = self.descent.step(
                learning_rate, gather(columns, part) | {"weight": weight, "target": target}
            )
            errors.append(record.pop("error"))
            records.append(record)
        if alpha := self.settings.priority_alpha:
            priority = priorities(torch.cat(errors).cpu().numpy(), alpha)
            experience.put(PRIORITY, rows.ravel(), priority)
            self.actor.priority = max(self.actor.priority, float(priority.max()))
        return records

    def _loss(self, batch: Minibatch) -> tuple[Tensor, dict[str, Tensor]]:
        outputs = self.policy.outputs(self.policy.body(batch.obs())[0], noisy=True)
        losses, error = self.errors(self._of(outputs, batch["discrete"]), batch["target"])
        loss = (losses * batch["weight"]).mean()
        return loss, {"Losses/Value Loss": loss.detach(), "error": error}

    @torch.no_grad()
    def _targets(self, rows: np.ndarray) -> Tensor:
        experience, compute, signals = self.experience, self.compute, list(self.replay.signals.values())
        chain = follow(experience["next"], rows, self.settings.n_step + 1)
        played, rewards = chain[:, 1:] != NO_ROW, np.zeros((len(rows), self.settings.n_step))
        for signal in signals:
            rewards[played] += signal.strength * signal.score(experience, chain[:, :-1][played])
        reward, last, discount = n_step_returns(rewards, chain, experience["terminated"], signals[0].gamma)

        ahead = Batch.of(experience, compute, last)
        obs = ahead.obs()
        outputs = self.target.outputs(self.target.body(obs)[0])
        choosing = self.policy.outputs(self.policy.body(obs)[0]) if self.settings.double else outputs
        best = self.policy.best(self.policy.values(choosing), ahead["action_mask"])
        return self.backup(compute.tensor(reward), compute.tensor(discount), self._of(outputs, best))

    def _of(self, outputs: Tensor, discrete: Tensor) -> Tensor:
        """[N, branches, atoms]: the outputs for these actions."""
        return outputs.gather(1, (discrete + self.first_choice)[..., None].expand(-1, -1, outputs.shape[2]))

    @torch.no_grad()
    def _exploration(self, progress: Progress) -> dict[str, float]:
        """How the newest actions compare with what the same weights would do without noise."""
        policy, experience = self.policy, self.experience
        rows = experience.newest(min(progress.step - self.learned, _ROWS_AT_ONCE))
        batch = Batch.of(experience, self.compute, rows[~experience["ending"][rows]])
        if not len(batch.rows):
            return {}
        values = policy.values(policy.outputs(policy.body(batch.obs())[0]))
        greedy = (policy.best(values, batch["action_mask"]) == batch["discrete"]).all(dim=1)
        return {
            EXPLORATION_RATE: self.actor.epsilon,
            GREEDY_SHARE: greedy.float().mean().item(),
            "Policy/Value Estimate": self._of(values[..., None], batch["discrete"]).mean().item(),
        }

    def get_extra_state(self) -> Any:
        return self.gradient_steps, self.learned, self.actor.epsilon, self.actor.priority

    def set_extra_state(self, state: Any) -> None:
        self.gradient_steps, self.learned, self.actor.epsilon, self.actor.priority = state
