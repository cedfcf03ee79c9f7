"""Compares runs: groups them by their settings, and computes statistics over each group's seeds."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from mlrl.core.errors import InputError
from mlrl.core.events import CUT_EPISODES, SCORE
from mlrl.report.formatting import format_list, pluralize
from mlrl.report.labels import comparable_config, differences, number_duplicates, short_labels
from mlrl.report.runs import FAILED, SEARCH, ExcludedRun, ScoredRun, describe_excluded, read_curve, read_runs
from mlrl.report.statistics import MIN_SEEDS, Estimate, estimate, probability_of_improvement
from mlrl.runs.folder import RunFolder
from mlrl.runs.records import total_cut_note
from mlrl.utils.redaction import redact_config


@dataclass(frozen=True)
class SeedGroup:
    """Runs that differ only in their seeds."""

    label: str
    settings: Mapping[str, Any]
    """The settings in which the group differs from the others, by dotted key."""
    runs: Sequence[ScoredRun]

    @property
    def scores(self) -> list[float]:
        return [run.score for run in self.runs]

    @property
    def estimate(self) -> Estimate:
        return estimate(self.scores)


@dataclass(frozen=True)
class Comparison:
    groups: Sequence[SeedGroup]
    """Highest interquartile mean first."""
    metric: str | None
    """The logged metric that is compared, or None for the final score."""
    left_out: Sequence[ExcludedRun]
    warnings: Sequence[str]

    @property
    def title(self) -> str:
        runs = [run for group in self.groups for run in group.runs]
        measure = f"Last {self.metric}" if self.metric else f"Final {runs[0].kind.replace('_', ' ')}"
        return f"{measure} of {format_list(sorted({run.behavior for run in runs}))}"

    def cut_note(self, group: SeedGroup) -> str:
        """Says how many episodes behind the group's final scores were cut short, if any were."""
        return "" if self.metric else total_cut_note([run.result for run in group.runs])

    def top_beats(self, group: SeedGroup) -> float:
        """The probability of improvement of the first group over `group`."""
        return probability_of_improvement(self.groups[0].scores, group.scores)

    def as_json(self) -> dict[str, Any]:
        top, *others = self.groups
        return {
            "measure": top.runs[0].kind,
            "groups": [_group_json(group, final=not self.metric) for group in self.groups],
            "improvements": [
                {"label": top.label, "over": group.label, "probability": self.top_beats(group)}
                for group in others
            ],
            "left_out": [asdict(run) for run in self.left_out],
            "warnings": list(self.warnings),
        }


def compare(
    folders: Iterable[RunFolder], behavior: str | None = None, metric: str | None = None
) -> Comparison:
    """Compare runs by their final scores, or by the last value of `metric`.

    Raises `InputError` if no run can be used, or if some scores are returns and others are win rates.
    """
    runs, left_out = read_runs(folders, behavior, metric)
    if not runs:
        raise InputError("\n  ".join(["there is no run to compare.", *describe_excluded(left_out)[:5]]))
    if other := next((run for run in runs if run.kind != runs[0].kind), None):
        raise InputError(
            f"the score of {runs[0].name} is a {runs[0].kind} and that of {other.name} is a {other.kind}. "
            "Compare runs of one kind, or name a --metric that all of them log."
        )
    groups, duplicates = _group(runs)
    groups.sort(key=lambda group: -group.estimate.iqm)
    warnings = [
        *_seed_warnings(groups),
        *_run_warnings(runs, left_out, behavior),
        *_cut_warnings(runs, metric),
    ]
    return Comparison(groups, metric, left_out + duplicates, warnings)


def _group(runs: Sequence[ScoredRun]) -> tuple[list[SeedGroup], list[ExcludedRun]]:
    configs: list[dict[str, Any]] = []
    members: list[list[ScoredRun]] = []
    duplicates = []
    for run in runs:
        config = comparable_config(run.config)
        if config not in configs:
            configs.append(config)
            members.append([])
        peers = members[configs.index(config)]
        if duplicate := next((peer for peer in peers if peer.seed == run.seed), None):
            duplicates.append(ExcludedRun(run.name, f"same settings and seed as {duplicate.name}"))
        else:
            peers.append(run)
    settings = [redact_config(differences(config, configs)) for config in configs]
    labels = number_duplicates(
        [peers[0].role or label for peers, label in zip(members, short_labels(settings), strict=True)]
    )
    return [SeedGroup(*fields) for fields in zip(labels, settings, members, strict=True)], duplicates


def _seed_warnings(groups: Sequence[SeedGroup]) -> Iterator[str]:
    if few := sum(len(group.runs) < MIN_SEEDS for group in groups):
        which = "every group" if few == len(groups) else f"{few} of {len(groups)} groups"
        yield f"Too few seeds to tell: fewer than {MIN_SEEDS} in {which}, so luck may explain any difference."
    elif len(groups) > 1 and groups[0].estimate.low <= groups[1].estimate.high:
        yield "The intervals of the top two groups overlap, so other seeds may reverse their order."


def _run_warnings(
    runs: Sequence[ScoredRun], left_out: Sequence[ExcludedRun], behavior: str | None
) -> Iterator[str]:
    if failed := sum(run.reason.startswith(FAILED) for run in left_out):
        yield f"{pluralize(failed, 'run')} failed. Without them, unreliable settings look too good."
    if any(run.role == SEARCH for run in runs):
        yield "Search trials are among these runs. The best of many trials owes part of its score to luck."
    if len({run.behavior for run in runs}) > 1:
        yield "These runs trained different behaviors, whose scores may not be on one scale."
    trained = summary.behaviors if (summary := runs[0].folder.summary()) else {}
    if behavior is None and len(trained) > 1:
        yield f"This is {runs[0].behavior} alone. --behavior picks one of {format_list(sorted(trained))}."


def _cut_warnings(runs: Sequence[ScoredRun], metric: str | None) -> Iterator[str]:
    def was_cut(run: ScoredRun) -> bool:
        if metric != SCORE:
            return metric is None and run.result.score_cut_episodes > 0
        last_step = read_curve(run.folder, SCORE, run.behavior).steps[-1]
        return last_step in read_curve(run.folder, CUT_EPISODES, run.behavior).steps

    if cut := [run.name for run in runs if was_cut(run)]:
        yield f"Episodes were cut short in {format_list(cut)}, so those scores cover only part of an episode."


def _group_json(group: SeedGroup, final: bool) -> dict[str, Any]:
    return {
        "label": group.label,
        "seeds": len(group.runs),
        **{key: value if math.isfinite(value) else None for key, value in asdict(group.estimate).items()},
        "settings": _json_safe(group.settings),
        "runs": [_run_json(run, final) for run in group.runs],
    }


def _run_json(run: ScoredRun, final: bool) -> dict[str, Any]:
    episodes = {"episodes": run.result.score_episodes, "cut_episodes": run.result.score_cut_episodes}
    return {"path": str(run.folder.path), "seed": run.seed, "score": run.score, **(episodes if final else {})}


def _json_safe(data: Any) -> Any:
    """Write infinite settings as text, since JSON has no infinity."""
    if isinstance(data, Mapping):
        return {key: _json_safe(value) for key, value in data.items()}
    if isinstance(data, list):
        return [_json_safe(item) for item in data]
    return str(data) if isinstance(data, float) and not math.isfinite(data) else data
