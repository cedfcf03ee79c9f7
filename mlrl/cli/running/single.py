"""Trains one run, with console output."""

from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

from mlrl import job
from mlrl.cli.display.run import RunConsole
from mlrl.cli.main import INTERRUPTED
from mlrl.config.settings import JobSettings
from mlrl.core.events import Listener


def train(
    settings: JobSettings,
    resume_hint: Callable[[Path], str],
    overrides: Sequence[str],
    listeners: Sequence[Listener] = (),
) -> int:
    """Return the exit status. Leaving Play mode is the normal end of a run in the Editor, and gives 0."""
    with closing(RunConsole(resume_hint)) as console:
        summary = job.run(
            settings,
            [*listeners, console],
            provenance=job.describe_start(settings, overrides),
            show_hint=lambda hint: print(f"Curves: {hint}"),
        )
    return INTERRUPTED if summary.stop_reason == "interrupted" else 0
