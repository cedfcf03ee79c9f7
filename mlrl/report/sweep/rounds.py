"""The rounds of a sequential confirmation, and the share of the error rate that each one spends.

The shares are fixed in advance, and their sum over all rounds of all finalists is below `ERROR`. So the
error rate holds whenever the confirmation stops, and however often a resume adds seeds or finalists.
"""

import math
from dataclasses import dataclass

ERROR = 0.05
"""The maximum probability of a false `better` over the whole life of a sweep."""
ROUNDS = {5: 0.6, 10: 0.2, 20: 0.1, 50: 0.05, 100: 0.05}
"""The seeds at the end of each round, and that round's share of a finalist's error rate."""
EARLY_SEEDS = 3
"""A finalist is dropped if this many of its runs are all worse than as many of the baseline's."""


@dataclass(frozen=True)
class SingleRound:
    """The confirmation of a sweep that mlrl 0.1.0 began, which spends all of `ERROR` at once."""

    seeds: int
    finalists: int


def error_rates(place: int, single: SingleRound | None = None) -> dict[int, float]:
    """By seeds, the error rate of each round for the finalist that has `place` others before it.

    The first finalist gets 2/3 of `ERROR`, and the others 1/6, 1/18, 1/36 and so on. A round with too few
    permutations to reach its rate passes it on to the next.
    """
    share = ERROR * (1 / (3 * place * (place + 1)) if place else 2 / 3)
    rates, rate = {}, 0.0
    for seeds, part in ROUNDS.items():
        rate += share * part
        if rate * math.comb(2 * seeds, seeds) >= 1:
            rates[seeds], rate = rate, 0.0
    if single and place < single.finalists and single.seeds >= min(ROUNDS):
        later = {seeds: rate for seeds, rate in rates.items() if seeds > single.seeds}
        return {single.seeds: ERROR / single.finalists} | later
    return rates


def rounds_within(limit: int, rates: dict[int, float]) -> list[int]:
    """The rounds to train. If none fits the limit, a few seeds still show which settings lead."""
    return [seeds for seeds in rates if seeds <= limit] or [min(limit, *ROUNDS)]
