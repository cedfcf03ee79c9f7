"""Runs one training job and tracks it in MLflow."""

from collections.abc import Callable, Sequence
from pathlib import Path

from mlrl.config.settings import JobSettings
from mlrl.core.events import Listener
from mlrl.runs.folder import RunFolder
from mlrl.runs.records import RunSummary
from mlrl.tracking.uploader import MLflowListener
from mlrl.training.run import train
from mlrl.utils.files import user_path


def run(
    settings: JobSettings,
    listeners: Sequence[Listener] = (),
    parent: Path | None = None,
    *,
    show_hint: Callable[[str], object] = lambda hint: None,
) -> RunSummary:
    """Train, and return the run's summary. A failure is recorded in summary.json and then raised.

    `parent` is the folder of a multirun or sweep. `show_hint` gets the link or command that shows the run.
    """
    tracker = MLflowListener(settings.tracking, user_path(settings.run.root), parent)
    ended = train(settings, [*listeners, tracker])
    if tracker.hint:
        show_hint(tracker.hint)
    summary = RunSummary(**ended.summary)
    # The tracker adds the MLflow run id to the file.
    return summary if summary.unchanged else RunFolder(ended.folder).summary() or summary
