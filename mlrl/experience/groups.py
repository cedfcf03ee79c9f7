"""Each row's teammates, and the group's rewards after an agent has left."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mlrl.core.steps import Steps
from mlrl.experience.store import NO_ROW, Experience


class GroupExperience(Experience):
    """Adds the column `moment`, which is equal for rows stored together and greater for later ones."""

    def _add(self, steps: Steps, memory: np.ndarray | None, given: Mapping[str, Any]) -> np.ndarray:
        # `acted` distinguishes a decision that was truncated later from an ending that the game sent.
        extra = {
            "moment": np.full(len(steps), self.written),
            "acted": np.full(len(steps), not given["ending"]),
        }
        return super()._add(steps, memory, {**given, **extra})


def find_teammates(experience: GroupExperience) -> np.ndarray:
    """[rows, largest group - 1]: the latest row of each other member of a row's group, padded with `NO_ROW`.

    Members need not decide together. An ending has the teammates of the decision before it, advanced to
    their latest rows. A truncated ending is bootstrapped without those that have terminated.
    """
    link, moment, acted = experience["next"], experience["moment"], experience["acted"]
    rows = np.flatnonzero(acted)
    # A decision is current until the agent's next row. A truncated one is current only in its own moment.
    until = np.where(
        link != NO_ROW, moment[link], np.where(experience["ending"], moment + 1, moment.max() + 1)
    )
    offsets = _group_offsets(experience)
    group_moments, group_moment = np.unique((offsets + moment)[rows], return_inverse=True)
    spans = np.searchsorted(group_moments, (offsets + until)[rows]) - group_moment
    member_of = np.repeat(group_moment, spans) + _aranges(spans)
    sizes = np.bincount(member_of, minlength=len(group_moments))
    members = np.full((len(group_moments), sizes.max()), NO_ROW)
    order = np.argsort(member_of, kind="stable")
    members[member_of[order], _aranges(sizes)] = np.repeat(rows, spans)[order]

    table = np.full((len(link), members.shape[1] - 1), NO_ROW)
    table[rows] = members[group_moment][members[group_moment] != rows[:, None]].reshape(table[rows].shape)
    endings = np.flatnonzero(~acted & (experience["previous"] != NO_ROW))
    before = table[experience["previous"][endings]]
    moved = np.where(
        (link[before] != NO_ROW) & (moment[link[before]] <= moment[endings, None]), link[before], before
    )
    left = experience["terminated"][moved] & ~experience["terminated"][endings, None]
    table[endings] = np.where((before == NO_ROW) | left, NO_ROW, moved)
    return table


def group_rewards_and_links(
    experience: GroupExperience, teammates: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's reward for its whole group, and the row with which its return continues.

    The reward is the group reward plus every member's own. When an agent terminates and its group plays
    on, its return follows the teammate that survives longest, which is the posthumous credit.
    """
    link, moment, terminated = experience["next"].copy(), experience["moment"], experience["terminated"]
    rows, group_reward = experience.transitions(), experience["group_reward"].astype(np.float64)
    arrival = moment[link]

    leaving = rows[terminated[link[rows]]]
    candidates = np.column_stack([leaving, teammates[leaving]])
    onward = np.where(link[candidates] == NO_ROW, candidates, link[candidates])
    survival = np.where(terminated[onward], moment[onward], moment.max() + 1 + moment[onward])
    pick = np.arange(len(leaving)), np.where(candidates == NO_ROW, -1, survival).argmax(axis=1)
    successor, stepped = candidates[pick], onward[pick] != candidates[pick]
    group_reward[leaving[stepped]] = group_reward[successor[stepped]]
    link[leaving] = onward[pick]

    # The members' own rewards that arrived between a row and the one that it continues with.
    offsets = _group_offsets(experience)[rows]
    order = np.argsort(offsets + arrival[rows], kind="stable")
    times = (offsets + arrival[rows])[order]
    totals = np.append(0, np.cumsum(experience["reward"][rows][order], dtype=np.float64))
    span = offsets + np.array([moment[rows], np.maximum(arrival[rows], moment[link[rows]])])
    before, after = totals[np.searchsorted(times, span, side="right")]
    reward = np.zeros(len(link))
    reward[rows] = group_reward[rows] + after - before
    return reward, link


def _group_offsets(experience: GroupExperience) -> np.ndarray:
    """Offsets that give each group its own range of moments. An agent with no group forms its own."""
    group = np.where(experience["group"] != 0, experience["group"], -1 - experience["agent"])
    return np.unique(group, return_inverse=True)[1] * (experience["moment"].max() + 2)


def _aranges(lengths: np.ndarray) -> np.ndarray:
    """[0, 1, 0, 1, 2] for lengths [2, 3]."""
    return np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)
