"""What the games share: a change of units, a picture, and scoring a player that does not learn."""

from abc import abstractmethod
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from PIL import ImageDraw

from mlrl.core.specs import ActionSpec, BehaviorSpec, Sensor
from mlrl.core.steps import Actions
from mlrl.envs.builtin.simulation import CANVAS, Outcome, Simulation

if TYPE_CHECKING:
    from hobby_games import HobbySettings


def vector_spec(observations: int, continuous: int = 0, branches: tuple[int, ...] = ()) -> BehaviorSpec:
    return BehaviorSpec((Sensor((observations,), "state"),), ActionSpec(continuous, branches))


def length(vectors: np.ndarray) -> np.ndarray:
    return np.hypot(vectors[..., 0], vectors[..., 1])


def arrow_key(distance: np.ndarray, tolerance: float) -> np.ndarray:
    """The choice that closes a distance: 0 moves down the axis, 1 stays and 2 moves up it."""
    return 1 + (distance > tolerance) - (distance < -tolerance)


class Game(Simulation):
    """One agent in each arena, with one vector of observations."""

    screen: ClassVar[float]
    """The longer side of the playing field, in the game's units."""
    random_score: ClassVar[float]
    """The mean return of uniformly random actions."""
    best_score: ClassVar[float]
    """The highest mean return known, from the reference player or a trained policy."""

    def __init__(self, settings: "HobbySettings", seed: int) -> None:
        # The units are part of the game, so they are the same for every seed.
        shift, exponent = np.random.default_rng(0).uniform(-1, 1, (2, *self.spec.sensors[0].shape))
        self.shift = shift * settings.observation_shift
        self.scale = settings.observation_scale**exponent
        super().__init__(settings, seed)

    @abstractmethod
    def play(self, actions: Actions) -> tuple[np.ndarray, np.ndarray]:
        """Play one decision. Returns each agent's reward and whether its episode terminated."""

    @abstractmethod
    def readings(self) -> list[np.ndarray]:
        """The observations, as [agents] or [agents, N] arrays."""

    @abstractmethod
    def reference(self) -> np.ndarray:
        """A scripted player's actions, [agents, continuous + branches]. It uses only what agents observe."""

    @abstractmethod
    def sprites(self) -> list[np.ndarray]:
        """The (x, y) of each thing in arena 0, the player first, with y pointing up."""

    def advance(self, actions: Actions) -> Outcome:
        reward, terminated = self.play(actions)
        return Outcome(reward * self.settings.reward_scale, terminated)

    def observe(self) -> tuple[np.ndarray, ...]:
        return (((np.column_stack(self.readings()) + self.shift) * self.scale).astype(np.float32),)

    def draw(self, pen: ImageDraw.ImageDraw) -> None:
        for index, (x, y) in enumerate(np.array(self.sprites()) * CANVAS / self.screen):
            pen.ellipse((x - 6, CANVAS - y - 6, x + 6, CANVAS - y + 6), "#4b5563" if index else "#2563eb")

    def mean_return(self, scripted: bool) -> float:
        """Of each agent's first episode, played by the reference player or at random."""
        self.reset()
        continuous, branches = self.spec.actions.continuous, self.spec.actions.branches
        low, high = [-1] * continuous + [0] * len(branches), [1] * continuous + [*branches]
        returns, playing = np.zeros(self.agents), np.ones(self.agents, bool)
        self.receive()
        while playing.any():
            chosen = self.reference() if scripted else self.rng.uniform(low, high, (self.agents, len(low)))
            sticks, buttons = np.hsplit(chosen.reshape(self.agents, -1), [continuous])
            actions = Actions(sticks.clip(-1, 1).astype(np.float32), buttons.astype(np.int64))
            self.send({self.behavior: actions})
            steps = self.receive().steps[self.behavior]
            returns += playing * np.bincount(steps.agent, steps.reward)
            playing[steps.agent[steps.ending]] = False
        return float(returns.mean())
