"""Picks whole episodes out of played rows, in the form that a recording takes."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from mlrl.core.steps import Actions, Steps
from mlrl.experience.store import NO_ROW, Experience


def first_episodes(experience: Experience, count: int) -> Iterator[tuple[Steps, Actions]]:
    """Every agent's first episode, then every agent's second, and so on, so that short ones gain no lead.

    An episode that was still running ends as truncated.
    """
    turns: Counter[int] = Counter()
    starts = []
    for row in np.flatnonzero((experience["previous"] == NO_ROW) & (experience["next"] != NO_ROW)).tolist():
        agent = experience["agent"][row]
        turns[agent] += 1
        starts.append((turns[agent], row))
    for _, start in sorted(starts)[:count]:
        yield _episode(experience, start)


def _episode(experience: Experience, start: int) -> tuple[Steps, Actions]:
    chain, link = [start], experience["next"]
    while link[chain[-1]] != NO_ROW:
        chain.append(link[chain[-1]])
    rows = np.array(chain)
    terminated = experience["terminated"][rows]
    steps = Steps.of(
        experience["agent"][rows],
        experience.obs(rows),
        action_mask=experience["action_mask"][rows],
        reward=np.roll(experience["reward"][rows], 1),
        group_reward=np.roll(experience["group_reward"][rows], 1),
        terminated=terminated,
        truncated=(link[rows] == NO_ROW) & ~terminated,
    )
    return steps, Actions(experience["continuous"][rows], experience["discrete"][rows])
