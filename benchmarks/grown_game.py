"""Adds observations and actions to a hobby game, and starts from the agent that was trained without them.

    python benchmarks/grown_game.py [--seeds 1 2 3] [--steps 30000] [--out outputs/grown_game] [OVERRIDE ...]

It prints each score as a share of the way from random play to the best known score. Runs that have finished
are kept, so it goes on where it stopped.
"""

import argparse
from pathlib import Path
from typing import Literal

import numpy as np
from hobby_games import HobbySettings
from hobby_games.catcher import Catcher
from hobby_games.game import Game, vector_spec
from resumable import trained, untracked

import mlrl
from mlrl.core.settings import settings
from mlrl.core.steps import Actions


class NoWind(Catcher):
    """The agent sees neither the wind nor whether the fruit is a bomb."""

    spec = vector_spec(3, branches=(3,))

    def readings(self) -> list[np.ndarray]:
        return super().readings()[:3]


class NoRightKey(Catcher):
    """The basket can only move left or stay."""

    spec = vector_spec(5, branches=(2,))


class Slow(Catcher):
    """The basket moves at a tenth of its speed, unless a second branch holds the sprint key."""

    def play(self, actions: Actions) -> tuple[np.ndarray, np.ndarray]:
        speed = np.where(actions.discrete[:, 1:].any(axis=1, keepdims=True), 1, 0.1)
        return super().play(Actions(actions.continuous, 1 + speed * (actions.discrete[:, :1] - 1)))


class Sprint(Slow):
    spec = vector_spec(5, branches=(3, 2))


VERSIONS = {"catcher": Catcher, "no_wind": NoWind, "no_right_key": NoRightKey, "slow": Slow, "sprint": Sprint}
CHANGES = {
    "two observations": ("no_wind", "catcher"),
    "a choice": ("no_right_key", "catcher"),
    "a branch": ("slow", "sprint"),
}


@settings
class VersionSettings(HobbySettings):
    name: str = "versions"
    version: Literal[*VERSIONS] = "catcher"

    @property
    def task(self) -> type[Game]:
        return VERSIONS[self.version]


def scores(old: str, new: str, seed: int, options: argparse.Namespace) -> list[float]:
    game = VERSIONS[new]

    def score(name: str, version: str, steps: int, *more: str) -> float:
        keys = "env=versions", f"env.version={version}", f"seed={seed}", f"trainer.max_steps={steps}"
        scoring = "eval.episodes=2000", "eval.interval=0", "run.ship=last"
        folder = trained(
            untracked(*keys, *scoring, *options.overrides, *more), options.out / f"{name}-{seed}"
        )
        mean = folder.summary().behaviors["Catcher"].score
        return (mean - game.random_score) / (game.best_score - game.random_score)

    start = f"run.init_from='{options.out / f'{old}-{seed}'}'"
    return [
        score(old, old, options.steps),
        score(f"{old}-grown", new, 0, start),
        score(f"{old}-trained", new, options.steps, start),
        score(f"{new}-fresh", new, options.steps),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--steps", type=int, default=30_000)
    parser.add_argument("--out", type=Path, default=Path("outputs/grown_game"))
    options = parser.parse_args()
    mlrl.register("versions", VersionSettings)
    print(f"| Added | Before | Grown, untrained | After {options.steps:,} more steps | From scratch |")
    print("|---|---|---|---|---|")
    for change, (old, new) in CHANGES.items():
        columns = zip(*(scores(old, new, seed, options) for seed in options.seeds), strict=True)
        cells = (", ".join(f"{value:.2f}" for value in column) for column in columns)
        print(f"| {change} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
