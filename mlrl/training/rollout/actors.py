"""Policies that play without learning: from a run, an ONNX file or a trainer, or random."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Protocol

import numpy as np
import onnx

from mlrl.core.errors import InputError, suggest
from mlrl.core.seeding import generator
from mlrl.core.specs import ActionSpec, BehaviorSpec
from mlrl.core.steps import Actor, Choice, random_actions
from mlrl.envs.base import Environment
from mlrl.export.loading import load_model
from mlrl.export.runtime import OnnxActor
from mlrl.networks.compute import Compute
from mlrl.networks.policy import Policy, PolicyActor
from mlrl.training.behavior import BehaviorTrainer
from mlrl.training.checkpoints.saved_run import BestOrLast, SavedRun
from mlrl.training.rollout.collector import ActorAssignment, PolicyMapping
from mlrl.training.settings import TrainingSettings
from mlrl.utils.files import file_name, user_path

RANDOM = "random"
Specs = Mapping[str, BehaviorSpec]


class FixedPolicy(Protocol):
    def actor(self, behavior: str, specs: Specs, rng: np.random.Generator, deterministic: bool) -> Actor:
        """Raises `InputError` if it cannot play this one of the game's behaviors."""


@dataclass(frozen=True)
class RunPolicy:
    run: SavedRun = field(repr=False)
    which: BestOrLast | None = None

    @property
    def path(self) -> Path:
        return self.run.location

    def actor(self, behavior: str, specs: Specs, rng: np.random.Generator, deterministic: bool) -> Actor:
        run, spec, known = self.run, specs[behavior], self.run.behaviors
        trained = known[0] if len(known) == 1 else behavior
        if trained not in known:
            raise InputError(f"{run.location} has no behavior '{behavior}'. {suggest(behavior, known)}")
        if not run.spec(trained).fits(spec):
            raise InputError(f"{run.location} was trained with {run.spec(trained)}. {behavior} has {spec}.")
        return PolicyActor(run.policy(trained, self.which), Compute(), None if deterministic else rng)


@dataclass(frozen=True)
class OnnxPolicy:
    """A game's other behaviors are played by the models of their names beside this one."""

    path: Path
    model: onnx.ModelProto = field(repr=False)

    def actor(self, behavior: str, specs: Specs, rng: np.random.Generator, deterministic: bool) -> Actor:
        own = self.path.with_name(f"{file_name(behavior)}.onnx")
        # Team2-best.onnx is Team2's, although it also starts with the name of a behavior Team.
        named = [name for name in specs if self.path.stem.startswith(file_name(name))]
        another = len(specs) > 1 and max(named, key=len, default=None) != behavior and own.is_file()
        path, model = (own, load_model(own)) if another else (self.path, self.model)
        try:
            return OnnxActor(
                model, specs[behavior], deterministic=deterministic, seed=int(rng.integers(2**31))
            )
        except InputError as error:
            raise InputError(f"{path} cannot play {behavior}: {error}") from None


@dataclass(frozen=True)
class TrainerPolicies:
    """The policies of a run in progress. A behavior that training has not seen yet plays untrained."""

    settings: TrainingSettings
    trainers: Mapping[str, BehaviorTrainer]
    instead: Mapping[str, Policy]
    """By behavior, a policy to play in place of the latest."""

    def actor(self, behavior: str, specs: Specs, rng: np.random.Generator, deterministic: bool) -> Actor:
        spec = specs[behavior]
        trainer = self.trainers.get(behavior) or BehaviorTrainer(behavior, spec, self.settings, 1)
        if not trainer.spec.fits(spec):
            raise InputError(f"{behavior} trains with {trainer.spec}, and is scored in a game with {spec}.")
        policy = self.instead.get(behavior, trainer.algorithm.policy)
        return PolicyActor(policy, trainer.compute, None if deterministic else rng)


class RandomPolicy:
    def actor(self, behavior: str, specs: Specs, rng: np.random.Generator, deterministic: bool) -> Actor:
        return RandomActor(specs[behavior].actions, rng)


@dataclass(frozen=True)
class RandomActor:
    """Every allowed action is equally likely."""

    actions: ActionSpec
    rng: np.random.Generator
    memory_size: int = 0

    def act(self, obs: Sequence[np.ndarray], action_mask: np.ndarray, memory: np.ndarray) -> Choice:
        return Choice(random_actions(self.actions, action_mask, self.rng), memory, {})


def fixed_mapping(
    policy: FixedPolicy, environment: Environment, seed: int, deterministic: bool
) -> PolicyMapping:
    """Put `policy` on every team."""

    @cache
    def assignment(behavior: str) -> ActorAssignment:
        return ActorAssignment(
            policy.actor(behavior, environment.specs, generator(seed, behavior), deterministic)
        )

    return lambda behavior, team: assignment(behavior)


def load_policy(
    name: str, which: BestOrLast | None = None, root: Path | None = None
) -> RunPolicy | OnnxPolicy:
    """From a model's file, a checkpoint, or a run's folder or id."""
    path = user_path(name)
    if path.suffix == ".pt" or not (path.is_file() or path.suffix.lower() == ".onnx"):
        return RunPolicy(SavedRun.open(name, root), which)
    return OnnxPolicy(path, load_model(path))


def load_opponents(key: str, names: Sequence[str], root: str) -> dict[str, FixedPolicy]:
    """By name. `key` is the setting that lists them, and `root` is `run.root`."""
    try:
        return {
            name: RandomPolicy() if name == RANDOM else load_policy(name, root=user_path(root))
            for name in names
        }
    except InputError as error:
        raise InputError(f"{key}: {error}") from None
