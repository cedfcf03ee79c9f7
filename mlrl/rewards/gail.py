"""Generative adversarial imitation (Ho and Ermon 2016): a reward for resembling the demonstrator.

A discriminator D learns the probability that a step comes from the demonstrations, and the reward is
-log(1 - D). A gradient penalty (Gulrajani et al. 2017) and, with `use_vail`, a variational bottleneck
(Peng et al. 2019) keep D from saturating, which would leave the reward uninformative.
"""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from mlrl.networks.batch import Batch
from mlrl.networks.compute import Random
from mlrl.networks.layers import Normalizer, linear
from mlrl.networks.optimizer import Adam
from mlrl.rewards.base import Setup
from mlrl.rewards.learned import LearnedSignal
from mlrl.rewards.settings import GAILSettings

_MAX_REWARD = 16.0


class Bottleneck(nn.Module):
    """A Gaussian latent, whose divergence from a unit Gaussian is held to `LIMIT` by `beta`."""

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
        self.demos = setup.demonstrations(settings)
        self.demo_rows = self.demos.transitions()
        self.random = Random(setup.seed)
        # Scaling happens outside the body, so that the penalty sees standardised inputs. In raw units
        # a sensor that hardly varies has a huge gradient, and the penalty flattens the whole network.
        self.scalers = nn.ModuleList(
            Normalizer(sensor.shape[0])
            if settings.network.normalize and len(sensor.shape) == 1
            else nn.Identity()
            for sensor in setup.spec.sensors
        )
        extra_inputs = (self.actions.continuous + self.actions.choices + 1) * settings.use_actions
        self.encoder = replace(settings.network_without_memory, normalize=False).build(
            setup.spec.sensors, extra_inputs
        )
        self.bottleneck = Bottleneck(self.encoder.size) if settings.use_vail else None
        self.head = linear(Bottleneck.SIZE if self.bottleneck else self.encoder.size, 1, gain=0.2)
        self.optimizer = Adam(self.compute.place(self).parameters())

    def reward(self, batch: Batch, next_batch: Batch) -> Tensor:
        """-log(1 - sigmoid(logit)), with no noise in the bottleneck."""
        return softplus(self.head(self._latent(self._inputs(batch, next_batch)))[:, 0]).clamp(max=_MAX_REWARD)

    def update(self, batch: Batch, next_batch: Batch) -> dict[str, Tensor]:
        assert batch.rows is not None
        demo, next_demo = self._batches(self.demos, self.random.rng.choice(self.demo_rows, len(batch.rows)))
        self._update_normalizers(batch.obs())
        self._update_normalizers(demo.obs())
        policy, expert = self._inputs(batch, next_batch), self._inputs(demo, next_demo)
        latent = self._latent([torch.cat(pair) for pair in zip(policy, expert, strict=True)])
        policy_logit, expert_logit = self._noisy_logit(latent).chunk(2)
        loss = softplus(policy_logit).mean() + softplus(-expert_logit).mean()
        metrics = {
            "Losses/GAIL Loss": loss,
            "Policy/GAIL Policy Estimate": policy_logit.sigmoid().mean(),
            "Policy/GAIL Expert Estimate": expert_logit.sigmoid().mean(),
        }
        if self.bottleneck:
            divergence = self.bottleneck.divergence(latent)
            self.bottleneck.adapt(divergence)
            beta = self.bottleneck.beta.clone()
            loss = loss + beta * divergence
            metrics |= {"Losses/GAIL KL Loss": divergence, "Policy/GAIL Beta": beta}
        if self.settings.gradient_penalty:
            penalty = self.settings.gradient_penalty * self._gradient_penalty(policy, expert)
            loss = loss + penalty
            metrics["Policy/GAIL Grad Mag Loss"] = penalty
        self.optimizer.step(loss, self.learning_rate)
        return metrics

    def _update_normalizers(self, obs: list[Tensor]) -> None:
        for scaler, sensor in zip(self.scalers, obs, strict=True):
            if isinstance(scaler, Normalizer):
                scaler.update(sensor)

    def _inputs(self, batch: Batch, next_batch: Batch) -> list[Tensor]:
        """The sensors, then the action and whether it was terminal: no columns without `use_actions`."""
        extra = batch["continuous"][:, :0]
        if self.settings.use_actions:
            extra = torch.cat([batch.one_hot_actions(self.actions), next_batch["terminated"][:, None]], dim=1)
        return [*(scaler(sensor) for scaler, sensor in zip(self.scalers, batch.obs(), strict=True)), extra]

    def _latent(self, inputs: list[Tensor]) -> Tensor:
        features, _ = self.encoder(inputs[:-1], extra=inputs[-1] if self.settings.use_actions else None)
        return self.bottleneck.mean(features) if self.bottleneck else features

    def _noisy_logit(self, latent: Tensor) -> Tensor:
        if self.bottleneck:
            noise = self.random.rng.standard_normal(latent.shape, np.float32)
            latent = latent + self.bottleneck.log_std.exp() * self.compute.tensor(noise)
        return self.head(latent)[:, 0]

    def _gradient_penalty(self, policy: list[Tensor], expert: list[Tensor]) -> Tensor:
        """max(|grad logit| - 1, 0)^2 over all inputs, at random points between policy and expert rows.

        ML-Agents holds the gradient norm of D itself at exactly 1. D spans only 0 to 1, so between inputs
        further apart than that it has to oscillate, and then discriminates poorly.
        """
        mix = self.compute.tensor(self.random.rng.random(len(policy[0]), np.float32))
        interpolated = [
            ours.lerp(theirs, mix.view(-1, *[1] * (ours.ndim - 1))).requires_grad_()
            for ours, theirs in zip(policy, expert, strict=True)
        ]
        logit = self.head(self._latent(interpolated)).sum()
        gradients = torch.autograd.grad(logit, interpolated, create_graph=True, materialize_grads=True)
        squared = torch.cat([gradient.flatten(1) for gradient in gradients], dim=1).square().sum(dim=1)
        return ((squared + 1e-7).sqrt() - 1).relu().square().mean()
