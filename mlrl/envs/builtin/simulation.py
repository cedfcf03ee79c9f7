"""The base class of the built-in tasks. It handles ids, episodes, parameters, seeds and saved state."""

import dataclasses
import logging
import math
from abc import abstractmethod
from collections.abc import Collection, Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from mlrl.core.samplers import Constant, Sampler
from mlrl.core.settings import BadKey, Count, settings
from mlrl.core.specs import BehaviorSpec
from mlrl.core.steps import Actions, Steps
from mlrl.envs.base import Environment, EnvSettings, Frame

log = logging.getLogger("mlrl")

CANVAS = 384
"""The side of a rendered picture, in pixels."""
AGENT, FLOOR, WALL, GOOD, BAD = "#2563eb", "#ffffff", "#4b5563", "#16a34a", "#dc2626"
_BACKGROUND = "#f3f4f6"
_MAX_EVALUATION_AGENTS = 1024


class Outcome(NamedTuple):
    """The result of one step for each agent. Entries of agents that had already terminated are ignored."""

    reward: np.ndarray
    terminated: np.ndarray
    group_reward: np.ndarray | None = None


@dataclasses.dataclass(frozen=True)
class Cells:
    """Draws in square cells of `side` pixels. A shape's `size` is a fraction of a cell."""

    pen: ImageDraw.ImageDraw
    side: float

    def square(self, row: float, column: float, colour: str, size: float = 0.94) -> None:
        self.pen.rectangle(self._box(row, column, size), colour)

    def disc(self, row: float, column: float, colour: str, size: float = 0.7) -> None:
        self.pen.ellipse(self._box(row, column, size), colour)

    def text(self, row: float, column: float, text: str, colour: str, size: float = 0.7) -> None:
        font = ImageFont.load_default(size * self.side)
        self.pen.text(self._box(row, column, 0)[:2], text, colour, font, anchor="mm")

    def _box(self, row: float, column: float, size: float) -> tuple[float, float, float, float]:
        x, y, half = (column + 0.5) * self.side, (row + 0.5) * self.side, size * self.side / 2
        return x - half, y - half, x + half, y + half


