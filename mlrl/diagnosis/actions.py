"""Whether an action has any effect, judged from play in which it was drawn at random.

An action that does nothing is independent of everything that follows it. So each test below is a randomized
experiment, and its other inputs may be any function of the recording. An action counts as dead only if no
test finds an effect: at once, in rare events, depending on the state, after a delay, or while it is held.
"""

import math
from collections.abc import Iterator

import numpy as np

from mlrl.diagnosis.probes import Probe
from mlrl.diagnosis.rewards import returns_to_go
from mlrl.diagnosis.transitions import Transitions

MIN_TRIALS = 1500
"""Random decisions with a real choice, below which an action is not judged."""
_SIGNIFICANCE = 0.01
"""For each family of tests, a bound on the chance that a dead action passes."""
_COINCIDENCE = 0.1
"""The same bound for rare events. It is loose, since a dead action can pass only if they are very few."""
_RARE = 100
_MAX_DELAY = 20
_COLUMNS_AT_ONCE = 48


def is_correlated(codes: np.ndarray, outcomes: np.ndarray, tests: int = 1) -> bool:
    """Whether any column of `codes`, independent draws with mean 0, goes with any column of `outcomes`.

    The statistic is z = sum(c y) / sqrt(sum(c^2 y^2)). For symmetric c, P(|z| > x) <= 2 exp(-x^2 / 2) however
    heavy the tails of y are (Hoeffding's inequality). The limit is corrected for all pairs of columns, in
    each of `tests` such calls (Bonferroni).
    """
    outcomes = outcomes[:, np.ptp(outcomes, axis=0) > 0] if len(outcomes) else outcomes
    if not (outcomes.size and codes.size):
        return False
    outcomes = outcomes - outcomes.mean(axis=0)
    # The second estimate covers a rare choice, which may never have met a rare outcome.
    variance = np.maximum(
        (codes**2).T @ outcomes**2, np.outer((codes**2).mean(axis=0), (outcomes**2).sum(axis=0))
    )
    limit = 2 * math.log(2 * variance.size * tests / _SIGNIFICANCE)
    return bool(((codes.T @ outcomes) ** 2 > limit * variance).any())


def always_coincides(codes: np.ndarray, events: np.ndarray) -> bool:
    """Whether some rare event, a column of flags, came only while a column of `codes` had one sign.

    That is how a key or a trigger shows. For k events and a sign of probability q, chance gives q^k, so
    this needs far fewer events than `is_correlated`.
    """
    events = events[:, (events.sum(axis=0) >= 4) & (events.sum(axis=0) <= _RARE)].astype(float)
    signs, offered = np.hstack([codes > 0, codes < 0]), np.tile(codes != 0, 2)
    probability = signs.sum(axis=0) / offered.sum(axis=0).clip(min=1)
    count = offered.T @ events
    chance = probability[:, None] ** count * count.size
    return bool(((signs.T @ events == count) & (chance < _COINCIDENCE)).any())


def branch_codes(choice: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """One-hot choices minus their probabilities, so that a mask does not tie them to the state."""
    chosen = choice[:, None] == np.arange(allowed.shape[1])
    codes = chosen - allowed / allowed.sum(axis=1, keepdims=True).clip(min=1)
    return codes[:, 1:] if allowed.shape[1] == 2 else codes


def continuous_codes(value: np.ndarray) -> np.ndarray:
    """The value and its magnitude, each with mean 0 for a uniform value from -1 to 1."""
    return np.column_stack([value, np.abs(value) - 0.5])


def inert_actions(data: Transitions) -> list[int]:
    """The actions that were tried often and showed no effect. Continuous ones come before the branches."""
    choices, branches = data.choices, data.spec.actions.branches
    masks = np.hsplit(data.action_mask, np.cumsum(branches, dtype=int))[:-1]
    codes = [
        *map(continuous_codes, choices["continuous"].T),
        *map(branch_codes, choices["discrete"].T, masks),
    ]
    random = choices["probe"] == Probe.RANDOM
    return [
        action
        for action, own in enumerate(codes)
        if np.count_nonzero(own[random].any(axis=1)) >= MIN_TRIALS
        and not any(_effects(data, own, np.hstack([own[:, :0], *codes[:action], *codes[action + 1 :]])))
    ]


def _effects(data: Transitions, codes: np.ndarray, others: np.ndarray) -> Iterator[bool]:
    """The result of each test, the cheapest first."""
    probe, reward = data.choices["probe"], data.reward
    random, held = np.flatnonzero(probe == Probe.RANDOM), np.flatnonzero(probe == Probe.HELD)
    holds = np.flatnonzero(data.choices["drawn"][held])
    typical = np.median(reward)
    later = [returns_to_go(reward - typical, data.episode, gamma) for gamma in (0.9, 1.0)]
    payoffs = np.column_stack([reward, reward > typical, reward < typical, data.terminated, *later])
    yield is_correlated(codes[random], payoffs[random])

    played = np.flatnonzero(probe <= Probe.HELD)
    draws = np.flatnonzero(data.choices["drawn"][played])
    jump = (reward - typical) / (np.abs(reward - typical).max() or 1)
    moves = (data.next_obs - data.obs)[:, data.newest]
    events = np.column_stack([jump > 0.5, jump < -0.5, moves > 0, moves < 0])
    yield always_coincides(codes[played[draws]], np.logical_or.reduceat(events[played], draws))

    columns = np.flatnonzero(data.newest & (np.ptp(data.obs, axis=0) > 0))
    parts = np.array_split(columns, len(columns) // _COLUMNS_AT_ONCE + 1)
    for part in parts:
        obs = data.obs[:, part].astype(float)
        change = data.next_obs[:, part] - obs
        changes = np.hstack([change, np.sign(change), np.abs(change), change != 0])
        yield is_correlated(codes[random], changes[random], len(parts))

        # What the state and the other actions explain is noise here, and may hide a weak effect.
        state = _standardized(np.hstack([obs, others[:, :_COLUMNS_AT_ONCE]]))
        last_change = _standardized(np.roll(change, 1, axis=0) * (data.age > 0)[:, None])
        surprise = _residuals(np.column_stack([change, reward]), np.hstack([state, last_change]))
        outcomes = np.hstack([changes, surprise, np.sign(surprise), np.abs(surprise), payoffs])
        yield is_correlated(codes[random], outcomes[random], len(parts))
        if len(holds):
            yield is_correlated(codes[held[holds]], np.add.reduceat(outcomes[held], holds), len(parts))
        for code in codes[random].T:
            yield is_correlated(code[:, None] * state[random], outcomes[random], len(parts) * codes.shape[1])
        delayed = np.hstack([surprise, np.sign(change), np.abs(change), payoffs[:, :4]])
        for delay in range(1, _MAX_DELAY + 1):
            rows = random[random + delay <= data.episodes.last[data.episode[random]]]
            yield is_correlated(codes[rows], delayed[rows + delay], len(parts) * _MAX_DELAY)


def _standardized(values: np.ndarray) -> np.ndarray:
    values = values[:, np.ptp(values, axis=0) > 0]
    return (values - values.mean(axis=0)) / values.std(axis=0)


def _residuals(targets: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    """What a ridge regression on these standardized inputs leaves."""
    targets = targets - targets.mean(axis=0)
    return targets - inputs @ np.linalg.solve(inputs.T @ inputs + np.eye(inputs.shape[1]), inputs.T @ targets)
