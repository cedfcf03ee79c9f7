"""Writes ML-Agents' configuration.yaml, numbered checkpoints, training_status.json and timers.json."""

import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from mlrl import __version__
from mlrl.core.events import Checkpointed, Ended, Event, LessonChanged, Progressed, Started, Summary
from mlrl.export.writer import export
from mlrl.mlagents.config import Config
from mlrl.runs import mlagents
from mlrl.runs.folder import RunFolder
from mlrl.runs.pending import DeferredListener
from mlrl.runs.records import MetricsLine, RunSummary
from mlrl.training.checkpoints.saved_run import SavedRun
from mlrl.training.self_play import ELO
from mlrl.training.settings import RunSettings
from mlrl.utils.files import discard, file_name, write_json, write_text

_METADATA = {
    "stats_format_version": "0.3.0",
    "mlagents_version": "1.1.0",
    "torch_version": str(torch.__version__),
    "mlrl_version": __version__,
}


class ResultsWriter(DeferredListener):
    """Files that ML-Agents wrote in the folder are never replaced or deleted."""

    def __init__(self, config: Config, run: RunSettings) -> None:
        self._config = config
        self._run = run
        self._folder = RunFolder(run.path)
        self._inherited: set[Path] = set()
        self._status: dict[str, dict[str, Any]] = {}
        self._rewards: dict[str, float | None] = {}
        self._latest: Checkpointed | None = None

    def __call__(self, event: Event) -> None:
        match event:
            case Started(folder):
                self._inherited = {folder / name for name in mlagents.inherited_files(self._folder)}
                self._status = mlagents.read_status(folder) | {"metadata": _METADATA}
                write_text(folder / mlagents.CONFIGURATION, self._config.without_run_flags().as_yaml())
            case Progressed(behavior):
                self._rewards[behavior] = event.reward
            case Summary(behavior) if ELO in event.metrics:
                self._entry(behavior)["elo"] = event.metrics[ELO]
            case LessonChanged(parameter, lesson):
                self._entry(parameter)["lesson_num"] = lesson
            case Checkpointed():
                self._latest = event
                self._save(event, final=False)
            case Ended(folder):
                summary = RunSummary(**event.summary)
                self._finish(summary)
                timers = _timers(summary, self._folder.metrics())
                write_json(folder / mlagents.STATUS.parent / "timers.json", timers)

    def _entry(self, name: str) -> dict[str, Any]:
        return self._status.setdefault(name, {})

    def _save(self, checkpoint: Checkpointed, *, final: bool) -> None:
        """Update `checkpoint.pt`, and add numbered .onnx and .pt files at the behavior's own interval."""
        saved = SavedRun.open(checkpoint.path)
        for behavior, step in checkpoint.steps.items():
            own = self._config.behavior(behavior)
            scale = saved.agents(behavior) if self._run.checkpoint_per_agent else 1
            interval = 1 if final else own["checkpoint_interval"] * scale
            last = max((record["steps"] for record in self._records(behavior)), default=0)
            due = step // interval > last // interval
            if due and self._inherited.isdisjoint(self._numbered(behavior, step)):
                self._add_numbered(saved, behavior, step)
                self._delete_oldest(behavior, own["keep_checkpoints"])
            latest = self._folder.path / file_name(behavior) / mlagents.LATEST
            if not final and latest not in self._inherited:
                saved.extract(behavior, latest)
        write_json(self._folder.path / mlagents.STATUS, self._status)

    def _records(self, behavior: str) -> list[dict[str, Any]]:
        return self._entry(behavior).setdefault("checkpoints", [])

    def _numbered(self, behavior: str, step: int) -> tuple[Path, Path]:
        name = file_name(behavior)
        stem = self._folder.path / name / f"{name}-{step}"
        return Path(f"{stem}.onnx"), Path(f"{stem}.pt")

    def _add_numbered(self, saved: SavedRun, behavior: str, step: int) -> None:
        model, weights = self._numbered(behavior, step)
        export(saved.policy(behavior, "last"), model)
        saved.extract(behavior, weights)
        record = {
            "steps": step,
            "file_path": str(model),
            "reward": self._rewards.get(behavior),
            "creation_time": time.time(),
            "auxillary_file_paths": [str(weights)],  # ML-Agents' spelling
        }
        self._records(behavior).append(record)

    def _delete_oldest(self, behavior: str, keep: int) -> None:
        """Paths are derived from the step, because those in the status file could point anywhere."""
        records = self._records(behavior)
        ours = [
            each for each in records if self._inherited.isdisjoint(self._numbered(behavior, each["steps"]))
        ]
        for record in ours[: -max(keep, 0)]:
            records.remove(record)
            for path in self._numbered(behavior, record["steps"]):
                discard(path)

    def _finish(self, summary: RunSummary) -> None:
        for parameter, lesson in summary.lessons.items():
            self._entry(parameter)["lesson_num"] = lesson
        if self._latest:
            self._save(self._latest, final=True)
        for behavior, result in summary.behaviors.items():
            records = self._records(behavior)
            if records and result.model and result.model_step == records[-1]["steps"]:
                model = str(self._folder.model(behavior))
                self._entry(behavior)["final_checkpoint"] = records[-1] | {"file_path": model}
        write_json(self._folder.path / mlagents.STATUS, self._status)


def _timers(summary: RunSummary, lines: Sequence[MetricsLine]) -> dict[str, Any]:
    """The contents of ML-Agents' timers.json: the time spent in each phase, and each metric's range."""
    series: dict[str, list[float]] = defaultdict(list)
    for line in sorted(lines, key=lambda line: line.step):
        for tag, value in {"Step": line.step, **line.metrics}.items():
            series[f"{line.behavior}.{tag.replace('/', '.').replace(' ', '')}.mean"].append(value)
    parts = summary.time_split
    return {
        "name": "root",
        "gauges": {
            name: {"value": values[-1], "min": min(values), "max": max(values), "count": len(values)}
            for name, values in series.items()
        },
        "metadata": {"timer_format_version": "0.1.0", "mlrl_version": __version__},
        "total": summary.seconds,
        "count": 1,
        "self": max(summary.seconds - sum(parts.values()), 0.0),
        "children": {part: {"total": spent, "count": 1, "self": spent} for part, spent in parts.items()},
    }
