"""Lets a learning benchmark go on where it stopped."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mlrl import job
from mlrl.config.compose import Request, compose
from mlrl.config.settings import JobSettings
from mlrl.core.events import Listener
from mlrl.runs.folder import RunFolder


def untracked(*overrides: str) -> JobSettings:
    return compose(Request([*overrides, "tracking=none"]), quiet=True)


def trained(settings: JobSettings, path: Path, listeners: Sequence[Listener] = ()) -> RunFolder:
    """The finished run in `path`, trained now if it is not there. An interruption ends the benchmark."""
    folder = RunFolder(path)
    if folder.status() != "finished":
        run = replace(settings.run, root=str(path.parent), id=path.name, force=True)
        if job.run(replace(settings, run=run), listeners).status != "finished":
            sys.exit(130)
    return folder
