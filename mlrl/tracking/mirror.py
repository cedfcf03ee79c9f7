"""Keeps one MLflow run up to date with one run folder."""

import hashlib
import json
import math
import os
import time
import uuid
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml
from filelock import FileLock

from mlrl.runs.folder import RunFolder
from mlrl.runs.records import MetricsLine, RunSummary
from mlrl.tracking import entities
from mlrl.tracking.store import Store
from mlrl.utils import yaml_loading
from mlrl.utils.files import write_text
from mlrl.utils.redaction import redact_config

if TYPE_CHECKING:
    from mlflow.entities import Metric, Run

KEY, FOLDER, ORIGIN, FILES = "mlrl.key", "mlrl.folder", "mlrl.origin", "mlrl.files"
"""Tags for the folder's key, its path under the root, `Store.origin`, and a hash of the artifacts."""

_KEY_FILE = "mlflow.key"
_ARTIFACTS = ("config.yaml", "summary.json", "best*.yaml", "report.html", "*.onnx")
_STATUS = {"running": "RUNNING", "finished": "FINISHED", "failed": "FAILED"}
_BATCH = 1000


def saved_key(folder: Path) -> str | None:
    """The random key that links a folder to its MLflow run, in any store."""
    path = folder / _KEY_FILE
    return path.read_text("ascii").strip() if path.is_file() else None


class Mirror:
    """Each upload sends only what MLflow lacks, so it is safe to interrupt or repeat."""

    def __init__(
        self,
        store: Store,
        experiment_id: str,
        folder: Path,
        parent: "Mirror | None" = None,
        run_id: str | None = None,
        on_progress: Callable[[], None] = lambda: None,
    ) -> None:
        self._store = store
        self._client = store.client
        self._experiment_id = experiment_id
        self._folder = RunFolder(folder)
        self._lock = FileLock(folder / ".mlflow.lock")
        """The worker of a killed run may still be uploading when the resumed run's worker starts."""
        self._parent = parent
        self._run_id = run_id
        self._on_progress = on_progress
        self._tail = entities.MetricsTail(self._folder.metrics_path)
        self._behaviors: set[str] = set()
        self._synced = False
        self.points = 0
        """How many metric values were sent."""
        self.changed = False
        """Whether anything was sent."""

    @property
    def run_id(self) -> str:
        """The id of the MLflow run, which is created if there is none."""
        if self._run_id is None:
            with self._lock:
                self._run_id = self._find() or self._create()
        return self._run_id

    def upload(self, running: bool) -> None:
        """Send what is new. A run that has ended also gets its artifacts and its final status."""
        if not self._synced:
            self._tail.rewind()
        was_synced, self._synced = self._synced, False
        lines = self._tail.read()
        if lines or not (running and was_synced):
            with self._lock:
                self._send(lines, running)
        self._synced = True

    def _send(self, lines: list[MetricsLine], running: bool) -> None:
        config = self._folder.config()
        run = self._client.get_run(self.run_id)
        if run.info.lifecycle_stage == "deleted":
            return
        if saved_key(self._folder.path) is None:  # A sweep emptied the folder to restart this trial.
            write_text(self._folder.path / _KEY_FILE, run.data.tags[KEY])
        saved = None if running else self._folder.summary()
        summary = saved or RunSummary(status="running" if running else "killed")
        tags = self._tags(config, summary, run) | {"mlrl.status": summary.status}
        self._send_metrics(run, lines, summary, config.get("behaviors") or ())
        # The run may have been resumed while the points were sent, and its old summary must not come back.
        if saved and saved.mlflow_run_id != self.run_id and saved == self._folder.summary():
            self._folder.write_summary(saved.replace(mlflow_run_id=self.run_id))
        if not running:
            tags[FILES] = self._send_artifacts(run.data.tags.get(FILES))
        self._send_params_and_tags(run, entities.params(config), tags)
        self._send_status(run, _STATUS.get(summary.status, "KILLED"), summary.seconds or None)

    def _find(self) -> str | None:
        key = saved_key(self._folder.path)
        if key is not None and key.isalnum():
            found = self._client.search_runs([self._experiment_id], f"tags.`{KEY}` = '{key}'")
            if not found:
                return None
            home = self._store.root / found[0].data.tags[FOLDER]
            if saved_key(home) != key or home.samefile(self._folder.path):
                return found[0].info.run_id
        # This is a new folder, or a copy of one that still exists. The key is saved before the run is
        # created, so that a retry finds the run even if MLflow's reply was lost.
        write_text(self._folder.path / _KEY_FILE, uuid.uuid4().hex)
        return None

    def _create(self) -> str:
        tags = {KEY: saved_key(self._folder.path), **self._location_tags()}
        started = int(1000 * self._folder.info_path.stat().st_mtime)
        run = self._client.create_run(self._experiment_id, started, tags, self._folder.path.name)
        return run.info.run_id

    def _location_tags(self) -> dict[str, str]:
        path = Path(os.path.relpath(self._folder.path, self._store.root))
        parent = {"mlflow.parentRunId": self._parent.run_id} if self._parent else {}
        return {FOLDER: path.as_posix(), ORIGIN: self._store.origin, **parent}

    def _tags(self, config: Mapping[str, Any], summary: RunSummary, run: "Run") -> dict[str, str]:
        info = self._folder.info()
        tags = self._location_tags() | entities.as_text(info.versions, "version.")
        tags["mlrl.kind"] = info.kind or "run"
        findings = ", ".join(sorted({finding.id for finding in summary.findings}))
        texts = {"stop_reason": summary.stop_reason, "verdict": summary.verdict, "findings": findings}
        for key, text in texts.items():
            if text or f"mlrl.{key}" in run.data.tags:
                tags[f"mlrl.{key}"] = self._folder.redact(text or "")[:1000]
        # A param can never change in MLflow, so its value after a resume is a tag.
        for key, value in entities.params(config).items():
            if run.data.params.get(key, value) != value or f"resumed.{key}" in run.data.tags:
                tags[f"resumed.{key}"] = value
        return tags

    def _send_params_and_tags(self, run: "Run", params: Mapping[str, str], tags: Mapping[str, str]) -> None:
        from mlflow.entities import Param, RunTag

        new_params = [Param(key, value) for key, value in params.items() if key not in run.data.params]
        new_tags = [RunTag(key, value) for key, value in tags.items() if run.data.tags.get(key) != value]
        if new_params or new_tags:
            self._client.log_batch(self.run_id, params=new_params, tags=new_tags, synchronous=True)
            self.changed = True

    def _send_metrics(
        self, run: "Run", lines: list[MetricsLine], summary: RunSummary, configured: Collection[str]
    ) -> None:
        had_one = len(self._behaviors) == 1
        self._behaviors.update(line.behavior for line in lines)
        self._behaviors.update(name for name, end in summary.behaviors.items() if end.score is not None)
        if had_one and len(self._behaviors) > 1:  # The first behavior's curves now need a prefix too.
            self._tail.rewind()
            lines = self._tail.read()
        prefixed = len(self._behaviors) > 1 or len(configured) > 1
        metrics = [
            *_later_points(run, entities.points(lines, prefixed)),
            *_changed_points(run, entities.final_points(summary, prefixed, run.data.metrics)),
        ]
        for start in range(0, len(metrics), _BATCH):
            self._client.log_batch(self.run_id, metrics[start : start + _BATCH], synchronous=True)
            self._on_progress()
        self.points += len(metrics)
        self.changed |= bool(metrics)

    def _send_artifacts(self, sent_digest: str | None) -> str:
        from mlrl.tracking.learning_curve import learning_curve

        files = [path for pattern in _ARTIFACTS for path in sorted(self._folder.path.glob(pattern))]
        digest = hashlib.sha256()
        for path in filter(Path.is_file, [*files, self._folder.metrics_path]):
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        if digest.hexdigest()[:16] != sent_digest:
            for path in files:
                self._send_artifact(path)
                self._on_progress()
            if figure := learning_curve(self._folder.path.name, self._folder.metrics()):
                with warnings.catch_warnings():
                    warnings.filterwarnings("ignore", "Glyph")  # A name in a script that the font lacks.
                    self._client.log_figure(self.run_id, figure, "learning_curve.png")
        return digest.hexdigest()[:16]

    def _send_artifact(self, path: Path) -> None:
        """Upload a file without the game's secrets. The folder's copy keeps them for a resume."""
        if path.suffix == ".yaml":
            data = yaml_loading.load(yaml_loading.config_text(path), path, hydra=True)
            shown = redact_config(data)
            text = yaml.safe_dump(shown, sort_keys=False, allow_unicode=True)
        elif path == self._folder.summary_path and (summary := self._folder.summary()):
            data = summary.as_dict()
            shown = redact_config(data)
            shown |= {
                key: self._folder.redact(str(data[key])) for key in ("error", "stop_reason") if data.get(key)
            }
            text = json.dumps(shown, indent=2, ensure_ascii=False)
        else:
            data = shown = text = None
        if text and shown != data:
            self._client.log_text(self.run_id, text, path.name)
        else:
            self._client.log_artifact(self.run_id, str(path))

    def _send_status(self, run: "Run", status: str, seconds: float | None) -> None:
        if status == "RUNNING":
            if run.info.status != status:
                self._client.update_run(self.run_id, status)
        elif self.changed or run.info.status != status:
            ended = 1000 * time.time() if seconds is None else run.info.start_time + 1000 * seconds
            self._client.set_terminated(self.run_id, status, int(ended))
            self.changed = True


