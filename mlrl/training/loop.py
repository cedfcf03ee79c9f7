"""The training loop: collect, learn, report, save."""

import logging
from collections.abc import Callable
from time import monotonic

from mlrl.core.events import Stop
from mlrl.training.reporter import Reporter
from mlrl.training.rollout.collector import StepResult
from mlrl.training.state import TrainingState

log = logging.getLogger("mlrl")
_MAX_IDLE_STEPS = 200_000
"""Decisions that finished behaviors may take while the unfinished ones ask for none."""


class TrainingLoop:
    """Between any two calls of its methods, the state can be saved and resumed exactly."""

    def __init__(self, state: TrainingState, reporter: Reporter, checkpoint: Callable[[], object]) -> None:
        self.state = state
        self.reporter = reporter
        self.updating = False
        """True during an update, and after one that failed. The weights must not be saved then."""
        self._checkpoint = checkpoint
        self._saved_steps = state.steps
        self._saved_at = monotonic()
        self._idle = 0

    def train(self, until: Callable[[], Stop | None] = lambda: None) -> Stop:
        selector = self.state.selector
        while not (stop := until() or self.reporter.stop or self._limit()):
            due = selector.is_due(measuring=self.state.is_choosing_copies)
            if selector.can_finish or (due and selector.pending):
                self.finish_evaluation()
            elif due:
                self.start_evaluation()
            else:
                self.step()
            if self._checkpoint_due():
                self._checkpoint()
                self._saved_steps, self._saved_at = self.state.steps, monotonic()
        if request := self.reporter.stop:
            self.finish_evaluation(wait=request.status == "finished" and request.evaluate)
            return stop
        self.finish_evaluation()
        return self.reporter.stop or stop

    def step(self) -> None:
        state = self.state
        self._count(state.collect())
        for trainer in state.trainers.values():
            if trainer.ready:
                self.updating = True
                with state.timer.measure("update"):
                    trainer.learn()
                self.updating = False
            if trainer.summary_due:
                self.reporter.report_summary(trainer)
        if state.curriculum.waiting:
            self._advance_curriculum()
        self.reporter.report_progress()

    def start_evaluation(self) -> None:
        """In a game that is another program, the evaluation is still playing when this returns."""
        state = self.state
        for trainer in state.trainers.values():
            trainer.require_finite()
        with state.timer.measure("evaluation"):
            state.selector.start(last_lesson=not state.curriculum.waiting)
        if state.selector.can_finish:
            self.finish_evaluation()

    def finish_evaluation(self, *, wait: bool = True) -> None:
        """Report the pending evaluation, if any. Without `wait`, one that is still playing is dropped."""
        state, selector = self.state, self.state.selector
        if not (selector.pending and (wait or selector.can_finish)):
            selector.cancel()
            return
        with state.timer.measure("evaluation"):
            scores = selector.finish()
        for behavior, score in scores.items():
            self.reporter.report_score(behavior, score)

    def _count(self, result: StepResult) -> None:
        state = self.state
        if result.teams or result.dataset_steps:
            state.timer.start()
        for step in result.teams:
            self._idle = 0 if step.learning else self._idle + step.decisions
            if step.learning:
                state.trainers[step.behavior].count(step)
                if ended := step.ended and step.ended.whole:
                    state.curriculum.add_episodes(step.behavior, ended)
            state.game_monitor.observe(step)
        for behavior, steps in result.dataset_steps.items():
            if not (trainer := state.trainers[behavior]).finished:
                trainer.step += steps
        for stat in result.stats:
            for trainer in state.trainers.values():
                if stat.behavior in (None, trainer.name):
                    trainer.aggregator.add(stat.name, stat.value, how=stat.aggregation)

    def _advance_curriculum(self) -> None:
        state = self.state
        progress = {name: each.step / max(each.max_steps, 1) for name, each in state.trainers.items()}
        lessons, reset = state.curriculum.advance(progress)
        if lessons:
            state.source.set_parameters(state.curriculum.parameters, reset=reset)
            for trainer in state.trainers.values():
                trainer.recent_returns.clear()
        for lesson in lessons:
            self.reporter.emit(lesson)

    def _limit(self) -> Stop | None:
        state, minutes = self.state, self.state.settings.stop.minutes
        if not state.trainers:
            return None
        unfinished = [name for name, trainer in state.trainers.items() if not trainer.finished]
        if not unfinished:
            return Stop("max_steps")
        if self._idle > _MAX_IDLE_STEPS:
            log.warning(
                f"{', '.join(unfinished)} asked for no decision in {self._idle:,} steps of the others."
            )
            return Stop("absent")
        if minutes is not None and state.timer.seconds >= minutes * 60:
            return Stop("minutes")
        reason = state.selector.stop_reason()
        return Stop(reason) if reason else None

    def _checkpoint_due(self) -> bool:
        run, steps = self.state.settings.run, self.state.steps
        if steps == self._saved_steps:
            return False
        for name, trainer in self.state.trainers.items():
            interval = run.checkpoint_interval * (trainer.agents if run.checkpoint_per_agent else 1)
            if trainer.step // interval > self._saved_steps.get(name, 0) // interval:
                return True
        return monotonic() - self._saved_at >= run.checkpoint_minutes * 60
