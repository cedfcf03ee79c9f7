"""The listener that mirrors one run into MLflow."""

from pathlib import Path

from mlrl.core.events import Ended, Event, Started
from mlrl.runs.pending import Recorder
from mlrl.tracking.settings import TrackingSettings
from mlrl.tracking.uploader import Uploader


class Tracker(Recorder):
    """Uploads from `Started` on. After `Ended`, summary.json holds `mlflow_run_id` if MLflow answered.

    `root` holds the local store. `parent` is the folder of a multirun or sweep to nest the run under.
    """

    def __init__(self, settings: TrackingSettings, root: Path, parent: Path | None = None) -> None:
        self._uploader = Uploader(settings, root)
        self._parent = parent

    def __call__(self, event: Event) -> None:
        if isinstance(event, Started):
            self._uploader.follow(event.folder, self._parent)
        elif isinstance(event, Ended):
            self._uploader.close()

    @property
    def link(self) -> str | None:
        """The experiment's page on an MLflow server. The local store has none."""
        return self._uploader.link

    @property
    def hint(self) -> str | None:
        """After `Ended`, a link or command that shows the run, or the command that uploads it."""
        return self._uploader.hint
