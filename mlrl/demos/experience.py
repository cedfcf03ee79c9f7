"""Converts between demonstrations and `Experience`."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from mlrl.core.errors import InputError
from mlrl.core.specs import BehaviorSpec, PixelOrder
from mlrl.core.steps import Actions, Steps
from mlrl.demos.demonstration import Demonstration
from mlrl.demos.reader import read_demo
from mlrl.demos.settings import Pairing
from mlrl.experience.store import NO_ROW, Experience


def load_experience(
    path: Path,
    spec: BehaviorSpec | None = None,
    *,
    pairing: Pairing = "auto",
    pixel_order: PixelOrder = "auto",
    game_order: PixelOrder = "auto",
    memory_size: int = 0,
) -> Experience:
    """Load the transitions of a file or folder, for an agent of `spec` or else for the recorded agent.

    An unfinished episode is treated as truncated. Recurrent memories are zeros.
    """
    known = spec.actions if spec else None
    demo = read_demo(path, pairing=pairing, pixel_order=pixel_order, actions=known, game_order=game_order)
    if not demo.acted.any():
        raise InputError(f"{path} has nothing to learn from: no action in its {len(demo)} records.")
    if not demo.spec.sensors:
        raise InputError(f"{path} has nothing to learn from: its observations are empty.")
    _require_usable(demo, path)
    spec = spec or demo.spec
    demo = demo.fitted(spec, path, "the agent")

    reached = np.roll(demo.acted, 1)
    kept = demo.acted | reached
    rows: np.ndarray | slice = slice(None) if kept.all() else kept
    steps, actions, acted, reached = demo.steps[rows], demo.actions[rows], demo.acted[rows], reached[rows]
    index = np.arange(len(steps))

    # A person can press a key that the mask forbids, which would make the cloning loss infinite.
    offsets = np.cumsum([0, *spec.actions.branches])[:-1]
    steps.action_mask[index[acted, None], actions.discrete[acted] + offsets] = True

    columns = {
        **{f"obs_{number}": values for number, values in enumerate(steps.obs)},
        "action_mask": steps.action_mask,
        "continuous": actions.continuous,
        "discrete": actions.discrete,
        "reward": np.roll(steps.reward, -1) * acted,
        "group_reward": np.roll(steps.group_reward, -1) * acted,
        "ending": ~acted,
        "terminated": steps.terminated,
        "next": np.where(acted, index + 1, NO_ROW),
        "previous": np.where(reached, index - 1, NO_ROW),
        "age": index - np.maximum.accumulate(index * ~reached),
        "agent": steps.agent,
        "team": steps.team,
    }
    experience = Experience(spec, len(steps), memory_size=memory_size)
    experience.load_state_dict({**experience.state_dict(), "columns": columns, "cursor": len(steps)})
    return experience


def _require_usable(demo: Demonstration, path: Path) -> None:
    steps, discrete = demo.steps, demo.actions.discrete
    numbers = {
        **{f"sensor {index}": values for index, values in enumerate(steps.obs) if values.dtype != np.uint8},
        "the reward": steps.reward,
        "the group reward": steps.group_reward,
        "the action": demo.actions.continuous,
    }
    for name, values in numbers.items():
        finite = np.isfinite(values).all(axis=tuple(range(1, values.ndim)))
        if not finite.all():
            raise InputError(f"{path}: {name} holds NaN or infinity at record {finite.argmin()}.")
    branches = demo.spec.actions.branches
    outside = ((discrete < 0) | (discrete >= branches)).any(axis=1)
    if outside.any():
        row = outside.argmax()
        raise InputError(
            f"{path}: the action {discrete[row].tolist()} at record {row} is outside the branches "
            f"{list(branches)}. Choices count from 0."
        )


def first_episodes(experience: Experience, count: int) -> Iterator[tuple[Steps, Actions]]:
    """`count` episodes, taken from each agent in turn so that short episodes are not overrepresented.

    An unfinished episode is marked as truncated.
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
