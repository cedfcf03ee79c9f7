"""Keeps one MLflow run up to date with one run folder."""

import hashlib
import json
import math
import os
import time
import uuid
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml
from filelock import FileLock

from mlrl.runs.folder import RunFolder
from mlrl.runs.records import MetricsLine, RunSummary
from mlrl.runs.saved_yaml import read_saved
from mlrl.tracking import entities, labels
from mlrl.tracking.models import log_models
from mlrl.tracking.settings import PARENT
from mlrl.tracking.store import Store
from mlrl.utils import yaml_loading
from mlrl.utils.files import write_text
from mlrl.utils.redaction import redact_config, redact_text

if TYPE_CHECKING:
    from mlflow.entities import Metric, Run

KEY, FOLDER, ORIGIN, FILES = "mlrl.key", "mlrl.folder", "mlrl.origin", "mlrl.files"
"""Tags for the folder's key, its path under the root, `Store.origin`, and a hash of the artifacts."""
WINNER = "mlrl.winner"
"""The tag of a sweep's winning trial."""

_NOTE, _NOTE_HASH = "mlflow.note.content", "mlrl.note_hash"
_KEY_FILE = "mlflow.key"
_ARTIFACTS = ("config.yaml", "summary.json", "best*.yaml", "report.html", "*.onnx")
_STATUS = {"running": "RUNNING", "finished": "FINISHED", "failed": "FAILED"}
_BATCH = 1000


def saved_key(folder: Path) -> str | None:
    """The random key that links a folder to its MLflow run, in any store."""
    path = folder / _KEY_FILE
    return path.read_text("ascii", "replace").strip() if path.is_file() else None


