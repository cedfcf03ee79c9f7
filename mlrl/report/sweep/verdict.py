"""Decides whether a sweep's finalists beat the user's own settings, on seeds that the search never saw."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from mlrl.report.formatting import format_interval, format_number, pluralize
from mlrl.report.statistics import MIN_SEEDS, gain_interval, probability_of_improvement

Verdict = Literal["better", "no_better", "undecided"]
Scores = Sequence[float | None]
"""One score for each seed. None, NaN or infinity means that the run failed."""

BASELINE = "baseline"
"""The label of the user's own settings."""
FINALISTS, SEEDS = 2, 6
"""The recommended size of a confirmation."""
MARGIN = 0.05
"""The default for the largest gain that does not matter, as a fraction of the baseline's mean."""
ERROR = 0.05
"""The maximum probability of a false `better`, over all finalists together."""


@dataclass(frozen=True)
class Gain:
    """How much better one finalist's mean is than the baseline's. Above zero is always better."""

    mean: float
    low: float
    high: float
    """The bounds are corrected for the number of finalists, and are infinite with too few seeds."""
    probability: float
    """The chance that a seed of the finalist beats a seed of the baseline."""
    verdict: Verdict


@dataclass(frozen=True)
class Confirmation:
    """The result of training the baseline and the finalists on unseen seeds."""

    verdict: Verdict
    winner: str
    """The label to train: a finalist that is proven better or is at least ahead, otherwise `BASELINE`."""
    explanation: str
    """The reasons for the verdict, in a few sentences."""
    margin: float
    scores: Mapping[str, Sequence[float]]
    """The scores of the runs that finished, by label, with `BASELINE` first."""
    failures: Mapping[str, int]
    gains: Mapping[str, Gain]
    """By finalist. Empty when the baseline has no score."""


def decide_verdict(
    baseline: Scores, finalists: Mapping[str, Scores], margin: float | None = None, maximize: bool = True
) -> Confirmation:
    """Test each finalist against the baseline, with `ERROR` shared among the finalists.

    A finalist is `no_better` when its interval rules out a gain above `margin`, which is in the scores'
    units, and otherwise `better` when it rules out no gain. The sweep is `better` if any finalist is, and
    `no_better` if all are.

    A failure never helps a finalist. Its own failed runs count as the worst score that it or the baseline
    got, the baseline's are dropped, and `better` takes `MIN_SEEDS` finished runs on both sides.

    List the finalists in the search's order: the first is the winner when none was trained again.
    """
    runs = {BASELINE: baseline, **finalists}
    scores = {label: [s for s in row if s is not None and math.isfinite(s)] for label, row in runs.items()}
    failures = {label: len(runs[label]) - len(scores[label]) for label in runs}
    if margin is None:
        margin = MARGIN * abs(fmean(scores[BASELINE] or [0]))
    sign = 1 if maximize else -1
    signed = {label: [sign * score for score in row] for label, row in scores.items()}
    gains = {
        label: _gain(signed[label], failures[label], signed[BASELINE], margin, ERROR / len(finalists))
        for label in finalists
        if runs[label] and signed[BASELINE]
    }

    verdict: Verdict = "undecided"
    if leaders := [label for label, gain in gains.items() if gain.verdict == "better"]:
        verdict = "better"
    elif finalists and [gain.verdict for gain in gains.values()] == ["no_better"] * len(finalists):
        verdict = "no_better"
    elif gains:
        leaders = [label for label, gain in gains.items() if gain.verdict == "undecided" and gain.mean > 0]
    else:
        untried = [label for label in finalists if not runs[label]]
        leaders = [label for label in finalists if signed[label]] or untried

    def rank(label: str) -> tuple[float, ...]:
        return (gains[label].mean,) if gains else (-failures[label], fmean(signed[label] or [0]))

    winner = max(leaders, key=rank, default=BASELINE)
    explanation = _explain(verdict, winner, margin, scores, gains) + _explain_failures(scores, failures)
    return Confirmation(verdict, winner, explanation, margin, scores, failures, gains)


def _gain(finished: list[float], failures: int, baseline: list[float], margin: float, error: float) -> Gain:
    scores = finished + [min(finished + baseline)] * failures
    low, high = -math.inf, math.inf
    if min(len(scores), len(baseline)) >= MIN_SEEDS:
        low, high = gain_interval(scores, baseline, error)
    verdict: Verdict = "undecided"
    if high <= margin:
        verdict = "no_better"
    elif low > 0 and len(finished) >= MIN_SEEDS:
        verdict = "better"
    mean = fmean(scores) - fmean(baseline)
    return Gain(mean, low, high, probability_of_improvement(scores, baseline), verdict)


def _explain(
    verdict: Verdict,
    winner: str,
    margin: float,
    scores: Mapping[str, Sequence[float]],
    gains: Mapping[str, Gain],
) -> str:
    if not gains:
        return "There are no scores of both your settings and a finalist on unseen seeds to compare."
    if verdict == "no_better":
        limit = format_number(margin)
        return f"On unseen seeds, the intervals rule out a gain above {limit} for every finalist."
    open_labels = [label for label in gains if gains[label].verdict != "no_better"]
    if not open_labels:
        return "Not every finalist was trained on unseen seeds."
    label = winner if winner in gains else max(open_labels, key=lambda label: gains[label].mean)
    gain, seeds = gains[label], min(len(scores[label]), len(scores[BASELINE]))
    side = "better" if gain.mean >= 0 else "worse"
    lead = (
        f"On unseen seeds, {label} did {format_number(abs(gain.mean))} {side} than your settings on average"
    )
    if seeds < MIN_SEEDS:
        return f"{lead}, but a verdict takes {MIN_SEEDS} finished seeds on each side, and one has {seeds}."
    if math.isinf(gain.low):
        return f"{lead}, but {seeds} seeds are too few to choose among {len(gains)} finalists."
    bounds = f"{lead}. The gain's interval, {format_interval(gain.low, gain.high)},"
    if verdict == "better":
        return f"{bounds} lies above zero."
    return f"{bounds} holds both zero and the margin of {format_number(margin)}. More seeds would narrow it."


def _explain_failures(scores: Mapping[str, Sequence[float]], failures: Mapping[str, int]) -> str:
    return "".join(
        f" {'Your settings' if label == BASELINE else label} failed on {count} of "
        f"{pluralize(count + len(scores[label]), 'seed')}."
        for label, count in failures.items()
        if count
    )
