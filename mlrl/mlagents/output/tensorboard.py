"""Writes TensorBoard events to each behavior's folder, where `tensorboard --logdir results` finds them."""

import textwrap
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from tensorboard.compat.proto import event_pb2
from tensorboard.summary.writer.record_writer import RecordWriter
from torch.utils.tensorboard import summary

from mlrl.core.events import REWARD, SCORE, Evaluated, Event, Started, Summary
from mlrl.mlagents.config import Config
from mlrl.runs.folder import RunFolder
from mlrl.runs.pending import DeferredListener
from mlrl.utils.files import appending, file_name


class TensorBoardListener(DeferredListener):
    _folder: RunFolder

    def __init__(self, config: Config) -> None:
        self._config = config
        self._files: dict[str, Path] = {}
        self._recorded: dict[str, int] = {}

    def __call__(self, event: Event) -> None:
        match event:
            case Started(folder):
                self._folder = RunFolder(folder)
                lines = sorted(self._folder.metrics(), key=lambda line: line.step)
                self._recorded = {line.behavior: line.step for line in lines}
            case Summary(behavior, step):
                self._write(behavior, step, event.metrics, event.returns)
            case Evaluated(behavior, step):
                self._write(behavior, step, {SCORE: event.score.mean})

    def _write(
        self, behavior: str, step: int, metrics: Mapping[str, float], returns: tuple[float, ...] = ()
    ) -> None:
        values = [summary.scalar(tag, value) for tag, value in metrics.items()]
        if returns:
            values.append(summary.histogram(f"{REWARD}_hist", np.array(returns), "sturges"))
        path = self._files.get(behavior) or self._create_file(behavior, step)
        _append(path, *({"step": step, "summary": value} for value in values))

    def _create_file(self, behavior: str, step: int) -> Path:
        # TensorBoard reads a folder's files in the order of their names.
        path = self._folder.path / file_name(behavior) / f"events.out.tfevents.{time.time():.6f}"
        # A killed run resumes from its checkpoint, so TensorBoard must discard later steps.
        first = self._recorded.get(behavior, step - 1) + 1
        own = self._config.behavior(behavior)
        # Indented, so that TensorBoard's Markdown shows it as written.
        text = textwrap.indent(yaml.safe_dump(own, sort_keys=False, allow_unicode=True), "    ")
        _append(
            path,
            {"file_version": "brain.Event:2"},
            {"step": first, "session_log": {"status": event_pb2.SessionLog.START}},
            {"step": step, "summary": summary.text("Hyperparameters", text)},
        )
        self._files[behavior] = path
        return path


def _append(path: Path, *events: dict[str, Any]) -> None:
    """Write directly, because torch's writer thread dies with a traceback on a full disk."""
    with appending(path):
        path.parent.mkdir(exist_ok=True)
        with path.open("ab") as file:
            for fields in events:
                RecordWriter(file).write(event_pb2.Event(wall_time=time.time(), **fields).SerializeToString())
