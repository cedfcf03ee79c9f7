"""Checks of a game's observations, as pure functions of [rows, values] arrays."""

import numpy as np

_LARGE, _TINY = 50.0, 0.02
_MIN_REPEATS = 8
_DECISION_PERIOD = 5
"""A Unity episode waits up to this many physics steps for its first decision, so one start has variants."""


def constant_values(obs: np.ndarray) -> np.ndarray:
    return (obs == obs[0]).all(axis=0)


def large_values(obs: np.ndarray) -> np.ndarray:
    """The columns that are large in more than 1% of the rows."""
    return (np.abs(obs) > _LARGE).mean(axis=0) > 0.01


def are_tiny(obs: np.ndarray) -> bool:
    """Whether no column varies by much. A single one may only be jitter."""
    return bool(0 < np.ptp(obs, axis=0).max(initial=0) < _TINY)


def is_tabular(obs: np.ndarray) -> bool:
    """Whether the values are flags, one-hot codes or the squares of a board."""
    return bool(((obs == 0) | (np.abs(obs) == 1)).all())


def starts_alike(starts: np.ndarray, agent: np.ndarray, spread: np.ndarray) -> bool:
    """Whether each agent's episodes start with one observation. `spread` is each column's range in play.

    Starts that differ only a little are not alike: simulated robots get no more than that.
    """
    starts = starts[:, spread > 0] / spread[spread > 0]
    if len(starts) < _MIN_REPEATS:
        return False
    if np.ptp(starts, axis=0).max(initial=0) < 0.1:
        variants = len(np.unique(starts.round(5), axis=0))
        if variants <= min(_DECISION_PERIOD, len(starts) / _MIN_REPEATS):
            return True
    again = np.diff(agent) == 0
    repeated = np.abs(np.diff(starts, axis=0))[again].max(axis=1, initial=0) < 1e-5
    return len(repeated) >= _MIN_REPEATS and bool(repeated.mean() >= 0.9)


def offset_values(obs: np.ndarray, area: np.ndarray, episode: np.ndarray) -> np.ndarray:
    """The columns whose range depends on the area, in episode after episode.

    A column counts if it varies within areas, unlike an id, if the ranges of two areas lie apart, and if an
    analysis of variance of the episodes' means confirms it, unlike for a goal that each episode draws. Two
    sets of areas alone might be the two ends of a court, so they must lie far apart.
    """
    offset = np.zeros(obs.shape[1], bool)
    order = np.argsort(area, kind="stable")
    obs, area, episode = obs[order], area[order], episode[order]
    area_starts = np.flatnonzero(np.diff(area, prepend=area[:1] - 1))
    episode_starts = np.flatnonzero(np.diff(episode, prepend=-1))
    areas, episodes = len(area_starts), len(episode_starts)
    if areas < 2 or episodes - areas < _MIN_REPEATS:
        return offset
    low, high = np.minimum.reduceat(obs, area_starts), np.maximum.reduceat(obs, area_starts)
    width, gap = np.median(high - low, axis=0), low.max(axis=0) - high.min(axis=0)
    columns = np.flatnonzero((width > 0) & (gap > 0))

    lengths = np.diff(episode_starts, append=len(obs))
    means = np.add.reduceat(obs[:, columns].astype(float), episode_starts) / lengths[:, None]
    columns = columns[f_statistic(means, np.searchsorted(area_starts, episode_starts, "right") - 1) > 30]
    if not len(columns):
        return offset
    places = np.column_stack([_clusters(low[:, column], high[:, column]) for column in columns])
    offset[columns] = len(np.unique(places, axis=0)) > 2 or (gap > 2 * width)[columns].any()
    return offset


def f_statistic(values: np.ndarray, label: np.ndarray) -> np.ndarray:
    """For each column, the variance between labels over that within them. Labels are sorted, from 0."""
    counts = np.bincount(label)
    means = (np.add.reduceat(values, np.cumsum(counts) - counts) / counts[:, None])[label]
    between = ((means - values.mean(axis=0)) ** 2).sum(axis=0) / (len(counts) - 1)
    within = ((values - means) ** 2).sum(axis=0) / (len(label) - len(counts))
    return between / np.maximum(within, 1e-12 * between + 1e-300)


def _clusters(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """A label for each interval, which it shares with the overlapping ones near it."""
    labels, label, end = np.zeros(len(low), int), 0, -np.inf
    for index in np.argsort(low):
        if low[index] > end:
            label, end = label + 1, high[index]
        labels[index] = label
    return labels