class Simulation(Environment):
    """Many independent arenas, stepped together as arrays.

    An arena has one agent for each entry of `teams`, with the fixed id `arena * len(teams) + index`. An agent
    that terminates waits until the others in its arena have terminated or the time limit is reached. The
    arena then restarts within the same frame.

    A task must keep its state in array attributes, which are saved automatically, and take all random numbers
    from `rng`.
    """

    behavior: ClassVar[str]
    spec: BehaviorSpec
    max_decisions: ClassVar[float] = math.inf
    """The length at which an episode is truncated."""
    parameters: ClassVar[Mapping[str, float]] = {}
    """The environment parameters that the task reads, with their defaults."""
    teams: ClassVar[tuple[int, ...]] = (0,)
    """The team of each agent in an arena."""
    grouped: ClassVar[bool] = False
    """Whether teammates in an arena form a group."""

    def __init__(self, settings: "SimulationSettings", seed: int) -> None:
        self.settings = settings
        self.specs = {self.behavior: self.spec}
        self.agents = settings.agents * settings.num_envs
        self.arenas = self.agents // len(self.teams)
        self._warned: set[str] = set()
        self._samplers: dict[str, Sampler] = {
            name: Constant(value=value) for name, value in self.parameters.items()
        }
        agent = np.arange(self.agents)
        team = np.tile(self.teams, self.arenas)
        group = 1 + agent // len(self.teams) * (max(self.teams) + 1) + team
        self._blank = Steps.of(
            agent, (), choices=self.spec.actions.choices, team=team, group=group if self.grouped else None
        )
        self.reset(seed)

    @abstractmethod
    def allocate(self) -> None:
        """Create the task's arrays, for `self.arenas` arenas and `self.agents` agents."""

    @abstractmethod
    def begin(self, arenas: np.ndarray) -> None:
        """Start a new episode in the arenas with these indices."""

    @abstractmethod
    def advance(self, actions: Actions) -> Outcome:
        """Advance every arena by one step. Agents that are not `alive` get zero actions."""

    @abstractmethod
    def observe(self) -> tuple[np.ndarray, ...]:
        """A new [agents, *shape] array for each sensor, in the sensor's dtype."""

    def allowed(self) -> np.ndarray:
        """The action mask, bool [agents, choices], which the task must not change afterwards."""
        return self._blank.action_mask

    @abstractmethod
    def draw(self, pen: ImageDraw.ImageDraw) -> None:
        """Draw arena 0 on a square of `CANVAS` pixels."""

    def sample(self, parameter: str, count: int) -> np.ndarray:
        """Values of an environment parameter for `count` episodes that are beginning."""
        return self._samplers[parameter].draw(self.rng, count)

    def sample_count(self, parameter: str, count: int, least: int, most: int | np.ndarray) -> np.ndarray:
        """Like `sample`, but rounded down as in Unity's scenes, and clipped to the bounds."""
        wanted = np.floor(self.sample(parameter, count))
        given = wanted.clip(least, most)
        if parameter not in self._warned and np.any(outside := given != wanted):
            self._warned.add(parameter)
            log.warning(
                f"{parameter}={wanted[outside][0]:g} is outside what {self.behavior} can play, "
                f"and is played as {given[outside][0]:g}."
            )
        return given.astype(np.int64)

    def set_parameters(self, parameters: Mapping[str, Sampler]) -> None:
        self._samplers.update(parameters)

    def reset(self, seed: int | None = None) -> None:
        if seed is not None:
            self.rng = np.random.default_rng(seed)
        self.alive = np.zeros(self.agents, bool)
        self.decisions = np.zeros(self.arenas, np.int64)
        self._actions: Actions | None = None
        self.allocate()

    def reset_agents(self) -> None:
        """An arena with several agents continues, like a Unity scene whose controller owns the round."""
        if len(self.teams) == 1:
            self.reset()

    def send(self, actions: Mapping[str, Actions]) -> None:
        self._actions = actions[self.behavior]

    def receive(self) -> Frame:
        if self._actions is None:
            self._begin_empty_arenas()
            return Frame({self.behavior: self._steps()})
        playing = self.alive
        everyone = len(self._actions) == self.agents
        outcome = self.advance(self._actions if everyone else _spread(self._actions, playing))
        self.decisions += 1
        steps = self._steps(outcome)
        ending = outcome.terminated | np.repeat(self.decisions >= self.max_decisions, len(self.teams))
        if everyone and not ending.any():
            return Frame({self.behavior: steps})

        ending &= playing
        endings = dataclasses.replace(
            steps, terminated=outcome.terminated, truncated=ending & ~outcome.terminated
        )[ending]
        self.alive = continuing = playing & ~ending
        if self._begin_empty_arenas():
            reward, group_reward = np.where(continuing, (steps.reward, steps.group_reward), 0)
            steps = self._steps(Outcome(reward, outcome.terminated, group_reward))
        return Frame({self.behavior: Steps.concatenate([endings, steps[self.alive]])})

    def _begin_empty_arenas(self) -> bool:
        """This is deferred to the next frame, so that parameters set after a `reset` apply."""
        empty = ~self.alive.reshape(self.arenas, -1).any(axis=1)
        if not empty.any():
            return False
        self.alive = self.alive | np.repeat(empty, len(self.teams))
        self.decisions[empty] = 0
        self.begin(np.flatnonzero(empty))
        return True

    def _steps(self, outcome: Outcome | None = None) -> Steps:
        """A decision for every agent. Constant columns are shared between frames."""
        blank = self._blank
        reward, _, group_reward = outcome or (blank.reward, None, None)
        return Steps(
            blank.agent,
            blank.team,
            blank.group,
            self.observe(),
            self.allowed(),
            reward.astype(np.float32),
            blank.group_reward if group_reward is None else group_reward.astype(np.float32),
            blank.terminated,
            blank.truncated,
        )

    def render(self) -> np.ndarray:
        self._begin_empty_arenas()
        picture = Image.new("RGB", (CANVAS, CANVAS), _BACKGROUND)
        self.draw(ImageDraw.Draw(picture))
        return np.asarray(picture)

    def state_dict(self) -> dict[str, Any]:
        return {
            "arrays": {name: value.copy() for name, value in vars(self).items() if type(value) is np.ndarray},
            "actions": {} if self._actions is None else dataclasses.asdict(self._actions),
            "rng": self.rng.bit_generator.state,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        state = deepcopy(state)
        vars(self).update(state["arrays"])
        self._actions = Actions(**state["actions"]) if state["actions"] else None
        self.rng.bit_generator.state = state["rng"]


def _spread(actions: Actions, alive: np.ndarray) -> Actions:
    """Scatter the living agents' actions to their rows, with zeros for the others."""

    def spread(values: np.ndarray) -> np.ndarray:
        rows = np.zeros((len(alive), values.shape[1]), values.dtype)
        rows[alive] = values
        return rows

    return Actions(spread(actions.continuous), spread(actions.discrete))


@settings
class SimulationSettings(EnvSettings):
    task: ClassVar[type[Simulation]]

    agents: Count = 12
    """Number of agents in each copy of the game."""

    def __post_init__(self) -> None:
        per_arena = len(self.task.teams)
        if self.agents % per_arena:
            raise BadKey("agents", f"{self.agents} is not a multiple of {per_arena}, the agents in one arena")

    def build(self, seed: int, logs: Path | None = None) -> Simulation:
        return self.task(self, seed)

    def for_evaluation(self, episodes: int) -> Self:
        per_arena = len(self.task.teams)
        arenas = math.ceil(min(episodes, _MAX_EVALUATION_AGENTS) / per_arena)
        return dataclasses.replace(self, agents=arenas * per_arena, num_envs=1)

    @property
    def behavior_names(self) -> Collection[str]:
        return (self.task.behavior,)

    @property
    def team_count(self) -> int:
        return len(set(self.task.teams))

    @property
    def parameter_names(self) -> Collection[str]:
        return tuple(self.task.parameters)