def find_records(store: Store, experiment_ids: list[str], folder: Path) -> list["Run"] | None:
    """A folder's MLflow runs. None if it has no key of its own, as when it is a copy of another folder."""
    key = saved_key(folder)
    if key is None or not key.isalnum():
        return None
    found = store.client.search_runs(experiment_ids, f"tags.`{KEY}` = '{key}'")
    homes = [store.root / run.data.tags[FOLDER] for run in found]
    return None if any(saved_key(home) == key and not home.samefile(folder) for home in homes) else found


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
        config = self._folder.quick_config() or self._folder.config()  # The second reports a missing file.
        run = self._client.get_run(self.run_id)
        if run.info.lifecycle_stage == "deleted":
            return
        if saved_key(self._folder.path) is None:  # A sweep emptied the folder to restart this trial.
            write_text(self._folder.path / _KEY_FILE, run.data.tags[KEY])
        saved = None if running else self._folder.summary()
        summary = saved or RunSummary(status="running" if running else "killed")
        status = "pruned" if summary.pruned else summary.status
        params = self._params(config, summary)
        tags = self._tags(config, params, summary, run) | {"mlrl.status": status}
        self._send_metrics(run, lines, summary, config.get("behaviors") or ())
        # The run may have been resumed while the points were sent, and its old summary must not come back.
        if saved and saved.mlflow_run_id != self.run_id and saved == self._folder.summary():
            self._folder.write_summary(saved.replace(mlflow_run_id=self.run_id))
        if not running:
            tags[FILES] = self._send_artifacts(run.data.tags.get(FILES))
            tags |= {} if summary.pruned else log_models(self._client, run, self._folder, summary)
            self._mark_winner(summary)
        self._send_params_and_tags(run, params, tags)
        self._send_status(run, _STATUS.get(status, "KILLED"), summary.seconds or None)

    def _find(self) -> str | None:
        found = find_records(self._store, [self._experiment_id], self._folder.path)
        if found is not None:
            return found[0].info.run_id if found else None
        # This is a new folder, or a copy of one that still exists. The key is saved before the run is
        # created, so that a retry finds the run even if MLflow's reply was lost.
        write_text(self._folder.path / _KEY_FILE, uuid.uuid4().hex)
        return None

    def _create(self) -> str:
        tags = {KEY: saved_key(self._folder.path), **self._location_tags()}
        started = int(1000 * self._folder.started(self._folder.info()).timestamp())
        run = self._client.create_run(self._experiment_id, started, tags, self._folder.path.name)
        return run.info.run_id

    def _location_tags(self) -> dict[str, str]:
        path = Path(os.path.relpath(self._folder.path, self._store.root))
        parent = {PARENT: self._parent.run_id} if self._parent else {}
        return {FOLDER: path.as_posix(), ORIGIN: self._store.origin, **parent}

    def _params(self, config: Mapping[str, Any], summary: RunSummary) -> dict[str, str]:
        if self._folder.kind() != "sweep":
            return entities.params(config)
        best = self._folder.path / "best.yaml"
        return entities.sweep_params(config, _read_yaml(best) if summary.winner and best.is_file() else {})

    def _tags(
        self, config: Mapping[str, Any], params: Mapping[str, str], summary: RunSummary, run: "Run"
    ) -> dict[str, str]:
        info = self._folder.info()
        tags = (self._parent._user_tags if self._parent else {}) | labels.user_tags(config)
        tags |= (
            self._location_tags() | labels.winner_tags(summary) | self._editable_tags(config, summary, run)
        )
        tags |= {
            key: text for key, text in labels.provenance_tags(info).items() if text or key in run.data.tags
        }
        tags["mlrl.kind"] = info.kind or "run"
        findings = ", ".join(sorted({finding.id for finding in summary.findings}))
        texts = {"stop_reason": summary.stop_reason, "verdict": summary.verdict, "findings": findings}
        for key, text in texts.items():
            if text or f"mlrl.{key}" in run.data.tags:
                tags[f"mlrl.{key}"] = self._folder.redact(text or "")[:1000]
        # A param can never change in MLflow, so its value after a resume is a tag.
        for key, value in params.items():
            if run.data.params.get(key, value) != value or f"resumed.{key}" in run.data.tags:
                tags[f"resumed.{key}"] = value
        return tags

    @cached_property
    def _user_tags(self) -> dict[str, str]:
        return labels.user_tags(self._folder.config())

    def _editable_tags(self, config: Mapping[str, Any], summary: RunSummary, run: "Run") -> dict[str, str]:
        """The name and the description, unless the user has changed them in MLflow."""
        info, folder_name, tags = self._folder.info(), self._folder.path.name, {}
        name = labels.run_name(folder_name, info.varied)
        if run.info.run_name.removesuffix(labels.PRUNED) in (folder_name, name):
            tags["mlflow.runName"] = name + labels.PRUNED * summary.pruned
        text, shown = labels.description(info, summary, config), run.data.tags.get(_NOTE, "")
        if (text or shown) and (not shown or run.data.tags.get(_NOTE_HASH) == _hash(shown)):
            text = redact_text(text, config)[:7000]
            tags |= {_NOTE: text, _NOTE_HASH: _hash(text)}
        return tags

    def _mark_winner(self, summary: RunSummary) -> None:
        """A resumed sweep may have another winner."""
        if not summary.winning_trial or not (path := self._folder.path / summary.winning_trial).is_dir():
            return
        winner = Mirror(self._store, self._experiment_id, path, self).run_id
        query = f"tags.`{PARENT}` = '{self.run_id}' and tags.`{WINNER}` = 'true'"
        marked = {run.info.run_id for run in self._client.search_runs([self._experiment_id], query)}
        for run_id in marked - {winner}:
            self._client.delete_tag(run_id, WINNER)
        if winner not in marked:
            self._client.set_tag(winner, WINNER, "true")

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
            *_changed_points(run, entities.sweep_points(self._folder, summary)),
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
        data: dict[str, Any] | None
        if path.suffix == ".yaml":
            data = _read_yaml(path)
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


def _read_yaml(path: Path) -> dict[str, Any]:
    if path.name.endswith(".mlagents.yaml"):  # This is the user's own text, which may repeat a key.
        return yaml_loading.read(path)
    return read_saved(yaml_loading.config_text(path), path) or {}


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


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
