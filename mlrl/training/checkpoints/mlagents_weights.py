"""The weights of an ML-Agents checkpoint under mlrl's names.

Dense layers, normalisers, image encoders, memory and heads compute the same in both tools. Attention and
goal hypernetworks do not, so their weights keep ML-Agents' names, and fit nothing.
"""

import re
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from mlrl.algorithms.base import PolicyLearner
from mlrl.core.specs import ActionSpec
from mlrl.networks.body import Body
from mlrl.networks.critics.value import Critic
from mlrl.networks.policy import Policy
from mlrl.training.checkpoints.growth.transfer import actions_grow
from mlrl.training.checkpoints.mlagents import Modules
from mlrl.training.checkpoints.weights import under

Weights = dict[str, Tensor]

_BODY_NAMES = {
    r"(observation_encoder\.)?processors\.": "encoders.",
    r"(_body_endoder|linear_encoder)\.(seq_)?layers\.": "layers.",
    r"lstm\.lstm\.": "lstm.",
}
"""As patterns, with the spellings of older releases. `endoder` is theirs."""
_BRANCHES = "action_model._discrete_distribution.branches"


def translated(saved: Modules, algorithm: PolicyLearner, signals: Sequence[str]) -> Weights:
    """The policy, and the critic where both have one. `signals` are the reward signals, in order."""
    weights = _prefixed("policy", _policy(saved["Policy"], algorithm.policy))
    critic = getattr(algorithm, "critic", None)
    if isinstance(critic, Critic) and "Optimizer:critic" in saved:
        weights |= _prefixed("critic", _critic(saved["Optimizer:critic"], critic, signals))
    return weights


def _policy(saved: Weights, policy: Policy) -> Weights:
    weights = _prefixed("body", _body(saved, policy.body))
    gaussian = under("action_model._continuous_distribution", saved)
    weights |= _prefixed("mean", under("mu", gaussian)) | _prefixed("spread", under("log_sigma", gaussian))
    if "log_sigma" in gaussian:
        weights["log_std"] = gaussian["log_sigma"].flatten()
    branches = under(_BRANCHES, saved)
    parts = {kind: [v for key, v in branches.items() if key.endswith(kind)] for kind in ("weight", "bias")}
    if branches and actions_grow(ActionSpec(branches=branch_sizes(saved)), policy.spec.actions):
        return weights | {f"logits.{kind}": torch.cat(part) for kind, part in parts.items()}
    return weights | _prefixed("branches", branches)


def _critic(saved: Weights, critic: Critic, signals: Sequence[str]) -> Weights:
    """A reward signal that is new keeps its untrained head."""
    weights = _prefixed("body", _body(saved, critic.body)) if critic.body else {}
    for kind, own in critic.heads.state_dict().items():
        heads = [saved.get(f"value_heads.value_heads.{signal}.{kind}") for signal in signals]
        rows = [
            head if head is not None and head.shape == row.shape else row
            for head, row in zip(heads, own.cpu().split(1), strict=True)
        ]
        weights[f"heads.{kind}"] = torch.cat(rows)
    return weights


def branch_sizes(policy: Weights) -> tuple[int, ...]:
    return tuple(len(value) for key, value in under(_BRANCHES, policy).items() if key.endswith("bias"))


def renamed_body(network: Weights) -> Weights:
    renamed = {}
    for key, value in under("network_body", network).items():
        for pattern, name in _BODY_NAMES.items():
            key = re.sub(f"^{pattern}", name, key)
        renamed[key] = value
    return renamed


def _body(saved: Weights, body: Body) -> Weights:
    """Encoders keep their saved numbers, although the game may have gained sensors since."""
    renamed = renamed_body(saved)
    images = [list(encoder.state_dict()) for encoder in body.encoders if isinstance(encoder, nn.Sequential)]
    weights = {key: value for key, value in renamed.items() if not key.startswith("encoders.")}
    for index in {key.partition(".")[0] for key in under("encoders", renamed)}:
        theirs = under(f"encoders.{index}", renamed)
        names = next((names for names in images if len(names) == len(theirs)), [])
        weights |= _prefixed(f"encoders.{index}", _encoder(theirs, names))
    return weights


def _encoder(saved: Weights, names: list[str]) -> Weights:
    if normalizer := under("normalizer", saved):
        # ML-Agents keeps the sum of squared deviations under the name of a variance.
        count = normalizer["normalization_steps"].long()
        variance = normalizer["running_variance"] / count
        return {"mean": normalizer["running_mean"], "variance": variance, "count": count}
    if len(saved) != len(names):
        return saved
    # An image encoder's layers come in the same order, except that its ResNet lists the last one first.
    order = sorted(saved, key=lambda key: key.startswith("dense"))
    return {name: saved[key] for name, key in zip(names, order, strict=True)}


def _prefixed(prefix: str, weights: Mapping[str, Tensor]) -> Weights:
    return {f"{prefix}.{key}": value for key, value in weights.items()}
