"""The layout of a run folder, with reading and writing of its text files."""

import json
import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from mlrl.core.errors import InputError, StorageError, setting_name
from mlrl.runs.records import FORMAT, MetricsLine, RunInfo, RunSummary
from mlrl.runs.saved_yaml import read_saved
from mlrl.utils import yaml_loading
from mlrl.utils.files import appending, file_name, write_json, write_text, writing
from mlrl.utils.reading import read_lines, read_record
from mlrl.utils.redaction import redact, redact_text

CHECKPOINT = "step-" + "[0-9]" * 12 + ".pt"
TRANSIENT = r"\.(.*\.)?(lock|partial)"
MOVING, PREVIOUS, REPLACED = ".moving", ".previous", ".replaced"
"""The subfolders that hold a run during and after its replacement. No run.id can begin with a dot."""
GROUP_KINDS = ("multirun", "sweep")
_LOCK = ".lock"
_LOCK_SECONDS = 1.0
"""Long enough for another process's `in_use` check to release the lock."""
_ESCAPED_MISSING = "${oc.decode:'???'}"
"""How to write the text `???`, which OmegaConf reads as a missing value and has no escape for."""
_load_yaml = partial(yaml_loading.load, hydra=True)


@dataclass(frozen=True)
class RunFolder:
    """The folder of a run, multirun or sweep. It need not exist yet."""

    path: Path

    @cached_property
    def info_path(self) -> Path:
        """run.json is written first, so it marks the folder as a run."""
        return self.path / "run.json"

    @cached_property
    def config_path(self) -> Path:
        return self.path / "config.yaml"

    @property
    def metrics_path(self) -> Path:
        return self.path / "metrics.jsonl"

    @cached_property
    def summary_path(self) -> Path:
        return self.path / "summary.json"

    @property
    def report_path(self) -> Path:
        return self.path / "report.html"

    @property
    def checkpoints(self) -> Path:
        return self.path / "checkpoints"

    @property
    def logs(self) -> Path:
        return self.path / "logs"

    def model(self, behavior: str, suffix: str = "") -> Path:
        return self.path / f"{file_name(behavior)}{suffix}.onnx"

    def exists(self) -> bool:
        """Whether this is an mlrl run.

        Other programs write a run.json too. If ours is damaged, the config or a checkpoint identifies it.
        """
        if not self.info_path.is_file():
            return False
        with suppress(InputError):
            info = read_record(self.info_path, RunInfo)
            keys = info.model_fields_set
            if "format" in keys and (len(keys) == 1 or "mlrl" in info.versions or info.kind in GROUP_KINDS):
                return True
        with suppress(InputError):
            run = self._read_config()["run"]
            return "resume" in run and "keep_checkpoints" in run
        return any(self.checkpoints.glob(CHECKPOINT))

    def kind(self) -> str | None:
        """`multirun` or `sweep`. None for any other folder, or if run.json cannot be read."""
        with suppress(InputError):
            return self.info().kind if self.exists() else None
        return None

    def runs(self, *, nested: bool = False) -> list["RunFolder"]:
        """The runs in this folder, at any depth if `nested`. Replaced runs are left out."""
        markers = self.path.glob(f"*/**/{self.info_path.name}" if nested else f"*/{self.info_path.name}")
        return [
            folder
            for marker in sorted(markers, key=lambda path: (len(str(path)), path))
            if {MOVING, PREVIOUS, REPLACED}.isdisjoint(marker.relative_to(self.path).parts)
            and (folder := RunFolder(marker.parent)).exists()
        ]

    def being_replaced(self) -> bool:
        return (self.path / MOVING).is_dir() or (self.path / PREVIOUS).is_dir()

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Lock the folder against other processes. The lock is released even if this one is killed."""
        lock = FileLock(self.path / _LOCK)
        with require_writable(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
            try:
                lock.acquire(timeout=_LOCK_SECONDS)
            except Timeout:
                raise InputError(
                    f"{self.path} is in use by another process. Choose another {setting_name('run.id')}."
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
            if (self.path / _LOCK).exists():
                with FileLock(self.path / _LOCK, timeout=0):
                    pass
        except Timeout:
            return True
        except OSError:  # Nothing can train in a folder that is read-only.
            pass
        return False

    def contents(self) -> list[Path]:
        """The folder's entries, without locks and partly written files."""
        return [entry for entry in self.path.glob("*") if not re.fullmatch(TRANSIENT, entry.name)]

    def info(self) -> RunInfo:
        info = read_record(self.info_path, RunInfo)
        if info.format > FORMAT:
            raise InputError(f"{self.path} has run format {info.format}, from a newer mlrl. Upgrade mlrl.")
        return info

    def started(self, info: RunInfo) -> datetime:
        """In the local zone. Runs from earlier releases have only the time at which run.json was written."""
        with suppress(ValueError, OverflowError):
            return datetime.fromisoformat(info.started or "").astimezone()
        return datetime.fromtimestamp(self.info_path.stat().st_mtime, UTC).astimezone()

    def write_info(self, info: RunInfo | None = None, **changes: Any) -> None:
        """Write run.json, which marks the folder as a run: `info` if there is one, with `changes`."""
        write_json(self.info_path, (info or RunInfo()).replace(format=FORMAT, **changes).as_dict())

    def write_config(self, config: Mapping[str, Any]) -> None:
        write_text(self.config_path, config_yaml(config))

    def config(self) -> dict[str, Any]:
        self.info()
        return self._read_config()

    def quick_config(self) -> dict[str, Any]:
        """The config, read fast enough for a thousand runs. Empty if the run was killed before writing it."""
        if not self.config_path.exists() and not self.summary_path.exists():
            return {}
        return self._read_config(read_saved)

    def _read_config(self, load: Callable[[str, Path], Any] = _load_yaml) -> dict[str, Any]:
        text = yaml_loading.config_text(self.config_path)
        config = load(text, self.config_path)
        if "$" in text:
            config = _unescaped(config)
        if not config or not isinstance(config.get("run"), dict):
            raise InputError(f"{self.config_path} is cut short, or is not a run's config: it has no `run`.")
        return config

    def redact(self, text: str) -> str:
        """Remove this run's secrets from a text, such as an error message."""
        with suppress(InputError):
            return redact_text(text, self.quick_config())
        return redact(text)

    def summary(self) -> RunSummary | None:
        """None while the run trains, and after it was killed."""
        return read_record(self.summary_path, RunSummary) if self.summary_path.exists() else None

    def status(self) -> str | None:
        """How the run ended: `finished`, `interrupted` or `failed`. None without a summary."""
        summary = self.summary()
        return summary.status if summary else None

    def write_summary(self, summary: RunSummary) -> None:
        write_json(self.summary_path, summary.as_dict())

    def append_metrics(self, behavior: str, step: int, seconds: float, metrics: Mapping[str, float]) -> None:
        line = {"behavior": behavior, "step": step, "seconds": round(seconds, 3), "metrics": dict(metrics)}
        with appending(self.metrics_path), self.metrics_path.open("ab") as file:
            file.write(json.dumps(line).encode() + b"\n")

    def flush_metrics(self) -> int:
        """Flush metrics.jsonl to disk, and return its size in bytes."""
        if not self.metrics_path.exists():
            return 0
        with writing(self.metrics_path), self.metrics_path.open("ab") as file:
            os.fsync(file.fileno())
            return file.tell()

    def metrics(self) -> list[MetricsLine]:
        """The lines of metrics.jsonl, without a last line that is still being written."""
        if not self.metrics_path.exists():
            return []
        return [line.data for line in read_lines(self.metrics_path, MetricsLine)]


