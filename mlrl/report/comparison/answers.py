"""The sentence that opens a comparison: which settings lead, and whether other seeds would agree."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from mlrl.core.errors import InputError
from mlrl.report.comparison.aggregation import improvement_p_value
from mlrl.report.comparison.groups import SeedGroup
from mlrl.report.comparison.labels import short_labels
from mlrl.report.comparison.runs import ExcludedRun
from mlrl.report.comparison.study import PooledGroup, Study
from mlrl.report.formatting import format_number, pluralize
from mlrl.report.statistics import MIN_SEEDS, gain_interval
from mlrl.report.sweep.rounds import ERROR
from mlrl.report.sweep.verdict import BASELINE
from mlrl.runs.folder import RunFolder

LEAD_ERROR = ERROR / 2
"""The tests are one-sided, but the scores chose the leader, and could have chosen its rival."""


@dataclass(frozen=True)
class Answer:
    sentence: str
    reason: str = ""
    proven: bool = False


def lead_is_proven(scores: Sequence[float], others: Sequence[float]) -> bool:
    """The permutation test of a sweep's verdict."""
    return min(len(scores), len(others)) >= MIN_SEEDS and gain_interval(scores, others, LEAD_ERROR)[0] > 0


def answer_for_game(groups: Sequence[SeedGroup], left_out: Sequence[ExcludedRun]) -> Answer:
    top, *others = groups
    if not others:
        score, seeds = format_number(top.estimate.iqm), len(top.runs)
        return Answer(
            f"{top.runs[0].name} scores {score}" if seeds == 1 else f"The IQM of {seeds} seeds is {score}"
        )
    return _lead(groups, _has_failed([top], left_out), lambda other: lead_is_proven(top.scores, other.scores))


def answer_for_study(study: Study, left_out: Sequence[ExcludedRun]) -> Answer:
    top, *others = study.groups
    games = f"Across {pluralize(len(study.references), 'game')}"
    if not others:
        return Answer(f"{games}, the normalized IQM is {format_number(top.estimate.iqm)}")
    lead = _lead(
        study.groups,
        _has_failed(top.groups, left_out),
        lambda other: improvement_p_value(top.normalized, other.normalized) <= LEAD_ERROR,
    )
    return Answer(f"{games}, {lead.sentence}", lead.reason, lead.proven)


def sweep_sentence(verdict: str, winner: str, parameters: Mapping[str, Mapping[str, Any]]) -> str:
    """`parameters` has each candidate's values of the searched keys."""
    if winner == BASELINE:
        if verdict == "no_better":
            return "Keep your settings: no finalist gains enough to matter"
        return "No finalist leads your settings, but there is not enough evidence to tell"
    yours = parameters.get(BASELINE, {})
    changed = {key: value for key, value in parameters.get(winner, {}).items() if yours.get(key) != value}
    name = short_labels([changed])[0] if changed else winner
    return (
        f"{name} is better than your settings" if verdict == "better" else f"{name} leads, but is not proven"
    )


def stored_verdict(sweep: RunFolder) -> Answer | None:
    """What the sweep's own report says. None if it has not reached a verdict."""
    with suppress(InputError):
        if not ((summary := sweep.summary()) and summary.verdict and summary.winner):
            return None
        parameters = {label: each.parameters for label, each in summary.confirmation.items()}
        return Answer(
            sweep_sentence(summary.verdict, summary.winner, parameters),
            f"{summary.explanation} This is the sweep's verdict, on its objective "
            f"({', '.join(summary.objective[:1])}). The table shows final scores.",
            summary.verdict != "undecided",
        )
    return None


def _lead(groups: Sequence[SeedGroup | PooledGroup], failed: bool, beats: Callable[[Any], bool]) -> Answer:
    top, *others = groups
    if top.estimate.iqm == others[0].estimate.iqm:
        return Answer(f"{top.label} and {others[0].label} are tied")
    unproven = f"{top.label} leads, but is not proven"
    if failed:
        return Answer(unproven, "Some of its runs failed, and its score leaves them out.")
    if (fewest := min(len(group.scores) for group in groups)) < MIN_SEEDS:
        return Answer(unproven, f"Proof takes {MIN_SEEDS} runs of each group, and one has {fewest}.")
    if rival := next((other for other in others if not beats(other)), None):
        return Answer(unproven, f"Other seeds may put {rival.label} ahead.")
    rest = others[0].label if len(others) == 1 else f"the other {len(others)} groups"
    reason = f"A permutation test rules out the luck of the seeds, with an error rate of {ERROR:.0%}."
    return Answer(f"{top.label} is better than {rest}", reason, proven=True)


def _has_failed(groups: Sequence[SeedGroup], left_out: Sequence[ExcludedRun]) -> bool:
    return any(run.failed_settings == group.runs[0].settings for group in groups for run in left_out)
