"""What every environment offers."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

import numpy as np

from mlrl.core.errors import InputError
from mlrl.core.samplers import Sampler
from mlrl.core.settings import Count, settings
from mlrl.core.specs import BehaviorSpec, PixelOrder
from mlrl.core.steps import Actions, Steps


@dataclass(frozen=True, slots=True)
class Stat:
    """A figure that the game itself reports, to be logged under its own name."""

    name: str
    value: float
    aggregation: Literal["mean", "last", "sum"] = "mean"


@dataclass(frozen=True, slots=True)
class Frame:
    """What happened since the last `receive`."""

    steps: Mapping[str, Steps] = field(default_factory=dict)
    """By behavior, leaving out those with no rows. The receiver may keep the arrays."""
    lost: Sequence[int] = ()
    """Agents whose episodes broke off with no ending, as when their player crashed. Precedes `steps`."""
    stats: Sequence[Stat] = ()
    partial: Sequence[int] = ()
    """Agents whose first decision in this frame joins an episode that began before the last `reset` or
    `set_parameters`. Such an episode is learnt from, but counts in no score."""


class Environment(ABC):
    """A game with any number of behaviors and agents.

    Call `reset`, then `receive` and `send` in turn. The game may run between a `send` and the next
    `receive`, while the caller learns. The other methods are called only in that gap, or at the start.
    """

    specs: Mapping[str, BehaviorSpec]
    """By behavior. A behavior is here by the time a frame first holds it, which may be late in a run."""
    frames_per_second: float = 10
    """The rate at which one rendered picture for each frame plays in real time."""
    reseeds: bool = True
    """Whether `reset` with a seed repeats the same episodes."""

    @abstractmethod
    def reset(self, seed: int | None = None) -> None:
        """Start every agent on a new episode, with no endings for the open ones.

        With a seed, a game that `reseeds` plays as a new one built with that seed would. A game that cannot
        restart its episodes names them in `Frame.partial`.
        """

    def reset_agents(self) -> None:
        """Restart only what Unity's RESET would, for `mlrl player`. That leaves a round that agents share."""
        self.reset()

    @abstractmethod
    def receive(self) -> Frame:
        """The agents that ended or want an action. A slow game gives an empty frame a few times a second."""

    @abstractmethod
    def send(self, actions: Mapping[str, Actions]) -> None:
        """Answer the last frame, even an empty one. Behaviors that had no decisions are left out."""

    @abstractmethod
    def set_parameters(self, parameters: Mapping[str, Sampler]) -> None:
        """Set environment parameters. Episodes draw them as they begin."""

    def state_dict(self) -> dict[str, Any] | None:
        """All that is needed to go on exactly, or None when the game cannot be saved."""
        return None

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Go on from a state saved under equal settings. Takes the place of `reset`."""
        raise NotImplementedError

    def render(self) -> np.ndarray | None:
        """A uint8 [height, width, 3] picture of the first agent's game, or None when it cannot be drawn."""
        return None

    def facts(self) -> dict[str, str]:
        """What the game said about itself, such as `unity_package`."""
        return {}

    def seconds(self) -> dict[str, float]:
        """Known parts of the time spent in `receive` and `send`, such as `transport`."""
        return {}

    def close(self) -> None:  # noqa: B027
        """Release the game. Safe to repeat."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


@settings
class EnvSettings(ABC):
    deterministic_evaluation: ClassVar[bool] = False
    """The default of `eval.deterministic`."""
    sequential: ClassVar[bool] = False
    """Whether it is sequence data, which it then gives as `data`, instead of a game."""

    name: str
    num_envs: Count = 1
    """Copies of the game that run side by side."""

    @abstractmethod
    def build(self, seed: int, logs: Path | None = None) -> Environment:
        """Start the game. `logs` is a folder for whatever it writes."""

    def check(self) -> None:  # noqa: B027
        """Raise `InputError` for a missing build or an unknown id, without starting anything."""

    def for_evaluation(self, episodes: int) -> "EnvSettings | None":
        """Settings for a second copy in which to play `episodes`, or None when there can be only one."""
        return self

    def image_order(self, package: str = "") -> PixelOrder:
        """The order in which the game sends uncompressed pixels, or `auto` if it is unknown.

        `package` is the game's `unity_package` fact. Demonstrations recorded in the game use the same order.
        """
        return "auto"

    @property
    def label(self) -> str:
        """A short name for run ids and for finding tuned settings."""
        return self.name

    @property
    def behavior_names(self) -> Collection[str] | None:
        """None when only the running game can tell."""
        return None

    @property
    def team_count(self) -> int | None:
        """None when only the running game can tell."""
        return None

    @property
    def parameter_names(self) -> Collection[str] | None:
        """The environment parameters that the game reads. None when it cannot be known."""
        return None


@settings
class NoGameSettings(EnvSettings):
    name: str = "none"

    def build(self, seed: int, logs: Path | None = None) -> Environment:
        raise InputError("env=none has no game to play. Name one, as in env=3dball or env=unity.")

    def for_evaluation(self, episodes: int) -> None:
        return None
