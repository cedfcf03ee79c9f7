"""Who was in an agent's group at each of its rows, and what became of the group after it left."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mlrl.core.steps import Steps
from mlrl.experience.store import NO_ROW, Experience


class GroupExperience(Experience):
    """Adds the column `moment`, which is equal for rows stored together and greater for later ones."""

    def _add(self, steps: Steps, memory: np.ndarray | None, given: Mapping[str, Any]) -> np.ndarray:
        # `acted` tells a decision that was later cut from an ending that the game sent.
        extra = {
            "moment": np.full(len(steps), self.written),
            "acted": np.full(len(steps), not given["ending"]),
        }
        return super()._add(steps, memory, {**given, **extra})


def mates(experience: GroupExperience) -> np.ndarray:
    """[rows, largest group - 1]: the latest row of each other member of a row's group, padded with `NO_ROW`.

    Members need not decide together. An ending's mates are those of the decision before it, moved on to
    their latest rows. A truncated ending is bootstrapped without those that have terminated.
    """
    link, moment, acted = experience["next"], experience["moment"], experience["acted"]
    rows = np.flatnonzero(acted)
    # A decision stands until the agent's next row. One that was cut stands only in its own moment.
    until = np.where(
        link != NO_ROW, moment[link], np.where(experience["ending"], moment + 1, moment.max() + 1)
    )
    timeline = _timeline(experience)
    scenes, scene = np.unique((timeline + moment)[rows], return_inverse=True)
    spans = np.searchsorted(scenes, (timeline + until)[rows]) - scene
    seen_in = np.repeat(scene, spans) + _counting(spans)
    sizes = np.bincount(seen_in, minlength=len(scenes))
    members = np.full((len(scenes), sizes.max()), NO_ROW)
    order = np.argsort(seen_in, kind="stable")
    members[seen_in[order], _counting(sizes)] = np.repeat(rows, spans)[order]

    table = np.full((len(link), members.shape[1] - 1), NO_ROW)
    table[rows] = members[scene][members[scene] != rows[:, None]].reshape(table[rows].shape)
    endings = np.flatnonzero(~acted & (experience["previous"] != NO_ROW))
    before = table[experience["previous"][endings]]
    moved = np.where(
        (link[before] != NO_ROW) & (moment[link[before]] <= moment[endings, None]), link[before], before
    )
    left = experience["terminated"][moved] & ~experience["terminated"][endings, None]
    table[endings] = np.where((before == NO_ROW) | left, NO_ROW, moved)
    return table


def shared_returns(experience: GroupExperience, mates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's reward for its whole group, and the row with which its return goes on.

    The reward is the group reward plus every member's own. When an agent terminates and its group plays
    on, its return goes on along the rows of the mate that lasts longest: the credit is posthumous.
    """
    link, moment, terminated = experience["next"].copy(), experience["moment"], experience["terminated"]
    rows, group_reward = experience.transitions(), experience["group_reward"].astype(np.float64)
    arrival = moment[link]

    leaving = rows[terminated[link[rows]]]
    candidates = np.column_stack([leaving, mates[leaving]])
    onward = np.where(link[candidates] == NO_ROW, candidates, link[candidates])
    lasting = np.where(terminated[onward], moment[onward], moment.max() + 1 + moment[onward])
    pick = np.arange(len(leaving)), np.where(candidates == NO_ROW, -1, lasting).argmax(axis=1)
    heir, stepped = candidates[pick], onward[pick] != candidates[pick]
    group_reward[leaving[stepped]] = group_reward[heir[stepped]]
    link[leaving] = onward[pick]

    # The members' own rewards that arrived between a row and the one that it goes on with.
    timeline = _timeline(experience)[rows]
    order = np.argsort(timeline + arrival[rows], kind="stable")
    times = (timeline + arrival[rows])[order]
    totals = np.append(0, np.cumsum(experience["reward"][rows][order], dtype=np.float64))
    span = timeline + np.array([moment[rows], np.maximum(arrival[rows], moment[link[rows]])])
    before, after = totals[np.searchsorted(times, span, side="right")]
    reward = np.zeros(len(link))
    reward[rows] = group_reward[rows] + after - before
    return reward, link


def _timeline(experience: GroupExperience) -> np.ndarray:
    """Added to moments, it puts each group's in a range of their own. An agent with no group is its own."""
    group = np.where(experience["group"] != 0, experience["group"], -1 - experience["agent"])
    return np.unique(group, return_inverse=True)[1] * (experience["moment"].max() + 2)


def _counting(lengths: np.ndarray) -> np.ndarray:
    """[0, 1, 0, 1, 2] for lengths [2, 3]."""
    return np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)
