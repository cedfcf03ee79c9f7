"""Runs of consecutive rows, for networks with memory."""

import numpy as np

from mlrl.experience.store import NO_ROW, Experience


def follow(link: np.ndarray, starts: np.ndarray, length: int) -> np.ndarray:
    """[len(starts), length]: each start and the rows after it, then `NO_ROW` once its chain has ended."""
    rows = np.empty((len(starts), length), np.int64)
    rows[:, 0] = starts
    for time in range(1, length):
        rows[:, time] = np.where(rows[:, time - 1] == NO_ROW, NO_ROW, link[rows[:, time - 1]])
    return rows


def tile(experience: Experience, length: int) -> np.ndarray:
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
        rows = follow(link, starts, length + 1)
        windows.append(rows[:, :-1])
        starts = rows[rows[:, -1] != NO_ROW, -1]
    return np.concatenate(windows)
