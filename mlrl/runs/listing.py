"""Each run as a row of results and settings. Files are read only when a value needs them."""

import json
import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any

from mlrl.core.errors import InputError
from mlrl.core.events import REWARD, SCORE
from mlrl.core.settings import flatten
from mlrl.runs.folder import RunFolder
from mlrl.runs.lookup import find_runs
from mlrl.runs.records import BehaviorSummary, RunInfo, RunSummary
from mlrl.utils.merging import merge
from mlrl.utils.redaction import redact_config

RESULTS = (
    *("id", "kind", "status", "env", "trainer", "seed", "behavior", "steps", "score", "score_from"),
    *("started", "seconds", "model", "path", "parent", "problem"),
)
"""The values that every row has. Any of them but `id`, `kind`, `status` and `path` may be None."""
DETAILS = ("command", "commit", "diff_hash", "build", "stop_reason", "verdict", "mlflow_run_id")
_RECENT_LINES = 20
"""Enough of metrics.jsonl to see which behaviors are training."""
_PER_BEHAVIOR = ("trainer", "network", "reward_signal", "cloning", "self_play")


@dataclass(eq=False)
class RunRow:
    """A run, multirun or sweep. With several behaviors, it describes the first by name."""

    folder: RunFolder
    group: "RunRow | None" = None
    children: list["RunRow"] = field(default_factory=list)
    info: RunInfo = field(init=False, default_factory=RunInfo)
    summary: RunSummary | None = field(init=False, default=None)
    config: dict[str, Any] = field(init=False, default_factory=dict)
    damage: str | None = field(init=False, default=None)

    def __post_init__(self) -> None:
        # Only a run without a summary can be running. It is read afterwards, in case the run has just ended.
        self._locked = not self.folder.summary_path.exists() and self.folder.in_use()
        for name, read in (
            ("info", self.folder.info),
            ("summary", self.folder.summary),
            ("config", self.folder.quick_config),
        ):
            try:
                setattr(self, name, read())
            except InputError as error:
                self.damage = self.damage or str(error)

    def get(self, key: str) -> Any:
        """A result, a setting or the last value of a metric. None if the run has no such key."""
        if key in self.results:
            return self.results[key]
        if key in DETAILS:
            return self.details[key]
        if "/" in key:
            return self.last_metrics.get(key)
        return self.settings.get(key, self.settings.get(f"{key}.name"))

    @cached_property
    def results(self) -> dict[str, Any]:
        summary, behaviors = self.summary, self.summary.behaviors if self.summary else {}
        values = dict.fromkeys(RESULTS) | {
            "id": self._id,
            "kind": self.info.kind or "run",
            "status": self._status,
            "started": self.folder.started(self.info).isoformat(timespec="seconds"),
            "seconds": summary.seconds if summary else None,
            "path": str(self.folder.path),
            "parent": self.group._id if self.group else None,
            "problem": self.damage
            or (self.folder.redact(summary.error) if summary and summary.error else None),
        }
        scores = {f"score.{name}": _finite(each.score) for name, each in behaviors.items()}
        own = self._group_results() if self.info.kind else self._run_results()
        return values | own | (scores if len(scores) > 1 else {})

    @cached_property
    def details(self) -> dict[str, Any]:
        code, summary = self.info.code, self.summary or RunSummary(status="")
        return {
            "command": " ".join(self.info.command) or None,
            "commit": code and code.commit,
            "diff_hash": code and code.diff_hash,
            "build": self.info.build,
            "stop_reason": summary.stop_reason and self.folder.redact(summary.stop_reason),
            "verdict": summary.verdict,
            "mlflow_run_id": summary.mlflow_run_id,
        }

    @cached_property
    def settings(self) -> dict[str, Any]:
        """By dotted key, without secrets. A group has those that its runs share, and a sweep its winner's."""
        if not self.info.kind:
            # A group tracks its runs, so its config has their tags and note.
            tracking = {"tracking": _section(self.group.config, "tracking")} if self.group else {}
            return flatten(redact_config(self._effective_config | tracking))
        first, *others = [child.settings for child in self.children] or [{}]
        shared = {
            key: value for key, value in first.items() if all(each.get(key) == value for each in others)
        }
        return shared | redact_config(self.summary.parameters if self.summary else {})

    @cached_property
    def last_metrics(self) -> dict[str, Any]:
        with suppress(InputError):
            lines = [line for line in self.folder.metrics() if line.behavior == self._behavior]
            return {name: _finite(value) for line in lines for name, value in line.metrics.items()}
        return {}

    @cached_property
    def _id(self) -> str:
        """The folder may have been renamed, so the saved id counts only if the path still ends with it."""
        if self.group:
            return f"{self.group._id}/{self.folder.path.name}"
        path, saved = self.folder.path.absolute(), str(self.config.get("run", {}).get("id"))
        return saved if path.as_posix().endswith(f"/{saved}") else path.name

    @property
    def _status(self) -> str:
        # A run on a cluster holds no lock on this machine.
        group = self.group
        remote = group and group._locked and group.config.get("run", {}).get("scheduler")
        if self._locked or (remote and not self.summary):
            return "running"
        if self.damage:
            return "damaged"
        if self.summary is None:
            return "killed"
        return "pruned" if self.summary.pruned else self.summary.status

    def _group_results(self) -> dict[str, Any]:
        def listed(key: str) -> str | None:
            return ", ".join(dict.fromkeys(filter(None, (each.get(key) for each in self.children)))) or None

        values: dict[str, Any] = {"env": listed("env"), "trainer": listed("trainer")}
        if self.summary and (score := _finite(winner_score(self.folder, self.summary))) is not None:
            trial = self.summary.winning_trial
            model = next(
                (each.get("model") for each in self.children if each.folder.path.name == trial), None
            )
            values |= {"score": score, "score_from": "winner", "model": model}
        return values

    def _run_results(self) -> dict[str, Any]:
        config, behavior = self._effective_config, self._behavior
        end = (self.summary.behaviors if self.summary and not self._locked else {}).get(behavior or "")
        score, source = self._score(end)
        model = self.folder.model(behavior or "")
        return {
            "env": game_name(config, behavior or "") or None,
            "trainer": _text(_section(config, "trainer").get("name")),
            "seed": config.get("seed"),
            "behavior": behavior,
            "steps": end.steps if end else self._logged_steps,
            "score": score,
            "score_from": source,
            "model": str(model) if model.is_file() else None,
        }

    def _score(self, end: BehaviorSummary | None) -> tuple[float | None, str | None]:
        """A run that was stopped has no final score, so its latest stands in, as in `mlrl compare`."""
        if end and end.score is not None:
            return _finite(end.score), "final"
        for metric, source in ((SCORE, "evaluation"), (REWARD, "training")):
            if (value := self._latest(metric)) is not None:
                return _finite(value), source
        return None, None

    @cached_property
    def _behavior(self) -> str | None:
        if self.summary and self.summary.behaviors:
            return self.summary.default_behavior
        logged = [line["behavior"] for line in _parsed(self._lines[-_RECENT_LINES:])]
        return min(logged or _section(self.config, "behaviors"), default=None)

    @cached_property
    def _effective_config(self) -> dict[str, Any]:
        """An ML-Agents config puts everything under `behaviors`, where nobody would look for it."""
        own = _section(_section(self.config, "behaviors"), self._behavior or "")
        return self.config | {
            key: merge(self.config.get(key), own[key]) for key in _PER_BEHAVIOR if key in own
        }

    @cached_property
    def _lines(self) -> list[bytes]:
        """metrics.jsonl, not yet parsed: parsing every line would take far longer than the rest of a row."""
        with suppress(OSError):
            return self.folder.metrics_path.read_bytes().splitlines()
        return []

    @property
    def _logged_steps(self) -> int:
        lines = _parsed(reversed(self._lines))
        return next((line["step"] for line in lines if line["behavior"] == self._behavior), 0)

    def _latest(self, metric: str) -> Any:
        name = json.dumps(metric).encode()
        lines = _parsed(line for line in reversed(self._lines) if name in line)
        return next(
            (line["metrics"].get(metric) for line in lines if line["behavior"] == self._behavior), None
        )


