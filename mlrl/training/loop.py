"""The training loop: collect, learn, report, save."""

import logging
from collections.abc import Callable
from time import monotonic

from mlrl.core.events import Stop
from mlrl.training.metrics import Reporter
from mlrl.training.rollout.collector import StepResult
from mlrl.training.state import Session

log = logging.getLogger("mlrl")
_MOST_IDLE_STEPS = 200_000
"""Decisions that finished behaviors play on for while those that are not finished ask for none."""


class TrainingLoop:
    """Between any two calls of `step` or `evaluate` the session can be saved and resumed exactly."""

    def __init__(self, session: Session, reporter: Reporter, checkpoint: Callable[[], object]) -> None:
        self.session = session
        self.reporter = reporter
        self.updating = False
        """True during an update, and after one that failed. The weights must not be saved then."""
        self._checkpoint = checkpoint
        self._saved_steps = session.steps
        self._saved_at = monotonic()
        self._idle = 0

    def train(self, until: Callable[[], Stop | None] = lambda: None) -> Stop:
        while not (stop := until() or self.reporter.stop or self._limit()):
            if self.session.judge.due():
                self.evaluate()
            else:
                self.step()
            if self._checkpoint_due():
                self._checkpoint()
                self._saved_steps, self._saved_at = self.session.steps, monotonic()
        return stop

    def step(self) -> None:
        session = self.session
        self._count(session.advance())
        for trainer in session.trainers.values():
            if trainer.ready:
                self.updating = True
                with session.clock.spend("update"):
                    trainer.learn()
                self.updating = False
            if trainer.summary_due:
                self.reporter.summarize(trainer)
        if session.curriculum.waiting:
            self._teach()
        self.reporter.show_progress()

    def evaluate(self) -> None:
        session = self.session
        for trainer in session.trainers.values():
            trainer.require_finite()
        with session.clock.spend("evaluation"):
            scores = session.judge.evaluate(last_lesson=not session.curriculum.waiting)
        for behavior, score in scores.items():
            self.reporter.evaluated(session.trainers[behavior], score)

    def _count(self, harvest: StepResult) -> None:
        session = self.session
        for played in harvest.played:
            session.clock.start()
            self._idle = 0 if played.learning else self._idle + played.decisions
            if played.learning:
                session.trainers[played.behavior].count(played)
                if ended := played.ended and played.ended.whole:
                    session.curriculum.add_episodes(played.behavior, ended)
        for stat in harvest.stats:
            for trainer in session.trainers.values():
                trainer.meter.add(stat.name, stat.value, how=stat.aggregation)

    def _teach(self) -> None:
        session = self.session
        progress = {name: each.step / max(each.max_steps, 1) for name, each in session.trainers.items()}
        lessons, reset = session.curriculum.advance(progress)
        if lessons:
            session.source.set_parameters(session.curriculum.parameters, reset=reset)
            for trainer in session.trainers.values():
                trainer.recent.clear()
        for lesson in lessons:
            self.reporter.tell(lesson)

    def _limit(self) -> Stop | None:
        session, minutes = self.session, self.session.settings.stop.minutes
        if not session.trainers:
            return None
        unfinished = [name for name, trainer in session.trainers.items() if not trainer.finished]
        if not unfinished:
            return Stop("max_steps")
        if self._idle > _MOST_IDLE_STEPS:
            log.warning(
                f"{', '.join(unfinished)} asked for no decision in {self._idle:,} steps of the others."
            )
            return Stop("absent")
        if minutes is not None and session.clock.seconds >= minutes * 60:
            return Stop("minutes")
        if session.judge.verdict():
            session.judge.rescore_saved()
        verdict = session.judge.verdict()
        return Stop(verdict) if verdict else None

    def _checkpoint_due(self) -> bool:
        run, steps = self.session.settings.run, self.session.steps
        if steps == self._saved_steps:
            return False
        for name, trainer in self.session.trainers.items():
            interval = run.checkpoint_interval * (trainer.agents if run.checkpoint_per_agent else 1)
            if trainer.step // interval > self._saved_steps.get(name, 0) // interval:
                return True
        return monotonic() - self._saved_at >= run.checkpoint_minutes * 60
