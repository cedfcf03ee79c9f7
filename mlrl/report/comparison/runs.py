"""Reads the runs to compare, and gives a reason for each one that cannot be used."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path, PureWindowsPath
from typing import Any

from mlrl.core.errors import InputError, suggest
from mlrl.report.configs import comparable_config, lookup
from mlrl.report.formatting import format_list, pluralize
from mlrl.report.scores import Measure, RunScore, read_score
from mlrl.runs.folder import RunFolder
from mlrl.runs.listing import game_name
from mlrl.runs.records import BehaviorSummary, RunInfo

SEARCH = ""
"""The role of a search trial."""
FAILED = "failed"
_OVERRIDE = re.compile(r"""[^\s=]+=(?:'(?:\\.|[^'\\])*'|\S)*""")
"""One of the overrides in a multirun's `combinations`, where a quoted value may hold spaces."""


@dataclass(frozen=True)
class ScoredRun:
    """A run that finished or was stopped, and the score that it is compared by."""

    folder: RunFolder
    name: str
    game: str
    behavior: str
    score: RunScore
    config: dict[str, Any]
    info: RunInfo
    result: BehaviorSummary
    """The behavior's entry in summary.json."""
    behaviors: Sequence[str]
    """All that the run trained."""
    stopped: bool
    """Whether it was interrupted, as by Ctrl-C or by leaving Play mode."""
    overrides: Mapping[str, str]
    """What the user typed for each key."""
    parent: RunFolder | None
    """Its multirun or sweep."""
    role: str | None
    """For a run of a sweep, `SEARCH` or the label of the candidate that it confirms."""

    @property
    def seed(self) -> int | None:
        return self.config.get("seed")

    @cached_property
    def settings(self) -> dict[str, Any]:
        return comparable_config(self.config)

    @property
    def origin(self) -> str:
        """The name of its multirun or sweep, or else its own."""
        return self.parent.path.name if self.parent else self.name

    @property
    def marked_name(self) -> str:
        return (
            f"{self.name} (stopped at {pluralize(self.result.steps, 'step')})" if self.stopped else self.name
        )


@dataclass(frozen=True)
class ExcludedRun:
    folder: RunFolder
    name: str
    reason: str

    @cached_property
    def failed_settings(self) -> dict[str, Any] | None:
        """The comparable config of a run that failed."""
        with suppress(InputError):
            return comparable_config(self.folder.quick_config()) if self.reason.startswith(FAILED) else None
        return None


def read_runs(folders: Iterable[RunFolder], measure: Measure) -> tuple[list[ScoredRun], list[ExcludedRun]]:
    """Split `folders` into usable and excluded runs. A multirun or sweep is expanded into its runs."""
    found = {folder.path.resolve(): folder for parent in folders for folder in _expand(parent)}
    parents = {path: RunFolder(path) for path in {path.parent for path in found} if RunFolder(path).exists()}
    names = _names(found, parents)
    runs: list[ScoredRun] = []
    left_out: list[ExcludedRun] = []
    confirmed = set()
    # Confirmation runs come first, since a sweep's trials are only used if it has none.
    for path, folder in sorted(found.items(), key=lambda item: _role(item[0], parents) == SEARCH):
        role = _role(path, parents)
        try:
            if role == SEARCH and path.parent in confirmed:
                raise InputError("a search trial, whose score may be luck; the confirmation runs are used")
            runs.append(_read(folder, names[path], parents.get(path.parent), role, measure))
        except InputError as error:
            left_out.append(ExcludedRun(folder, names[path], str(error)))
            continue
        if role:
            confirmed.add(path.parent)
    return _tell_games_apart(runs), left_out


def describe_excluded(left_out: Sequence[ExcludedRun]) -> list[str]:
    """One line for each reason, with the runs that it applies to."""
    names: dict[str, list[str]] = {}
    for run in left_out:
        names.setdefault(run.reason, []).append(run.name)
    return [f"{format_list(names[reason])}: {reason}" for reason in names]


