"""A run's folder: where each file lives, and reading and writing the plain ones."""

import json
import os
import re
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from omegaconf import OmegaConf

from mlrl.core import documents
from mlrl.core.errors import InputError, StorageError, suggest
from mlrl.core.files import appending, file_name, remove, write_json, write_text, writing
from mlrl.core.reading import read_lines, read_record
from mlrl.training import records

FORMAT = 1
"""The version of the folder's layout, kept in run.json."""
ROOTS = ("outputs", "results")
TRANSIENT = r"\.(.*\.)?(lock|partial)"
_LOCK = ".lock"
_LOCK_SECONDS = 1.0
"""Long enough for a process that only looks whether the run is alive to let go."""
_MARKS = "${oc.decode:'???'}"
"""The text `???`, which OmegaConf takes for a missing value and has no escape for."""


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @classmethod
    def find(cls, run: str | Path) -> "RunFolder":
        """The run that a user named by its folder, or by its id under outputs/ or results/."""
        for path in (Path(run), *(Path(root, run) for root in ROOTS)):
            if cls(path).exists():
                return cls(path)
        known = [marker.parent.name for root in ROOTS for marker in Path(root).glob("*/run.json")]
        hint = suggest(Path(run).name, known) if known else "Give a run's folder, or its id under outputs/."
        raise InputError(f"'{run}' is not an mlrl run. {hint}")

    @property
    def marker(self) -> Path:
        """Written first, so it shows that a run made the folder."""
        return self.path / "run.json"

    @property
    def config_path(self) -> Path:
        return self.path / "config.yaml"

    @property
    def metrics_path(self) -> Path:
        return self.path / "metrics.jsonl"

    @property
    def summary_path(self) -> Path:
        return self.path / "summary.json"

    @property
    def checkpoints(self) -> Path:
        return self.path / "checkpoints"

    @property
    def logs(self) -> Path:
        return self.path / "logs"

    def model(self, behavior: str, suffix: str = "") -> Path:
        return self.path / f"{file_name(behavior)}{suffix}.onnx"

    def exists(self) -> bool:
        return self.marker.is_file()

    @contextmanager
    def owned(self) -> Iterator[None]:
        """Hold the folder against other processes. The operating system lets go if this one is killed."""
        lock = FileLock(self.path / _LOCK)
        with require_writable(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
            try:
                lock.acquire(timeout=_LOCK_SECONDS)
            except Timeout:
                raise InputError(
                    f"{self.path} is in use by another process. Choose another run.id."
                ) from None
        try:
            yield
        finally:
            lock.release()
            if not self.contents():  # A run that was refused leaves nothing behind.
                with suppress(OSError):
                    Path(lock.lock_file).unlink(missing_ok=True)
                    self.path.rmdir()

    def in_use(self) -> bool:
        try:
            with FileLock(self.path / _LOCK, timeout=0):
                return False
        except Timeout:
            return True

    def contents(self) -> list[Path]:
        """What the folder holds, apart from its locks and writes that a kill left unfinished."""
        return [entry for entry in self.path.glob("*") if not re.fullmatch(TRANSIENT, entry.name)]

    def start_over(self, **facts: Any) -> None:
        """Empty and mark the folder. config.yaml goes first, so that what a kill leaves cannot be resumed."""
        remove(self.config_path)
        if not self.exists():
            self.mark(**facts)
        self.clear()
        self.mark(**facts)  # After clearing, which makes room on a full disk.

    def clear(self) -> None:
        """Empty the folder. The marker stays, so a kill halfway leaves a folder that can be forced again."""
        for entry in self.contents():
            if entry.is_dir() and not entry.is_symlink():
                with writing(entry):
                    shutil.rmtree(entry)
            elif entry != self.marker:
                remove(entry)

    def mark(self, **facts: Any) -> None:
        """Write run.json: the format, and facts such as library versions."""
        write_json(self.marker, {"format": FORMAT, **facts})

    def facts(self) -> dict[str, Any]:
        facts = read_record(self.marker, records.Facts)
        if facts.get("format", FORMAT) > FORMAT:
            raise InputError(
                f"{self.path} has run format {facts['format']}, from a newer mlrl. Upgrade mlrl."
            )
        return facts

    def write_config(self, config: Mapping[str, Any]) -> None:
        write_text(self.config_path, config_yaml(config))

    def config(self) -> dict[str, Any]:
        self.facts()
        config = _unescaped(
            documents.load(documents.config_text(self.config_path), self.config_path, hydra=True)
        )
        if not config or not isinstance(config.get("run"), dict):
            raise InputError(f"{self.config_path} is cut short, or is not a run's config: it has no `run`.")
        return config

    def summary(self) -> dict[str, Any] | None:
        """None while the run trains, and after a kill."""
        return read_record(self.summary_path, records.Summary) if self.summary_path.exists() else None

    def write_summary(self, summary: Mapping[str, Any]) -> None:
        write_json(self.summary_path, summary)

    def append_metrics(self, behavior: str, step: int, seconds: float, metrics: Mapping[str, float]) -> None:
        line = {"behavior": behavior, "step": step, "seconds": round(seconds, 3), "metrics": dict(metrics)}
        with appending(self.metrics_path), self.metrics_path.open("ab") as file:
            file.write(json.dumps(line).encode() + b"\n")

    def flush_metrics(self) -> int:
        """Returns the size of metrics.jsonl, all of which will now outlast a power cut."""
        if not self.metrics_path.exists():
            return 0
        with writing(self.metrics_path), self.metrics_path.open("ab") as file:
            os.fsync(file.fileno())
            return file.tell()

    def metrics(self) -> list[dict[str, Any]]:
        """The whole lines of metrics.jsonl. A last line that is still being written is left out."""
        if not self.metrics_path.exists():
            return []
        return [line.data for line in read_lines(self.metrics_path, records.Metrics)]


@contextmanager
def require_writable(path: Path) -> Iterator[None]:
    """Around the first write to a run's folder, when a refusal is still a matter of the settings."""
    try:
        with writing(path):
            yield
    except StorageError as error:
        raise InputError(f"{error} run.root picks another place.") from None


def config_yaml(config: Mapping[str, Any]) -> str:
    """Plain data as YAML that Hydra reads back unchanged: `${...}` in a value stays text."""
    return OmegaConf.to_yaml(escaped(config))


def escaped(data: Any) -> Any:
    """Plain data in which OmegaConf finds no interpolation and no missing value."""
    return _rewritten(data, lambda text: _MARKS if text == "???" else re.sub(r"(\\*)\$\{", r"\1\1\\${", text))


def _unescaped(data: Any) -> Any:
    """Nothing is filled in, since the run may be somebody else's."""
    return _rewritten(data, lambda text: "???" if text == _MARKS else re.sub(r"(\\*)\1\\\$\{", r"\1${", text))


def _rewritten(data: Any, rewrite: Callable[[str], str]) -> Any:
    if isinstance(data, Mapping):
        return {key: _rewritten(value, rewrite) for key, value in data.items()}
    if isinstance(data, list):
        return [_rewritten(item, rewrite) for item in data]
    return rewrite(data) if isinstance(data, str) and ("${" in data or data == "???") else data
