"""Decides whether a sweep's finalists beat the user's own settings, on seeds that the search never saw."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from mlrl.report.formatting import format_interval, format_number, pluralize
from mlrl.report.statistics import MIN_SEEDS, gain_interval, probability_of_improvement
from mlrl.report.sweep.rounds import EARLY_SEEDS, SingleRound, error_rates, rounds_within

Verdict = Literal["better", "no_better", "undecided"]
Scores = Sequence[float | None]
"""One score for each seed. None, NaN or infinity means that the run failed."""

BASELINE = "baseline"
"""The label of the user's own settings."""
MARGIN = 0.05
"""The default for the largest gain that does not matter, as a fraction of the baseline's mean."""


@dataclass(frozen=True)
class Gain:
    """How much better one finalist's mean is than the baseline's. Above zero is always better."""

    mean: float
    low: float
    high: float
    """The bounds allow for every round and finalist, and are infinite before the first round ends."""
    probability: float
    """The chance that a seed of the finalist beats a seed of the baseline."""
    verdict: Verdict
    seeds: int
    """The number of seeds on each side that it was measured on."""
    rates: dict[int, float]
    """This finalist's rounds, with their error rates."""

    @property
    def rounds_done(self) -> int:
        return sum(seeds <= self.seeds for seeds in self.rates)

    @property
    def hopeless(self) -> bool:
        return self.verdict == "no_better" or (self.rounds_done > 0 and self.mean <= 0)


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
    baseline: Scores,
    finalists: Mapping[str, Scores],
    margin: float | None = None,
    maximize: bool = True,
    single: SingleRound | None = None,
) -> Confirmation:
    """Test each finalist against the baseline, at the last round that both have completed.

    A finalist is `no_better` when its interval rules out a gain above `margin`, which is in the scores'
    units, and otherwise `better` when it rules out no gain. The sweep is `better` if any finalist is, and
    `no_better` if all are.

    A failure never helps a finalist. Its own failed runs count as the worst score that it or the baseline
    got, the baseline's are dropped, and `better` takes `MIN_SEEDS` finished runs on both sides.

    List the finalists in the order in which their confirmation began. The first is the winner when none was
    trained again.
    """
    runs = {BASELINE: baseline, **finalists}
    scores = {label: _finished(row) for label, row in runs.items()}
    failures = {label: len(runs[label]) - len(scores[label]) for label in runs}
    if margin is None:
        margin = MARGIN * abs(fmean(scores[BASELINE] or [0]))
    sign = 1 if maximize else -1
    gains = {
        label: gain
        for place, (label, row) in enumerate(finalists.items())
        if (gain := _gain(row, baseline, sign, margin, error_rates(place, single)))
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
        leaders = [label for label in finalists if scores[label]] or untried

    def rank(label: str) -> tuple[float, ...]:
        return (gains[label].mean,) if gains else (-failures[label], sign * fmean(scores[label] or [0]))

    winner = max(leaders, key=rank, default=BASELINE)
    explanation = _explain(verdict, winner, margin, scores, gains) + _explain_failures(scores, failures)
    return Confirmation(verdict, winner, explanation, margin, scores, failures, gains)


def next_rounds(
    confirmation: Confirmation, leaders: Sequence[str], limit: int, single: SingleRound | None = None
) -> list[tuple[str, int]]:
    """The finalists that need more seeds, most urgent first, each with the seeds of its next round.

    `leaders` are the search's best trials, in order. Each gets its first round before any gets its second.
    Once a finalist is `better`, only an untested trial that outranks it is still worth a round.
    """
    tried = [label for label in confirmation.scores if label != BASELINE]
    counts = {label: len(row) + confirmation.failures[label] for label, row in confirmation.scores.items()}
    wanted = []
    for label in leaders:
        gain = confirmation.gains.get(label)
        if gain and gain.verdict == "better":
            break
        rates = error_rates(tried.index(label) if label in tried else len(tried), single)
        done = min(counts.get(label, 0), counts[BASELINE])
        for number, seeds in enumerate(rounds_within(limit, rates)):
            is_open = number == 0 or (gain is not None and confirmation.verdict != "better")
            if seeds > done and is_open and not (gain and gain.hopeless):
                wanted.append((number, label, seeds))
                break
    return [(label, seeds) for _, label, seeds in sorted(wanted, key=lambda each: each[0])]


def _finished(scores: Scores, sign: int = 1) -> list[float]:
    return [sign * score for score in scores if score is not None and math.isfinite(score)]


def _gain(own: Scores, others: Scores, sign: int, margin: float, rates: dict[int, float]) -> Gain | None:
    available = min(len(own), len(others))
    seeds = max((seeds for seeds in rates if seeds <= available), default=available)
    finished, baseline = _finished(own[:seeds], sign), _finished(others[:seeds], sign)
    if not baseline:
        return None
    scores = finished + [min(finished + baseline)] * (seeds - len(finished))
    low, high = -math.inf, math.inf
    if seeds in rates and len(baseline) >= MIN_SEEDS:
        low, high = gain_interval(scores, baseline, rates[seeds])
    elif len(baseline) >= EARLY_SEEDS and max(finished, default=-math.inf) < min(baseline):
        high = max(scores) - min(baseline)
    verdict: Verdict = "undecided"
    if high <= margin:
        verdict = "no_better"
    elif low > 0 and len(finished) >= MIN_SEEDS:
        verdict = "better"
    mean = fmean(scores) - fmean(baseline)
    return Gain(mean, low, high, probability_of_improvement(scores, baseline), verdict, seeds, rates)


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
    later = [count for count in gain.rates if count > gain.seeds]
    more = (
        f" For another round, resume with sweep.confirm_seeds={later[0]}." if later and gain.mean > 0 else ""
    )
    if math.isinf(gain.low):
        return f"{lead}, but {seeds} seeds are too few for a verdict on this finalist.{more}"
    bounds = f"{lead}. The gain's interval, {format_interval(gain.low, gain.high)},"
    if verdict == "better":
        return f"{bounds} lies above zero."
    return f"{bounds} holds both zero and the margin of {format_number(margin)}.{more}"


def _explain_failures(scores: Mapping[str, Sequence[float]], failures: Mapping[str, int]) -> str:
    return "".join(
        f" {'Your settings' if label == BASELINE else label} failed on {count} of "
        f"{pluralize(count + len(scores[label]), 'seed')}."
        for label, count in failures.items()
        if count
    )
