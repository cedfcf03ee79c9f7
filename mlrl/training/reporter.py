"""Writes a run's metrics to its folder, and sends its events to the listeners."""

from collections.abc import Sequence
from statistics import fmean
from time import monotonic
from typing import Any

from mlrl.core.events import (
    CUT_EPISODES,
    INFO,
    REWARD,
    SCORE,
    Evaluated,
    Listener,
    Progressed,
    Score,
    Stop,
    Summary,
)
from mlrl.runs.folder import RunFolder
from mlrl.training.behavior import BehaviorTrainer
from mlrl.training.state import TrainingState

_PROGRESS_SECONDS = 0.2


class Reporter:
    def __init__(self, state: TrainingState, folder: RunFolder, listeners: Sequence[Listener]) -> None:
        self.stop: Stop | None = None
        """The first request to stop. Any thread may set it."""
        self._state = state
        self._folder = folder
        self._listeners = listeners
        self._last_progress = 0.0

    def emit(self, event: Any, listeners: Sequence[Listener] | None = None) -> None:
        """Send an event to the run's listeners, or only to these."""
        for listener in self._listeners if listeners is None else listeners:
            if isinstance(answer := listener(event), Stop):
                self.stop = self.stop or answer

    def report_summary(self, trainer: BehaviorTrainer) -> None:
        state, curriculum = self._state, self._state.curriculum
        lessons = {f"Environment/Lesson Number/{name}": at for name, at in curriculum.lessons.items()}
        metrics, seconds = trainer.aggregator.flush() | lessons, state.timer.seconds
        trainer.summarized = trainer.step
        self._folder.append_metrics(trainer.name, trainer.step, seconds, metrics)
        curriculum.add_metrics(trainer.name, metrics)
        if trainer.updates and trainer.episodes:
            curriculum.require_measurable(trainer.name, state.trainers, state.settings.behaviors)
        returns, trainer.returns = tuple(trainer.returns), []
        running = () if REWARD in metrics else state.source.running_scores(trainer.name)
        unfinished, gates = fmean(running) if running else None, curriculum.describe()
        self.emit(Summary(trainer.name, trainer.step, seconds, metrics, gates, returns, unfinished))

    def report_score(self, behavior: str, score: Score) -> None:
        """It is logged at the step of the policy that earned it, which training may have passed."""
        state, history = self._state, self._state.selector.history(behavior)
        metrics, seconds = {SCORE: score.mean}, state.timer.seconds
        metrics |= score.held_out.metrics if score.held_out else {}
        metrics |= {f"Evaluation/{INFO}{name}": mean for name, mean in score.info.items()}
        metrics |= {CUT_EPISODES: score.cut} if score.cut else {}
        self._folder.append_metrics(behavior, history.evaluated, seconds, metrics)
        state.curriculum.add_metrics(behavior, {SCORE: score.mean})
        best = history.best_weights is not None and history.best_step == history.evaluated
        self.emit(Evaluated(behavior, history.evaluated, seconds, score, best))

    def report_progress(self, *, now: bool = False, evaluation_steps: int = 0) -> None:
        if now or monotonic() - self._last_progress >= _PROGRESS_SECONDS:
            self._last_progress, state = monotonic(), self._state
            seconds, minutes = state.timer.seconds, state.settings.stop.minutes
            shared = state.curriculum.describe(), minutes and 60 * minutes, evaluation_steps
            for name, each in state.trainers.items():
                self.emit(Progressed(name, each.step, each.max_steps, seconds, each.recent_reward, *shared))
