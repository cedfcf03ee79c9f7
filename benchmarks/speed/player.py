"""The player that both trainers are timed on: `mlrl player`, with a stopwatch and a stand-in game.

SPEED_GAME holds JSON: the `name` of a built-in task, `hobby` or `noise`, its settings, and the seconds of
`pause` in each step. At the end a training player writes what it measured in the folder SPEED_RECORDS.
"""

import json
import os
import sys
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

import numpy as np
from PIL import ImageDraw

from mlrl.core.settings import parse, settings
from mlrl.core.specs import ActionSpec, BehaviorSpec, Sensor
from mlrl.core.steps import Actions
from mlrl.envs import ENVIRONMENTS
from mlrl.envs.base import Frame
from mlrl.envs.builtin.simulation import Outcome, Simulation, SimulationSettings
from mlrl.envs.unity.player import play
from mlrl.utils.files import write_json


class Noise(Simulation):
    """Random observations in the shapes of Unity's Hallway.

    Its episodes are two whole LSTM windows. ML-Agents counts padding as steps of its buffer, so with other
    lengths it would take more minibatches than mlrl.
    """

    behavior = "Hallway"
    spec = BehaviorSpec((Sensor((105,)), Sensor((3,))), ActionSpec(branches=(5,)))
    max_decisions = 128

    def allocate(self) -> None:
        self.ids = np.arange(self.agents)

    def begin(self, arenas: np.ndarray) -> None:
        pass

    def advance(self, actions: Actions) -> Outcome:
        ends = self.rng.random(self.agents) < self.settings.turnover
        return Outcome(0.01 * (actions.discrete[:, 0] == 1), ends)

    def observe(self) -> tuple[np.ndarray, ...]:
        return tuple(self.rng.random((self.agents, *s.shape), np.float32) for s in self.spec.sensors)

    def receive(self) -> Frame:
        """With `turnover`, an agent whose episode ends never comes back, and a new one takes its place."""
        frame = super().receive()
        if not self.settings.turnover:
            return frame
        steps = frame.steps[self.behavior]
        before, ending = self.ids[steps.agent], steps.ending
        self.ids[steps.agent[ending]] += self.agents
        return Frame({self.behavior: replace(steps, agent=np.where(ending, before, self.ids[steps.agent]))})

    def draw(self, pen: ImageDraw.ImageDraw) -> None:
        pass


@settings
class NoiseSettings(SimulationSettings):
    task: ClassVar[type[Simulation]] = Noise

    name: str = "noise"
    turnover: float = 0.0
    """The chance that an agent leaves at each step."""


class Stopwatch:
    """Stands in for a game's settings, and notes when each of the trainer's answers arrives."""

    parameter_names = ()

    def __init__(self, game: SimulationSettings, pause: float) -> None:
        self.game, self.pause = game, pause
        self.record: dict[str, float] = {"steps": 0}

    def build(self, seed: int) -> Simulation:
        simulation = self.game.build(seed)
        send = simulation.send

        def timed(actions: Mapping[str, Actions]) -> None:
            # A reset or a goodbye carries no actions, and is played as zeros.
            if any(each.continuous.any() or each.discrete.any() for each in actions.values()):
                now, worked, record = time.time(), time.process_time(), self.record
                record["steps"] += sum(map(len, actions.values())) * ("first" in record)
                record["seconds"] = now - record.setdefault("first", now)
                record["busy"] = worked - record.setdefault("idle", worked)
            if self.pause:
                time.sleep(self.pause)
            send(actions)

        simulation.send = timed
        return simulation


def settings_class(name: str) -> type[SimulationSettings]:
    if name == "hobby":
        sys.path.append(str(Path(__file__).parents[1]))
        from hobby_games import HobbySettings

        return HobbySettings
    return NoiseSettings if name == "noise" else ENVIRONMENTS.find(name)


def main() -> None:
    game, port = json.loads(os.environ["SPEED_GAME"]), int(sys.argv[sys.argv.index("--mlagents-port") + 1])
    pause = game.pop("pause", 0.0)
    watch = Stopwatch(parse(settings_class(game["name"]), game), pause)
    try:
        play(watch, port)
    finally:
        if not any(Path(word).name.startswith("Player-eval") for word in sys.argv):
            write_json(Path(os.environ["SPEED_RECORDS"], f"player-{port}.json"), watch.record)


if __name__ == "__main__":
    main()
