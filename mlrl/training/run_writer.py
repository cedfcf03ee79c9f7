"""Owns a run's folder while it trains, and decides when what was there may be changed."""

from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mlrl.core.errors import InputError
from mlrl.runs import replacement
from mlrl.runs.folder import RunFolder
from mlrl.runs.pending import Backlog, PendingFolder
from mlrl.runs.records import RunSummary
from mlrl.training import run_setup
from mlrl.training.checkpoints.io import Checkpoints
from mlrl.training.settings import TrainingSettings
from mlrl.training.state import TrainingState

_FIRST_CHECKPOINT_SECONDS = 30
"""A forced run saves this early, since its curves appear only once it has replaced the old run."""


class RunWriter:
    """A run that is already in the folder stays as it is until the new one has something to show.

    That is a step if it resumes, and a checkpoint of a policy that has been updated if it replaces.
    """

    def __init__(self, settings: TrainingSettings, resources: ExitStack) -> None:
        self._settings = settings
        self._folder = folder = RunFolder(settings.run.path)
        self._checkpoints = Checkpoints(folder.checkpoints)
        self._resumed_at: dict[str, Any] | None = None
        self.earlier_summary: RunSummary | None = None
        """That of the finished run which this one resumes."""
        resources.enter_context(folder.lock())
        resources.callback(replacement.recover, folder)
        run_setup.require_available(settings.run)  # Again, since another process may only just have ended.
        self.backlog = Backlog(holding=settings.run.resume or run_setup.has_results(folder))
        scratch = Path(resources.enter_context(TemporaryDirectory(ignore_cleanup_errors=True)))
        self.output = PendingFolder(folder.path, self.backlog, scratch)
        """Where metrics and models go."""

    @property
    def pending(self) -> bool:
        """Whether the folder is still as it was found."""
        return self.backlog.holding

    def load_checkpoint(self) -> dict[str, Any] | None:
        """The one to resume from, if any."""
        if not self._settings.run.resume:
            return None
        if checkpoint := run_setup.checkpoint_to_resume(self._checkpoints, self._settings):
            self._resumed_at = {"metrics_bytes": checkpoint["metrics_bytes"]}
            self.earlier_summary = _finished_summary(self._folder)
        return checkpoint

    def start(self) -> None:
        if not self.pending:
            replacement.delete_run_files(self._folder)
            run_setup.create_run_folder(self._folder, self._settings)

    @property
    def resumes_unfinished(self) -> bool:
        return bool(self._resumed_at) and not self.earlier_summary

    def may_write(self, state: TrainingState) -> bool:
        if not self.pending:
            return True
        if self._settings.run.resume:
            return state.frames > 1  # The first comes from the reset, before the game has taken any action.
        return any(trainer.updates for trainer in state.trainers.values())

    def needs_checkpoint(self, state: TrainingState) -> bool:
        """Called between steps. A resume takes the folder as soon as it may, without a checkpoint."""
        if not (self.pending and self.may_write(state)):
            return False
        if self._settings.run.resume:
            self._take_folder(state)
            return False
        return state.timer.seconds >= _FIRST_CHECKPOINT_SECONDS

    def save(self, state: TrainingState, *, with_source: bool) -> Path | None:
        """Take the folder, and save a checkpoint if any behavior has appeared."""
        saved = state.state_dict(with_source=with_source) if state.trainers else None
        replacing = self.pending and not self._settings.run.resume
        if self.pending:
            self._take_folder(state)
        path = None
        if saved:
            saved["metrics_bytes"] = self._folder.flush_metrics()
            saved["replay"] = state.replay_files.save(state.replay_buffers)
            path = self._checkpoints.add(
                saved, sum(state.steps.values()), self._settings.run.keep_checkpoints
            )
            state.replay_files.prune()
        if replacing:
            replacement.commit(self._folder)
        return path

    def _take_folder(self, state: TrainingState) -> None:
        if self._settings.run.resume:
            run_setup.rewind_to_checkpoint(self._folder, self._settings, self._resumed_at)
            self._checkpoints.set_aside_damaged()
        else:
            run_setup.replace_run(self._folder, self._settings, state.trainers)
        self.output.release()


def _finished_summary(folder: RunFolder) -> RunSummary | None:
    """A damaged one must not prevent a resume, which writes another."""
    try:
        summary = folder.summary()
    except InputError:
        return None
    return summary if summary and summary.status == "finished" else None
