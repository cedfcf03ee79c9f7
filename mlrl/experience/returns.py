"""Returns and advantages, as recurrences along the links between rows."""

import numpy as np

from mlrl.experience.store import NO_ROW


def solve_along_links(term: np.ndarray, decay: np.ndarray, link: np.ndarray) -> np.ndarray:
    """Solve x[i] = term[i] + decay[i] * x[link[i]], where x is 0 past the end of a chain.

    Pointer doubling (Wyllie 1979): each pass folds a row's successor into it and doubles the reach of
    its link, so chains of length T take log2(T) passes.
    """
    total, decay, link = term.astype(np.float64), decay.astype(np.float64), link.copy()
    rows = np.flatnonzero(link != NO_ROW)
    while len(rows):
        successors = link[rows]
        total[rows] += decay[rows] * total[successors]
        decay[rows] *= decay[successors]
        link[rows] = link[successors]
        rows = rows[link[rows] != NO_ROW]
    return total


def generalized_advantages(
    reward: np.ndarray,
    value: np.ndarray,
    link: np.ndarray,
    terminated: np.ndarray,
    *,
    gamma: float,
    lambd: float,
    last: np.ndarray | None = None,
) -> np.ndarray:
    """Generalised advantage estimation (Schulman et al. 2016) for every row, 0 where it has no link.

        delta[t] = reward[t] + gamma * value[t + 1] - value[t]
        advantage[t] = delta[t] + gamma * lambd * advantage[t + 1]

    A terminated row is worth 0. Any other row that ends a chain is bootstrapped from its value, as is the
    row after one marked `last`.
    """
    next_value = np.where(terminated[link], 0.0, value[link])
    delta = np.where(link != NO_ROW, reward + gamma * next_value - value, 0.0)
    chain = link if last is None else np.where(last, NO_ROW, link)
    return solve_along_links(delta, np.full(len(link), gamma * lambd), chain)


def n_step_returns(
    reward: np.ndarray, chain: np.ndarray, terminated: np.ndarray, gamma: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For a `chain` [N, n + 1] of linked rows, padded with `NO_ROW`, and their `reward` [N, n]:

        return = reward[0] + gamma * reward[1] + ... + gamma ** (k - 1) * reward[k - 1]

    over the k steps that have been played. Returns that, the row k steps on, and the discount of that row's
    value: gamma ** k, or 0 if the row is `terminated`.
    """
    played = chain[:, 1:] != NO_ROW
    steps = played.sum(axis=1)
    last = chain[np.arange(len(chain)), steps]
    total = (reward * played) @ gamma ** np.arange(played.shape[1])
    return total, last, gamma**steps * ~terminated[last]
