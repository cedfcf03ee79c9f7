"""Windows of consecutive steps, for training networks with memory."""

from typing import NamedTuple

import numpy as np

from mlrl.experience.store import NO_ROW, Experience


class FlatWindows(NamedTuple):
    rows: np.ndarray
    """[count * length]. Padding repeats its window's first row."""
    starts: np.ndarray
    """[count]."""
    valid: np.ndarray | None
    """Which rows are not padding. None for windows of one row."""


def flatten_windows(windows: np.ndarray) -> FlatWindows:
    """Takes rows [N], or windows [count, length] that are padded with `NO_ROW`."""
    if windows.ndim == 1 or windows.shape[1] == 1:
        return FlatWindows(windows.ravel(), windows.ravel(), None)
    valid = windows != NO_ROW
    return FlatWindows(np.where(valid, windows, windows[:, :1]).ravel(), windows[:, 0], valid.ravel())


def follow_links(link: np.ndarray, starts: np.ndarray, length: int) -> np.ndarray:
    """[len(starts), length]: each start and the rows after it, then `NO_ROW` once its chain has ended."""
    rows = np.empty((len(starts), length), np.int64)
    rows[:, 0] = starts
    for time in range(1, length):
        rows[:, time] = np.where(rows[:, time - 1] == NO_ROW, NO_ROW, link[rows[:, time - 1]])
    return rows


def split_into_windows(experience: Experience, length: int) -> np.ndarray:
    """[windows, length] rows that hold each transition once, padded with `NO_ROW`."""
    link = experience["next"]
    if length == 1:
        return experience.transitions()[:, None]
    link = np.where(link[link] == NO_ROW, NO_ROW, link)
    link[experience["next"] == NO_ROW] = NO_ROW
    starts = experience.transitions()
    starts = starts[experience["previous"][starts] == NO_ROW]
    windows = [np.empty((0, length), np.int64)]
    while len(starts):
        rows = follow_links(link, starts, length + 1)
        windows.append(rows[:, :-1])
        starts = rows[rows[:, -1] != NO_ROW, -1]
    return np.concatenate(windows)


def trim_padding(windows: np.ndarray) -> np.ndarray:
    """Drop the columns that hold only padding. Lengths stay multiples of 8, so that few shapes occur."""
    used = int((windows != NO_ROW).any(axis=0).sum())
    return windows[:, : -(-used // 8) * 8]


def sample_windows(experience: Experience, count: int, length: int, rng: np.random.Generator) -> np.ndarray:
    """[count, at most length] transitions, padded with `NO_ROW`. There must be a transition to sample.

    Windows start every `length` steps of an episode, so all its steps are equally likely, and the first
    ones get their gradient.
    """
    link, starts = experience["next"], np.empty(0, np.int64)
    while len(starts) < count:
        rows = rng.integers(len(link), size=2 * count * length)
        rows = rows[link[rows] != NO_ROW]
        if length > 1:
            rows = rows[(experience["age"][rows] % length == 0) | (experience["previous"][rows] == NO_ROW)]
        starts = np.concatenate([starts, rows])
    if length == 1:
        return starts[:count, None]
    windows = follow_links(link, starts[:count], length)
    windows[link[windows] == NO_ROW] = NO_ROW
    return windows[:, (windows != NO_ROW).any(axis=0)]