@contextmanager
def require_writable(path: Path) -> Iterator[None]:
    """Report a failed first write to a run folder as bad input, since run.root can fix it."""
    try:
        with writing(path):
            yield
    except StorageError as error:
        raise InputError(f"{error} {setting_name('run.root')} picks another place.") from None


def config_yaml(config: Mapping[str, Any]) -> str:
    """Write plain data as YAML that Hydra reads back unchanged: `${...}` in a value stays text."""
    from omegaconf import OmegaConf  # Slow to import, and reading needs none of it.

    return OmegaConf.to_yaml(escaped(config))


def escaped(data: Any) -> Any:
    """Escape whatever OmegaConf would read as an interpolation or a missing value."""
    return _map_strings(
        data, lambda text: _ESCAPED_MISSING if text == "???" else re.sub(r"(\\*)\$\{", r"\1\1\\${", text)
    )


def _unescaped(data: Any) -> Any:
    """Undo `escaped`. Interpolations are not resolved, since the run may come from someone else."""
    return _map_strings(
        data, lambda text: "???" if text == _ESCAPED_MISSING else re.sub(r"(\\*)\1\\\$\{", r"\1${", text)
    )


def _map_strings(data: Any, rewrite: Callable[[str], str]) -> Any:
    if isinstance(data, Mapping):
        return {key: _map_strings(value, rewrite) for key, value in data.items()}
    if isinstance(data, list):
        return [_map_strings(item, rewrite) for item in data]
    return rewrite(data) if isinstance(data, str) and ("${" in data or data == "???") else data
