"""Reports a run's status and saves its snapshots, between two steps of the training loop."""

from collections.abc import Callable, Sequence
from typing import Any

from mlrl.api.records import Headline, Snapshot, Status
from mlrl.core.events import ACCURACY, EXPLORATION_RATE, GREEDY_SHARE, Stop
from mlrl.core.settings import Count, as_data, settings
from mlrl.training.behavior import BehaviorTrainer
from mlrl.training.checkpoints.saved_run import SavedRun
from mlrl.training.run import Run
from mlrl.utils.files import file_name

ApiListener = Callable[[Any], Stop | None]
"""Receives `Status` and `Snapshot` as well as the events of `mlrl.core.events`."""


@settings
class MonitorSettings:
    headline: Headline
    snapshot_steps: Count | None
    snapshot_episodes: Count | None


class Monitor:
    def __init__(self, run: Run, settings: MonitorSettings, listeners: Sequence[ApiListener]) -> None:
        self.stop_reason: str | None = None
        self._run = run
        self._settings = settings
        self._listeners = listeners
        self._seen = {name: _counts(trainer) for name, trainer in run.state.trainers.items()}
        self._tested: dict[str, tuple[int, float | None]] = {}

    def note_test(self, trainer: BehaviorTrainer, accuracy: float | None) -> None:
        self._tested[trainer.name] = trainer.step, accuracy

    def status(self, trainer: BehaviorTrainer) -> Status:
        metrics, recent_returns = trainer.metrics, tuple(trainer.recent_returns)
        losses = (value for name, value in metrics.items() if name.startswith("Losses/"))
        tested_at, accuracy = self._tested.get(trainer.name, (None, None))
        return Status(
            behavior=trainer.name,
            step=trainer.step,
            max_steps=trainer.max_steps,
            episodes=trainer.episodes,
            updates=trainer.updates,
            environments=self._run.state.chosen_copies or self._run.settings.env.initial_copies,
            seconds=self._run.state.timer.seconds,
            loss=metrics.get("Losses/Policy Loss", next(losses, None)),
            learning_rate=metrics.get("Policy/Learning Rate"),
            exploration_rate=metrics.get(EXPLORATION_RATE),
            greedy_share=metrics.get(GREEDY_SHARE),
            accuracy=accuracy if tested_at == trainer.step else metrics.get(ACCURACY),
            step_reward=trainer.last_step.mean_reward if trainer.last_step else None,
            latest_reward=recent_returns[-1] if recent_returns else None,
            average_reward=sum(recent_returns) / len(recent_returns) if recent_returns else None,
            maximum_reward=trainer.highest_return,
            headline=self._settings.headline,
            metrics=metrics,
            stop_reason=self.stop_reason,
        )

    def update(self) -> None:
        """A status follows each update and episode, not the clock, so a listener's stop is repeatable."""
        settings = self._settings
        for name, trainer in self._run.state.trainers.items():
            step, episodes, updates = self._seen.get(name, (0, 0, 0))
            self._seen[name] = _counts(trainer)
            if self._listeners and (trainer.episodes, trainer.updates) != (episodes, updates):
                self._run.reporter.emit(self.status(trainer), self._listeners)
            by_steps = _passed(step, trainer.step, settings.snapshot_steps)
            if by_steps or _passed(episodes, trainer.episodes, settings.snapshot_episodes):
                self._run.reporter.emit(self._snapshot(trainer), self._listeners)

    def _snapshot(self, trainer: BehaviorTrainer) -> Snapshot:
        trainer.require_finite()
        run, status = self._run, self.status(trainer)
        if run.writer.pending:  # The snapshot must not land among those of a run that is being replaced.
            run.checkpoint(force=True)
        label = "" if status.reward is None else f"-{status.headline}={status.reward:.6g}"
        path = run.folder.path / "snapshots" / f"{file_name(trainer.name)}-{status.step:09d}{label}.pt"
        state = {"config": as_data(run.settings), "trainees": {trainer.name: trainer.state_dict()}}
        SavedRun(run.folder.path, state).extract(trainer.name, path)
        return Snapshot(path, status)


def _counts(trainer: BehaviorTrainer) -> tuple[int, int, int]:
    return trainer.step, trainer.episodes, trainer.updates


def _passed(before: int, now: int, interval: int | None) -> bool:
    return interval is not None and now // interval > before // interval