def _later_points(run: "Run", points: Iterable[entities.Point]) -> Iterator["Metric"]:
    """The points past the end of each curve. MLflow cannot delete those that a resume has rolled back."""
    from mlflow.entities import Metric

    highest = {metric.key: metric.step for metric in run.data.to_proto().metrics}
    for point in points:
        if point.step > highest.get(point.name, -1):
            highest[point.name] = point.step
            yield Metric(point.name, point.value, _timestamp(run, point), point.step)


def _changed_points(run: "Run", points: Iterable[entities.Point]) -> Iterator["Metric"]:
    """The points that differ from what MLflow shows, which is the newest one at a metric's highest step."""
    from mlflow.entities import Metric

    latest = {metric.key: metric for metric in run.data.to_proto().metrics}
    for point in points:
        step, timestamp = point.step, _timestamp(run, point)
        if (shown := latest.get(point.name)) and shown.step >= step:
            if shown.value == point.value or (math.isnan(shown.value) and math.isnan(point.value)):
                continue
            step, timestamp = shown.step, max(timestamp, shown.timestamp + 1)
        yield Metric(point.name, point.value, timestamp, step)


def _timestamp(run: "Run", point: entities.Point) -> int:
    """Independent of the upload's time, so that a point that two workers send at once is stored once."""
    return run.info.start_time + int(1000 * point.seconds)
