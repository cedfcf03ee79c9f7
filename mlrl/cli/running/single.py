"""Trains one run, with console output."""

from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

from mlrl.cli.main import INTERRUPTED
from mlrl.config.settings import JobSettings
from mlrl.core.events import Listener
from mlrl.tracking.uploader import MLflowListener
from mlrl.utils.files import user_path
from mlrl.utils.imports import without_garbage_collection


def train(
    settings: JobSettings,
    resume_hint: Callable[[Path], str],
    overrides: Sequence[str],
    listeners: Sequence[Listener] = (),
) -> int:
    """Return the exit status. Leaving Play mode is the normal end of a run in the Editor, and gives 0."""
    with MLflowListener(settings.tracking, user_path(settings.run.root)).prepared() as tracker:
        with without_garbage_collection():  # These import torch, while the tracker's worker imports MLflow.
            from mlrl import job
            from mlrl.cli.display.run import RunConsole

        with closing(RunConsole(resume_hint)) as console:
            provenance = job.describe_start(settings, overrides)
            summary = job.run(settings, [*listeners, console], provenance=provenance, tracker=tracker)
    if tracker.hint:
        print(f"Curves: {tracker.hint}")
    return INTERRUPTED if summary.stop_reason == "interrupted" else 0
