"""`--inference`: the trainer plays the game's agents, and neither learns nor writes anything."""

import logging
from collections import Counter, defaultdict
from collections.abc import Generator, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import numpy as np

from mlrl.core.errors import EnvironmentClosed
from mlrl.core.steps import Actor
from mlrl.networks.policy import PolicyActor
from mlrl.runs.folder import RunFolder
from mlrl.training import run_setup
from mlrl.training.checkpoints.io import Checkpoints
from mlrl.training.hardware import require_device
from mlrl.training.rollout.actors import Specs, fixed_mapping
from mlrl.training.rollout.collector import Collector, StepResult
from mlrl.training.rollout.sources import GameSource
from mlrl.training.settings import TrainingSettings
from mlrl.training.state import TrainingState

log = logging.getLogger("mlrl")


@dataclass(frozen=True)
class InferenceReport:
    behavior: str
    step: int
    episodes: int
    reward: float
    """The mean return of the episodes since the last report."""


def play(settings: TrainingSettings) -> Generator[InferenceReport | None, None, None]:
    """Play until the game is closed. Yields after every frame, with a report each `summary_freq` steps."""
    settings.check()
    require_device(settings.device)
    run_setup.require_available(settings.run)
    checkpoint = (
        Checkpoints(RunFolder(settings.run.path).checkpoints).latest() if settings.run.resume else None
    )
    behaviors = (settings, *settings.behaviors.values())
    if not (settings.run.resume or settings.run.init_from or any(b.trainer.init_path for b in behaviors)):
        log.warning("the agents play untrained. Add --resume or --initialize-from to play a trained policy.")
    settings = replace(settings, run=replace(settings.run, reset=("replay",)))
    with TemporaryDirectory(ignore_cleanup_errors=True) as logs:
        state = TrainingState(settings, Path(logs), checkpoint)
        with settings.env.build(settings.seed, Path(logs)) as environment, suppress(EnvironmentClosed):
            mapping = fixed_mapping(_LoadedPolicies(state), environment, settings.seed, False)
            collector = Collector(environment, mapping)
            state.source = GameSource(collector)
            yield from _reports(collector.play(state.curriculum.parameters), state)


def _reports(results: Iterator[StepResult], state: TrainingState) -> Iterator[InferenceReport | None]:
    steps, reported = Counter[str](), Counter[str]()
    returns: dict[str, list[float]] = defaultdict(list)
    yield None
    for result in results:
        for step in result.teams:
            name = step.behavior
            steps[name] += step.decisions
            returns[name] += step.ended.score.tolist() if step.ended else []
            if returns[name] and steps[name] - reported[name] >= state.trainers[name].summary_freq:
                reported[name], ended = steps[name], returns.pop(name)
                yield InferenceReport(name, steps[name], len(ended), fmean(ended))
        yield None


@dataclass(frozen=True)
class _LoadedPolicies:
    """Each behavior's policy as training would start with it."""

    state: TrainingState

    def actor(self, behavior: str, specs: Specs, rng: np.random.Generator, deterministic: bool) -> Actor:
        trainer = self.state.trainer(behavior)
        deterministic |= trainer.settings.network.deterministic
        return PolicyActor(trainer.algorithm.policy, trainer.compute, None if deterministic else rng)
