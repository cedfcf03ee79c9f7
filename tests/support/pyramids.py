"""A perfect player of the pyramids task."""

from collections import deque

import numpy as np

from mlrl.core.steps import Actions
from mlrl.envs.builtin.pyramids import BRICKS, HEADINGS, PLAN, STRIDES, SWITCHES, TURNS


def guide(env):
    """An actor for `tests.support.playing` that walks the shortest way to the switch, then the brick."""

    def act(spec, decisions):
        targets = [
            BRICKS[brick] if brick < len(BRICKS) else SWITCHES[switch]
            for switch, brick in zip(env.switch, env.brick, strict=True)
        ]
        moves = map(_first_move, env.position, env.heading, targets, SWITCHES[env.switch])
        return Actions(np.zeros((env.agents, 0), np.float32), np.array(list(moves))[:, None])

    return act


def _first_move(position, heading, target, switch):
    target, switch = tuple(target), tuple(switch)
    queue, seen = deque([(tuple(position), heading, None)]), set()
    while True:
        cell, heading, first = queue.popleft()
        if cell == target:
            return first
        if PLAN[cell] in "#op" or cell == switch or (cell, heading) in seen:
            continue
        seen.add((cell, heading))
        for move in range(1, len(STRIDES)):
            following = tuple(cell + STRIDES[move] * HEADINGS[heading])
            queue.append((following, (heading + TURNS[move]) % len(HEADINGS), first or move))
