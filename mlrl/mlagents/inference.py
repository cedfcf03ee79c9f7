"""`--inference`: the trainer plays the game's agents, and neither learns nor writes anything."""

import logging
from collections import Counter, defaultdict
from collections.abc import Generator, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from mlrl.core.errors import EnvironmentClosed
from mlrl.core.seeding import generator
from mlrl.networks.policy import PolicyActor
from mlrl.runs.folder import RunFolder
from mlrl.training import run_setup
from mlrl.training.checkpoints.io import Checkpoints
from mlrl.training.hardware import require_device
from mlrl.training.rollout.collector import ActorAssignment, Collector
from mlrl.training.rollout.sources import GameSource
from mlrl.training.settings import TrainingSettings
from mlrl.training.state import Session

log = logging.getLogger("mlrl")


@dataclass(frozen=True)
class Report:
    behavior: str
    step: int
    episodes: int
    reward: float
    """The mean return of the episodes since the last report."""


def play(settings: TrainingSettings) -> Generator[Report | None, None, None]:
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
        session = _Viewing(settings, Path(logs), lambda: None, checkpoint)
        session.start()
        try:
            with suppress(EnvironmentClosed):
                yield from _watch(session)
        finally:
            session.close()


def _watch(session: Session) -> Iterator[Report | None]:
    steps, reported = Counter[str](), Counter[str]()
    returns: dict[str, list[float]] = defaultdict(list)
    while True:
        yield None
        for played in session.source.advance().played:
            name = played.behavior
            steps[name] += played.decisions
            returns[name] += played.ended.score.tolist() if played.ended else []
            if returns[name] and steps[name] - reported[name] >= session.trainers[name].summary_freq:
                reported[name], ended = steps[name], returns.pop(name)
                yield Report(name, steps[name], len(ended), fmean(ended))


class _Viewing(Session):
    """A session in which every team plays its behavior's policy as it was loaded."""

    def start(self) -> None:
        self._roles: dict[str, ActorAssignment] = {}
        self.source = GameSource(
            Collector(self.settings.env.build(self.settings.seed, self._logs), self._cast)
        )
        self.source.set_parameters(self.curriculum.parameters, reset=True)

    def _cast(self, behavior: str, team: int) -> ActorAssignment:
        if behavior not in self._roles:
            self._meet(behavior)
            trainer = self.trainers[behavior]
            rng = None if trainer.settings.network.deterministic else generator(self.settings.seed, behavior)
            self._roles[behavior] = ActorAssignment(
                PolicyActor(trainer.algorithm.policy, trainer.compute, rng)
            )
        return self._roles[behavior]
