"""The axes of each network's weights that grow with the game, and the values of their new places."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn

from mlrl.algorithms.sac import SAC
from mlrl.networks.body import Body
from mlrl.networks.critics.group import GroupCritic
from mlrl.networks.critics.twin_q import TwinQ, VectorInputs
from mlrl.networks.heads.q_values import QPolicy
from mlrl.networks.layers import Normalizer
from mlrl.networks.policy import Policy
from mlrl.training.checkpoints.growth.layout import ChoiceLabel, Label, Layout, numbered

_Q_MARGIN = 1e-3
"""Keeps a new choice's Q-value below the others' when they are equal."""

Fill = Callable[[Label, Mapping[Label, Tensor]], Tensor | float | None]
"""The value for a new label, given the saved ones. None keeps the untrained value."""


class Axis(NamedTuple):
    """An axis of a weight that grows with the game."""

    key: str
    axis: int
    labels: Callable[[Layout], list[Label]]
    fill: Fill


def growing_axes(module: nn.Module) -> Iterator[Axis]:
    match module:
        case Body():
            yield from _body_axes(module)
        case VectorInputs():
            yield from _normalizer_axes("normalizer", _vectors)
        case Policy():
            yield from _head_axes(module)
        case TwinQ():
            yield from _twin_axes(module)
        case GroupCritic():
            features = numbered("feature", module.body.size)
            yield Axis("acting.0.weight", 1, lambda game: features + game.continuous() + game.choices(), zero)
        case SAC():
            yield Axis("log_alpha", 0, _entropy_parts, untrained)


def _body_axes(body: Body) -> Iterator[Axis]:
    linear = [(name, each) for name, each in body.layers.named_modules() if isinstance(each, nn.Linear)]
    if linear:
        first, units = f"layers.{linear[0][0]}", linear[0][1].out_features
    elif body.hyper:
        first, units = "hyper.bases", body.hyper.bases.out_features // body.hyper.BASES
    else:
        return
    flat = partial(Layout.encoded, places=body.flat_sensors, units=units)

    def inputs(game: Layout) -> list[Label]:
        return flat(game) + numbered("entities", units * any(p in game.sensors for p in body.entity_sensors))

    yield Axis(f"{first}.weight", 1, inputs, zero)
    yield Axis("hyper.shares.0.weight", 1, partial(flat, places=body.goal_sensors), zero)
    yield Axis("entities.context.0.weight", 1, flat, zero)
    for place, encoder in enumerate(body.encoders):
        if isinstance(encoder, Normalizer):
            yield from _normalizer_axes(f"encoders.{place}", partial(Layout.vector, place=place))
    for index, place in enumerate(body.entity_sensors):
        features = partial(Layout.features, place=place)
        yield Axis(f"entities.embeddings.{index}.weight", 1, features, zero)
        yield from _normalizer_axes(f"entities.normalizers.{index}", features)


def _normalizer_axes(name: str, labels: Callable[[Layout], list[Label]]) -> list[Axis]:
    """A new input has a count of its own, so that the old inputs' many samples do not outweigh its first."""
    return [Axis(f"{name}.{key}", 0, labels, untrained) for key in ("mean", "variance", "count")]


def _head_axes(policy: Policy) -> Iterator[Axis]:
    yield Axis("log_std", 0, Layout.continuous, _average)
    for kind in ("weight", "bias"):
        yield Axis(f"mean.{kind}", 0, Layout.continuous, zero)
        yield Axis(f"logits.{kind}", 0, Layout.choices, zero)
        yield Axis(f"spread.{kind}", 0, Layout.continuous, _average)
    if isinstance(policy, QPolicy):
        atoms, value = policy.atoms, numbered("value", policy.atoms * (policy.duelling is not None))

        def outputs(game: Layout) -> list[Label]:
            return value + game.choices(range(atoms))

        def bias(label: Label, known: Mapping[Label, Tensor]) -> Tensor:
            return _q_value(label, known) - _Q_MARGIN * bool(label[1]) * (label[2] + 1) / atoms

        yield Axis("output.mean.weight", 0, outputs, _q_value)
        yield Axis("output.mean.bias", 0, outputs, bias)
        yield from (Axis(f"output.{key}", 0, outputs, untrained) for key in ("weight_std", "bias_std"))
        inputs = numbered("input", policy.output.mean.in_features)
        yield Axis("output.noise", 0, lambda game: outputs(game) + inputs, untrained)


def _twin_axes(twins: TwinQ) -> Iterator[Axis]:
    def inputs(game: Layout) -> list[Label]:
        plain = isinstance(twins.body, VectorInputs)
        return (_vectors(game) if plain else numbered("feature", twins.body.size)) + game.continuous()

    def outputs(game: Layout) -> list[Label]:
        signals = range(twins.signals)
        return [
            label for signal in signals for label in game.choices([signal]) or [ChoiceLabel(0, 0, signal)]
        ]

    yield Axis("weight_0", 1, inputs, zero)
    *_, (weight, _), (bias, _) = twins.named_parameters(recurse=False)
    yield from (Axis(key, 2, outputs, _q_value) for key in (weight, bias))


def _vectors(game: Layout) -> list[Label]:
    return [label for place in game.sensors for label in game.vector(place)]


def _entropy_parts(game: Layout) -> list[Label]:
    return game.continuous()[:1] + numbered("branch", len(game.actions.branches))


def untrained(label: Label, known: Mapping[Label, Tensor]) -> None:
    return None


def zero(label: Label, known: Mapping[Label, Tensor]) -> float:
    return 0


def _average(label: Label, known: Mapping[Label, Tensor]) -> Tensor | None:
    return torch.stack(list(known.values())).mean(dim=0) if known else None


def _q_value(label: Label, known: Mapping[Label, Tensor]) -> Tensor:
    """The mean over the old choices of its branch, or for a new branch over all of them."""
    choices = {
        old: row for old, row in known.items() if isinstance(old, ChoiceLabel) and old.part == label[2]
    }
    branch = [row for old, row in choices.items() if old.branch == label[0]]
    return torch.stack(branch or list(choices.values())).mean(dim=0)
