"""Moves saved weights to their places in the networks of the grown game."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor, nn

from mlrl.algorithms.base import PolicyLearner
from mlrl.core.specs import ActionSpec, BehaviorSpec, Sensor
from mlrl.networks.body import Body
from mlrl.networks.policy import Policy
from mlrl.training.checkpoints.growth.axes import Axis, growing_axes, untrained, zero
from mlrl.training.checkpoints.growth.layout import Layout
from mlrl.training.checkpoints.growth.sensors import frames, match_sensors, with_frames
from mlrl.training.checkpoints.weights import ADDED_CHOICES


@dataclass(frozen=True)
class Growth:
    old: Layout
    new: Layout

    @classmethod
    def between(cls, old: BehaviorSpec, new: BehaviorSpec) -> Self:
        """Observations or actions that changed in any other way count as unchanged, and so will not fit."""
        sensors = dict(enumerate(new.sensors))
        places = match_sensors(old.sensors, new.sensors)
        pairs = zip(places or (), old.sensors, strict=False)
        kept = (
            sensors if places is None else {place: with_frames(each, sensors[place]) for place, each in pairs}
        )
        actions = old.actions if actions_grow(old.actions, new.actions) else new.actions
        return cls(Layout(kept, actions), Layout(sensors, new.actions))

    def changes(self) -> list[str]:
        changes = []
        for place, sensor in self.new.sensors.items():
            name = f"sensor {place}" + (f" ({sensor.name})" if sensor.name else "")
            if place not in self.old.sensors:
                changes.append(f"{name} is new")
            elif (old := self.old.sensors[place]).shape != sensor.shape:
                changes.append(f"{name} grew from {_size(old)} to {_size(sensor)}")
        if self.old.actions != self.new.actions:
            changes.append(f"the actions grew from {self.old.actions} to {self.new.actions}")
        return changes

    def apply(self, algorithm: PolicyLearner, saved: Mapping[str, Any]) -> dict[str, Any]:
        """The saved weights under the names and in the shapes that the algorithm now has."""
        grown = dict(saved)
        self._mark_added_choices(algorithm.policy, grown)
        own = algorithm.state_dict()
        if list(self.old.sensors.items()) == list(self.new.sensors.items()) and not self.changes():
            return grown
        for name, module in algorithm.named_modules():
            prefix = f"{name}." if name else ""
            if isinstance(module, Body) and any(key.startswith(prefix) for key in saved):
                self._move_encoders(module, prefix, grown, own)
            for axis in growing_axes(module):
                if (key := prefix + axis.key) in own:
                    # RND's target never learns, so zero weights would hide the new inputs for good.
                    fill = untrained if name.startswith("rewards.") and axis.fill is zero else axis.fill
                    self._grow(axis._replace(key=key, fill=fill), grown, own[key])
        return grown

    def _mark_added_choices(self, policy: Policy, saved: dict[str, Any]) -> None:
        """A new branch starts with its first choice, which by Unity's convention does nothing."""
        before = self.old.choices()
        old = saved.pop(ADDED_CHOICES, torch.zeros(len(before), dtype=torch.int64)).tolist()
        if policy.logits is None or len(old) != len(before):
            return
        known, latest = dict(zip(before, old, strict=True)), max(old, default=0) + 1
        generations = [known.get(label, latest if label[1] else 0) for label in self.new.choices()]
        if any(generations):
            saved[ADDED_CHOICES] = torch.tensor(generations)
            policy.added.load_state_dict({"generations": saved[ADDED_CHOICES]})

    def _move_encoders(self, body: Body, prefix: str, saved: dict[str, Any], own: Mapping[str, Any]) -> None:
        """Renumber the modules that belong to one sensor each. A new sensor keeps its untrained ones."""
        lists = [place for place in self.old.sensors if place in body.entity_sensors]
        families = {"encoders.": (list(self.old.sensors), list(self.new.sensors))}
        for family, _ in body.entities.named_children() if body.entities else ():
            if isinstance(getattr(body.entities, family), nn.ModuleList):
                families[f"entities.{family}."] = lists, body.entity_sensors
        for family, (before, now) in families.items():
            start = prefix + family
            theirs = {key: saved.pop(key) for key in list(saved) if key.startswith(start)}
            for index, place in enumerate(now):
                target = f"{start}{index}."
                source, origin = (
                    (f"{start}{before.index(place)}.", theirs) if place in before else (target, own)
                )
                saved |= {
                    target + key[len(source) :]: origin[key] for key in origin if key.startswith(source)
                }
        if body.entities and not lists:
            saved |= {key: own[key] for key in own if key.startswith(f"{prefix}entities.")}

    def _grow(self, axis: Axis, saved: dict[str, Any], fresh: Tensor) -> None:
        before, now = axis.labels(self.old), axis.labels(self.new)
        fresh = fresh.cpu()
        if before == now or bool(before) != (axis.key in saved):
            return
        value = saved[axis.key] if before else fresh.narrow(axis.axis, 0, 0)
        if axis.key.endswith(".count"):  # It is one number until some inputs are newer than others.
            value, fresh = value if value.ndim else value.expand(len(before)), fresh.expand(len(now))
        elif axis.key.endswith(("logits.weight", "logits.bias")) and (len(value), len(before)) == (1, 2):
            value = torch.cat([torch.zeros_like(value), value])  # It was a `SigmoidLogits`.
        value, result = value.movedim(axis.axis, 0).to(fresh), fresh.movedim(axis.axis, 0).clone()
        if value.shape != (len(before), *result.shape[1:]) or len(result) != len(now):
            return
        known = dict(zip(before, value, strict=True))
        for index, label in enumerate(now):
            if (row := known[label] if label in known else axis.fill(label, known)) is not None:
                result[index] = row
        saved[axis.key] = result.movedim(0, axis.axis)


def actions_grow(old: ActionSpec, new: ActionSpec) -> bool:
    kept = [before <= now for before, now in zip(old.branches, new.branches, strict=False)]
    return old.continuous <= new.continuous and sum(kept) == len(old.branches)


def _size(sensor: Sensor) -> str:
    count = frames(sensor)
    return f"{count} frames of {sensor.shape[0] // count}" if count > 1 else str(sensor)
