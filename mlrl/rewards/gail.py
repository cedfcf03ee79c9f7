"""Generative adversarial imitation (Ho and Ermon 2016): a reward for passing as the demonstrator.

A discriminator D learns the chance that a step comes from the demonstrations, and the reward is
-log(1 - D). A gradient penalty (Gulrajani et al. 2017) and, with `use_vail`, a variational bottleneck
(Peng et al. 2019) keep D from winning so clearly that its reward gives no direction.
"""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from mlrl.core.settings import NonNegative, settings
from mlrl.demos.settings import DemoSettings
from mlrl.networks.compute import Random
from mlrl.networks.layers import Normalizer, linear
from mlrl.networks.optimizer import Adam
from mlrl.rewards.base import Setup
from mlrl.rewards.learned import LearnedSettings, LearnedSignal, Transitions

_LARGEST_REWARD = 16.0


@settings
class GAILSettings(DemoSettings, LearnedSettings):
    use_actions: bool = False
    """Whether the discriminator also sees the action, and whether it ended the episode."""
    use_vail: bool = False
    """Whether the discriminator's features pass through a noisy bottleneck."""
    gradient_penalty: NonNegative = 10.0
    """The weight of the penalty that keeps the slope of the discriminator's logit within 1."""

    def build(self, setup: Setup) -> "GAIL":
        return GAIL(self, setup)


class Bottleneck(nn.Module):
    """A Gaussian code, whose divergence from a unit Gaussian is held to `LIMIT` by the multiplier `beta`."""

    SIZE = 128
    LIMIT = 0.5
    BETA_RATE = 5e-4
    beta: Tensor

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.mean = linear(inputs, self.SIZE, gain=0.1)
        self.log_std = nn.Parameter(torch.zeros(self.SIZE))
        self.register_buffer("beta", torch.tensor(0.0))

    def divergence(self, mean: Tensor) -> Tensor:
        """KL(N(mean, std) || N(0, 1)) in nats, averaged over the rows."""
        return 0.5 * (mean.square() + (2 * self.log_std).exp() - 2 * self.log_std - 1).sum(dim=1).mean()

    def adapt(self, divergence: Tensor) -> None:
        """One step of dual gradient ascent."""
        self.beta.add_(divergence.detach() - self.LIMIT, alpha=self.BETA_RATE).clamp_(min=0)


class GAIL(LearnedSignal):
    def __init__(self, settings: GAILSettings, setup: Setup) -> None:
        super().__init__(settings, setup)
        self.settings = settings
        demonstrations = setup.demonstrations(settings)
        self.expert = Transitions(demonstrations, demonstrations.transitions(), self.compute)
        self.random = Random(setup.seed)
        actions = setup.spec.actions
        # Scaling happens outside the body, so that the penalty sees slopes in standard deviations. In raw
        # units a sensor that hardly varies has a huge slope, and the penalty flattens the whole network.
        self.scalers = nn.ModuleList(
            Normalizer(sensor.shape[0])
            if settings.network.normalize and len(sensor.shape) == 1
            else nn.Identity()
            for sensor in setup.spec.sensors
        )
        extra_inputs = (actions.continuous + actions.choices + 1) * settings.use_actions
        self.encoder = replace(settings.stateless, normalize=False).build(setup.spec.sensors, extra_inputs)
        self.bottleneck = Bottleneck(self.encoder.size) if settings.use_vail else None
        self.head = linear(Bottleneck.SIZE if self.bottleneck else self.encoder.size, 1, gain=0.2)
        self.optimizer = Adam(self.compute.place(self).parameters())

    def reward(self, batch: Transitions) -> Tensor:
        """-log(1 - sigmoid(logit)), with no noise in the bottleneck."""
        return softplus(self.head(self._code(self._inputs(batch)))[:, 0]).clamp(max=_LARGEST_REWARD)

    def update(self, batch: Transitions) -> dict[str, Tensor]:
        drawn = replace(self.expert, rows=self.random.rng.choice(self.expert.rows, len(batch.rows)))
        self._observe(batch.obs())
        self._observe(drawn.obs())
        policy, expert = self._inputs(batch), self._inputs(drawn)
        code = self._code([torch.cat(pair) for pair in zip(policy, expert, strict=True)])
        policy_logit, expert_logit = self._noisy_logit(code).chunk(2)
        loss = softplus(policy_logit).mean() + softplus(-expert_logit).mean()
        metrics = {
            "Losses/GAIL Loss": loss,
            "Policy/GAIL Policy Estimate": policy_logit.sigmoid().mean(),
            "Policy/GAIL Expert Estimate": expert_logit.sigmoid().mean(),
        }
        if self.bottleneck:
            divergence = self.bottleneck.divergence(code)
            self.bottleneck.adapt(divergence)
            beta = self.bottleneck.beta.clone()
            loss = loss + beta * divergence
            metrics |= {"Losses/GAIL KL Loss": divergence, "Policy/GAIL Beta": beta}
        if self.settings.gradient_penalty:
            penalty = self.settings.gradient_penalty * self._slope_error(policy, expert)
            loss = loss + penalty
            metrics["Policy/GAIL Grad Mag Loss"] = penalty
        self.optimizer.step(loss, self.learning_rate)
        return metrics

    def _observe(self, obs: list[Tensor]) -> None:
        for scaler, sensor in zip(self.scalers, obs, strict=True):
            if isinstance(scaler, Normalizer):
                scaler.update(sensor)

    def _inputs(self, batch: Transitions) -> list[Tensor]:
        """The sensors, then the action and whether it was terminal: no columns without `use_actions`."""
        extra = batch["continuous"][:, :0]
        if self.settings.use_actions:
            extra = torch.cat([batch.actions(), batch.following()["terminated"][:, None]], dim=1)
        return [*(scaler(sensor) for scaler, sensor in zip(self.scalers, batch.obs(), strict=True)), extra]

    def _code(self, inputs: list[Tensor]) -> Tensor:
        features, _ = self.encoder(inputs[:-1], extra=inputs[-1] if self.settings.use_actions else None)
        return self.bottleneck.mean(features) if self.bottleneck else features

    def _noisy_logit(self, code: Tensor) -> Tensor:
        if self.bottleneck:
            noise = self.random.rng.standard_normal(code.shape, np.float32)
            code = code + self.bottleneck.log_std.exp() * self.compute.tensor(noise)
        return self.head(code)[:, 0]

    def _slope_error(self, policy: list[Tensor], expert: list[Tensor]) -> Tensor:
        """max(|grad logit| - 1, 0)^2 over all inputs, at random points between policy and expert rows.

        ML-Agents holds the slope of D itself at exactly 1. D spans only 0 to 1, so between rows that lie
        further apart than that it can comply only by wiggling, and then tells little apart.
        """
        share = self.compute.tensor(self.random.rng.random(len(policy[0]), np.float32))
        between = [
            ours.lerp(theirs, share.view(-1, *[1] * (ours.ndim - 1))).requires_grad_()
            for ours, theirs in zip(policy, expert, strict=True)
        ]
        logit = self.head(self._code(between)).sum()
        slopes = torch.autograd.grad(logit, between, create_graph=True, materialize_grads=True)
        squared = torch.cat([slope.flatten(1) for slope in slopes], dim=1).square().sum(dim=1)
        return ((squared + 1e-7).sqrt() - 1).relu().square().mean()
