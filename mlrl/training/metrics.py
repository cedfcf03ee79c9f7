"""Writes a run's metrics to its folder, tells its listeners, and remembers who asked it to stop."""

from collections.abc import Sequence
from time import monotonic

from mlrl.core.events import CUT_EPISODES, SCORE, Evaluated, Event, Listener, Progressed, Score, Stop, Summary
from mlrl.runs.folder import RunFolder
from mlrl.training.behavior import BehaviorTrainer
from mlrl.training.state import Session

_PROGRESS_SECONDS = 0.2


class Reporter:
    def __init__(self, session: Session, folder: RunFolder, listeners: Sequence[Listener]) -> None:
        self.stop: Stop | None = None
        """The first request to stop. Any thread may set it."""
        self._session = session
        self._folder = folder
        self._listeners = listeners
        self._shown = 0.0

    def tell(self, event: Event) -> None:
        for listener in self._listeners:
            if isinstance(answer := listener(event), Stop):
                self.stop = self.stop or answer

    def summarize(self, trainer: BehaviorTrainer) -> None:
        session, curriculum = self._session, self._session.curriculum
        lessons = {f"Environment/Lesson Number/{name}": at for name, at in curriculum.lessons.items()}
        metrics, seconds = trainer.meter.take() | lessons, session.clock.seconds
        trainer.summarized = trainer.step
        self._folder.append_metrics(trainer.name, trainer.step, seconds, metrics)
        curriculum.add_metrics(trainer.name, metrics)
        if trainer.updates and trainer.episodes:
            curriculum.require_readable(trainer.name, session.trainers, session.settings.behaviors)
        returns, trainer.returns = tuple(trainer.returns), []
        self.tell(Summary(trainer.name, trainer.step, seconds, metrics, curriculum.describe(), returns))

    def evaluated(self, trainer: BehaviorTrainer, score: Score) -> None:
        session = self._session
        seconds, standing = session.clock.seconds, session.judge.standing(trainer.name)
        metrics = {SCORE: score.mean} | (score.held_out.metrics if score.held_out else {})
        metrics |= {CUT_EPISODES: score.cut} if score.cut else {}
        self._folder.append_metrics(trainer.name, trainer.step, seconds, metrics)
        session.curriculum.add_metrics(trainer.name, {SCORE: score.mean})
        best = (
            session.judge.picks_best
            and standing.best_weights is not None
            and standing.best_step == trainer.step
        )
        self.tell(Evaluated(trainer.name, trainer.step, seconds, score, best))

    def show_progress(self, *, now: bool = False) -> None:
        if now or monotonic() - self._shown >= _PROGRESS_SECONDS:
            self._shown, session = monotonic(), self._session
            seconds, minutes = session.clock.seconds, session.settings.stop.minutes
            shared = session.curriculum.describe(), minutes and 60 * minutes, session.judge.frames
            for name, each in session.trainers.items():
                self.tell(Progressed(name, each.step, each.max_steps, seconds, each.recent_reward, *shared))