def list_runs(*places: str | Path) -> list[RunRow]:
    """A row for everything that `find_runs` finds, with each group linked to its runs."""
    rows: dict[Path, RunRow] = {}
    for folder in find_runs(*places):
        above = rows.get(folder.path.parent)
        row = rows[folder.path] = RunRow(folder, above if above and above.info.kind else None)
        if row.group:
            row.group.children.append(row)
    return list(rows.values())


def winner_score(sweep: RunFolder, summary: RunSummary) -> float | None:
    """The mean final score of a sweep's winner on new seeds, or without those its trial's score."""
    if (winner := summary.confirmation.get(summary.winner or "")) and winner.scores:
        return fmean(winner.scores)
    with suppress(InputError):
        if summary.winning_trial and (trial := RunFolder(sweep.path / summary.winning_trial).summary()):
            return (trial.behavior() or BehaviorSummary()).score
    return None


def game_name(config: Mapping[str, Any], behavior: str) -> str:
    """A Unity game goes by its behavior, which is the same in the Editor and in every build."""
    env = _section(config, "env")
    name = env.get("name")
    return str(env.get("id") or (name in ("unity", "host") and behavior) or name or behavior)


def _parsed(lines: Iterable[bytes]) -> Iterator[dict[str, Any]]:
    """Damaged lines are skipped."""
    for line in lines:
        with suppress(ValueError, RecursionError):
            match json.loads(line):
                case {"behavior": str(), "step": int(), "metrics": dict()} as data:
                    yield data


def _section(config: Mapping[str, Any], key: str) -> Mapping[str, Any]:
    return section if isinstance(section := config.get(key), Mapping) else {}


def _text(value: Any) -> str | None:
    return None if value is None else str(value)


def _finite(value: Any) -> float | None:
    return value if isinstance(value, int | float) and math.isfinite(value) else None
