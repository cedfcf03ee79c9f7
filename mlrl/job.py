"""Runs one training job and tracks it in MLflow."""

from collections.abc import Sequence

from mlrl.config.settings import JobSettings
from mlrl.core.events import Listener
from mlrl.core.settings import as_data
from mlrl.report.html.run_page import RunReportWriter
from mlrl.runs.folder import RunFolder
from mlrl.runs.provenance import ProvenanceRecorder, capture
from mlrl.runs.records import Provenance, RunSummary
from mlrl.tracking.uploader import MLflowListener
from mlrl.training.run import train
from mlrl.training.settings import TrainingSettings
from mlrl.utils.files import user_path


def run(
    settings: JobSettings,
    listeners: Sequence[Listener] = (),
    *,
    provenance: Provenance | None = None,
    tracker: MLflowListener | None = None,
) -> RunSummary:
    """Train, and return the run's summary. A failure is recorded in summary.json and then raised.

    `tracker` is one that the caller has prepared.
    """
    tracker = tracker or MLflowListener(settings.tracking, user_path(settings.run.root))
    recorder = provenance_recorder(settings, provenance or describe_start(settings))
    ended = train(settings, [recorder, RunReportWriter(settings), *listeners, tracker])
    summary = RunSummary(**ended.summary)
    # The tracker adds the MLflow run id to the file.
    return summary if summary.unchanged else RunFolder(ended.folder).summary() or summary


def describe_start(settings: TrainingSettings, overrides: Sequence[str] = ()) -> Provenance:
    return capture(overrides, as_data(settings), user_path(settings.run.root))


def provenance_recorder(settings: TrainingSettings, start: Provenance) -> Listener:
    with_diff = isinstance(settings, JobSettings) and settings.tracking.save_diff
    return ProvenanceRecorder(start, settings.env.fingerprint, with_diff)