def _expand(folder: RunFolder) -> Iterator[RunFolder]:
    yield from folder.runs() if folder.kind() else [folder]


def _names(found: Mapping[Path, RunFolder], parents: Mapping[Path, RunFolder]) -> dict[Path, str]:
    """The runs' ids, or their paths if two have the same id. Runs of one multirun need no prefix."""
    several = len({path.parent for path in found}) > 1
    names = {
        path: f"{path.parent.name}/{path.name}" if several and path.parent in parents else path.name
        for path in found
    }
    unique = len(set(names.values())) == len(names)
    return names if unique else {path: str(folder.path) for path, folder in found.items()}


def _role(path: Path, parents: Mapping[Path, RunFolder]) -> str | None:
    match = re.fullmatch(r"trial-\d+(?:-\d+)?|confirm-(.+)-\d+", path.name)
    if match and path.parent in parents and parents[path.parent].kind() == "sweep":
        return match[1] or SEARCH
    return None


def _read(
    folder: RunFolder, name: str, parent: RunFolder | None, role: str | None, measure: Measure
) -> ScoredRun:
    """Raises `InputError` with the reason if the run must be excluded."""
    parent = parent if parent and parent.info().kind else None
    info, summary = folder.info(), folder.summary()
    if summary is None:
        raise InputError("unfinished (still training, or killed)")
    status, reason = summary.status, summary.stop_reason
    if status == "failed":
        cause = summary.error or reason
        raise InputError(f"{FAILED} ({folder.redact(str(cause))})" if cause else FAILED)
    stopped = status == "interrupted" and role is None  # A sweep does not count such runs either.
    if status != "finished" and not stopped:
        raise InputError(f"unfinished ({status})")
    if reason == "pruned":
        raise InputError("pruned")
    if not summary.behaviors:
        raise InputError("stopped before it had a score")
    swept = (
        lookup(parent.quick_config(), "sweep", "behavior") if parent and len(summary.behaviors) > 1 else None
    )
    behavior = measure.behavior or str(swept or summary.default_behavior)
    if behavior not in summary.behaviors:
        raise InputError(f"has no behavior '{behavior}'. {suggest(behavior, summary.behaviors)}")
    config = folder.quick_config()
    return ScoredRun(
        folder=folder,
        name=name,
        game=game_name(config, behavior),
        behavior=behavior,
        score=read_score(folder, summary, config, behavior, measure),
        config=config,
        info=info,
        result=summary.behaviors[behavior],
        behaviors=sorted(summary.behaviors),
        stopped=stopped,
        overrides=_by_key(info.overrides or _combination(folder, parent)),
        parent=parent,
        role=role,
    )


def _combination(folder: RunFolder, parent: RunFolder | None) -> list[str]:
    """The overrides of a multirun's run that is too old to have recorded its own."""
    number = re.fullmatch(r"trial-(\d+)", folder.path.resolve().name)
    if not (parent and number and int(number[1]) < len(combinations := parent.info().combinations)):
        return []
    fixed = [f"{key}={text}" for key, text in lookup(parent.quick_config(), "fixed", default={}).items()]
    return [*fixed, *_OVERRIDE.findall(combinations[int(number[1])])]


def _by_key(overrides: Sequence[str]) -> dict[str, str]:
    return {key.lstrip("+~"): text for key, _, text in (word.partition("=") for word in overrides)}


def _tell_games_apart(runs: Sequence[ScoredRun]) -> list[ScoredRun]:
    """Files of different names in one multirun are different games, even if their behaviors have one name."""

    def stem(run: ScoredRun) -> str:
        return PureWindowsPath(str(lookup(run.config, "env", "path") or run.game)).stem

    stems = defaultdict(set)
    for run in runs:
        stems[run.parent, run.game].add(stem(run))
    return [
        replace(run, game=stem(run)) if run.parent and len(stems[run.parent, run.game]) > 1 else run
        for run in runs
    ]
