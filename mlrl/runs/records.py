"""The JSON files of a run folder as typed records: run.json, summary.json and metrics.jsonl."""

import re
from collections.abc import Sequence
from typing import Any, Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, StrictFloat, StrictInt

from mlrl.core.events import HeldOut, cut_note

FORMAT = 1
"""The version of the run folder's layout."""
Severity = Literal["error", "warning", "note"]
"""An error means that the agent cannot learn, and a warning that learning is likely to suffer."""


class Record(BaseModel):
    """An immutable JSON object. Keys that it does not declare are kept, so a rewrite loses nothing."""

    model_config = ConfigDict(frozen=True, extra="allow", defer_build=True, protected_namespaces=())

    def as_dict(self) -> dict[str, Any]:
        """The keys that were given, without the defaults of the others."""
        return self.model_dump(exclude_unset=True)

    def replace(self, **changes: Any) -> Self:
        return self.model_validate(self.as_dict() | changes)


class CodeVersion(Record):
    """The state of the user's git repository."""

    commit: str
    changed: list[str] | None = Field(default_factory=list)
    """The files that differ from the commit, up to a hundred. None if git could not list them."""
    diff_hash: str | None = None
    """Identifies the uncommitted changes, if there are any."""


class Provenance(Record):
    """What started a run, without secrets. Runs from earlier releases have only the defaults."""

    started: str | None = None
    """The time in ISO format, with its zone."""
    command: list[str] = Field(default_factory=list)
    overrides: list[str] = Field(default_factory=list)
    """What the user typed for this run. In a multirun or sweep, each key has this run's own value."""
    varied: list[str] = Field(default_factory=list)
    """The overrides that set this run apart in its multirun or sweep."""
    code: CodeVersion | None = None
    build: str | None = None
    """The fingerprint of the game's build."""
    plugins: dict[str, str] = Field(default_factory=dict)
    """The versions of the installed packages that extend mlrl."""


class RunInfo(Provenance):
    """run.json, which marks a folder as a run.

    After a resume, `started` and `command` are still the first, `overrides` has those of every start, and
    the code, build and plugins are the latest.
    """

    format: StrictInt = FORMAT
    kind: str | None = None
    """`multirun` or `sweep`, and None for a single run."""
    versions: dict[str, str] = Field(default_factory=dict)
    history: list[Provenance] = Field(default_factory=list)
    """Every start of a run that was resumed, in order."""
    combinations: list[str] = Field(default_factory=list)
    """The overrides of each run of a multirun, in the order of the runs' numbers."""
    tuned: dict[str, dict[str, Any]] | None = None
    """The shipped tuned files by name, as they were when a multirun or sweep began."""
    num_envs: dict[str, int] = Field(default_factory=dict)
    """By build, what `env.num_envs=auto` chose for all the runs of a multirun or sweep."""
    study: str | None = None
    """The name of a sweep's study in the database of `sweep.storage`."""
    mlagents_files: list[str] = Field(default_factory=list)
    """The checkpoints and models that ML-Agents left in a folder before mlrl resumed it."""


class UntrainedSummary(Record):
    """The returns that a score is compared with."""

    mean: float
    std: float
    episodes: int


class BehaviorSummary(Record):
    """One behavior's entry in summary.json."""

    steps: StrictInt = 0
    episodes: int = 0
    updates: int = 0
    best_model: str | None = None
    """The file name of the best policy, when the exported model is the last one."""
    best_model_step: int | None = None
    best_model_leads: bool = False
    """Whether that policy scored higher than the latest one to be evaluated."""
    model: str | None = None
    """The file name of the exported model."""
    model_is: str | None = None
    """`best` or `last`."""
    model_step: int = 0
    score: StrictFloat | None = None
    """The exported model's final score."""
    score_kind: str = "return"
    score_against: list[str] = Field(default_factory=list)
    """The opponents behind a win rate."""
    score_std: float = 0
    score_episodes: int = 0
    score_cut_episodes: int = 0
    """How many of the scored episodes were cut short."""
    score_from: str = "sampled"
    """`sampled`, `deterministic`, `training` or `held_out`."""
    score_info: dict[str, float] = Field(default_factory=dict)
    """The mean of each number in the scored episodes' last `info`, and of each of Unity's stats."""
    held_out: HeldOut | None = None
    untrained: UntrainedSummary | None = None
    """The first training episodes, if they show what an untrained policy scores in the same game."""

    @property
    def recommended_model(self) -> str | None:
        """The file to take into Unity."""
        return self.best_model if self.best_model_leads else self.model


def total_cut_note(results: Sequence[BehaviorSummary]) -> str:
    """The note that follows a statistic of these final scores. Empty if no episode was cut short."""
    cut = sum(result.score_cut_episodes for result in results)
    return cut_note(cut, sum(result.score_episodes for result in results))


class Finding(Record):
    """Something about a game or a run that keeps an agent from learning."""

    id: str
    severity: Severity
    behavior: str
    message: str
    """The evidence, its consequence and the cure."""


def by_severity(findings: Sequence[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: get_args(Severity).index(finding.severity))


class CandidateSummary(Record):
    """The confirmation runs of one of a sweep's finalists."""

    parameters: dict[str, Any] = Field(default_factory=dict)
    values: list[float] = Field(default_factory=list)
    """Of the objective."""
    scores: list[float] = Field(default_factory=list)


class RunSummary(Record):
    """summary.json, which is written when a run, multirun or sweep ends."""

    status: str
    stop_reason: str | None = None
    error: str | None = None
    seconds: StrictFloat = 0
    time_split: dict[str, float] = Field(default_factory=dict)
    seed: int | None = None
    num_envs: int | None = None
    """What `env.num_envs=auto` chose."""
    mlflow_run_id: str | None = None
    lessons: dict[str, int] = Field(default_factory=dict)
    behaviors: dict[str, BehaviorSummary] = Field(default_factory=dict)
    findings: list[Finding] = Field(default_factory=list)
    verdict: str | None = None
    """Whether a sweep found better settings."""
    explanation: str | None = None
    objective: list[str] = Field(default_factory=list)
    winner: str | None = None
    """`baseline` or the name of a trial."""
    parameters: dict[str, Any] = Field(default_factory=dict)
    """The winner's values for the searched keys."""
    confirmation: dict[str, CandidateSummary] = Field(default_factory=dict)
    objectives: dict[str, float] = Field(default_factory=dict)
    """For a run of a sweep, the value of each objective."""
    refused: bool = False
    """Whether a resume failed on bad input, so that the same command would fail again."""
    unchanged: bool = False
    """Whether the run ended before it wrote anything. Only listeners see such a summary."""

    @property
    def pruned(self) -> bool:
        return self.stop_reason == "pruned"

    @property
    def winning_trial(self) -> str | None:
        """The folder of a sweep's winner. The first trial has the user's own settings."""
        name = "trial-0" if self.winner == "baseline" else self.winner or ""
        return name if re.fullmatch(r"trial-\d+", name) else None

    @property
    def default_behavior(self) -> str:
        """The behavior that stands for the run when none is named: the first in alphabetical order."""
        return min(self.behaviors, default="")

    def behavior(self, name: str | None = None) -> BehaviorSummary | None:
        """The entry of the named behavior, or of the default one."""
        return self.behaviors.get(name or self.default_behavior)


class MetricsLine(Record):
    """One line of metrics.jsonl."""

    behavior: str
    step: StrictInt
    seconds: StrictFloat
    metrics: dict[str, Any]
