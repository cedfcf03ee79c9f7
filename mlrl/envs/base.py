"""The interface and the base settings of all environments."""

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
    """A statistic that the game reports. It is logged under its own name."""

    name: str
    value: float
    aggregation: Literal["mean", "last", "sum"] = "mean"
    behavior: str | None = None
    """The behavior that it is logged for. None means all of them."""
    agent: int | None = None
    """The agent whose episode it describes, which ends in the same frame. Evaluations average these."""


@dataclass(frozen=True, slots=True)
class Frame:
    """What happened since the last `receive`."""

    steps: Mapping[str, Steps] = field(default_factory=dict)
    """By behavior, omitting behaviors that have no steps. The caller may keep the arrays."""
    lost: Sequence[int] = ()
    """Agents whose episodes were interrupted without a final step, for example by a crash. Applies before
    `steps`."""
    stats: Sequence[Stat] = ()
    partial: Sequence[int] = ()
    """Agents whose first decision in this frame continues an episode that began before the last `reset` or
    `set_parameters`. Such an episode is used for training, but not for scores."""


class Environment(ABC):
    """A game with any number of behaviors and agents.

    Call `reset`, then `receive` and `send` in turn. The game may run between a `send` and the next
    `receive`, while the caller learns. The other methods are called only in that gap, or at the start.
    """

    specs: Mapping[str, BehaviorSpec]
    """By behavior. A behavior is added no later than the first frame that has it, which can be late in a
    run."""
    frames_per_second: float = 10
    """The frame rate at which a video with one image per `Frame` plays in real time."""
    reseeds: bool = True
    """Whether `reset` with a seed repeats the same episodes."""
    scoring: bool = False
    """Set on a copy that is played only for scores, whose rewards are then not clipped for learning."""

    @abstractmethod
    def reset(self, seed: int | None = None) -> None:
        """Start a new episode for every agent. Unfinished episodes get no final step.

        If the game `reseeds`, passing a seed is equivalent to building a new game with that seed. A game that
        cannot restart its episodes reports them in `Frame.partial`.
        """

    def reset_agents(self) -> None:
        """Imitate Unity's RESET for `mlrl player`. It does not restart a round that several agents share."""
        self.reset()

    @abstractmethod
    def receive(self) -> Frame:
        """The agents that ended an episode or need an action. While waiting, a slow game returns empty
        frames."""

    @abstractmethod
    def send(self, actions: Mapping[str, Actions]) -> None:
        """Send the actions for the last frame, even an empty one. Behaviors without decisions are omitted."""

    @abstractmethod
    def set_parameters(self, parameters: Mapping[str, Sampler]) -> None:
        """Set environment parameters. They are sampled at the start of each episode."""

    def state_dict(self) -> dict[str, Any] | None:
        """The state needed to resume exactly, or None if the game cannot be saved."""
        return None

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore a state that was saved with the same settings. Call it instead of `reset`."""
        raise NotImplementedError

    def render(self) -> np.ndarray | None:
        """A uint8 [height, width, 3] image of the first agent's game, or None if it cannot be rendered."""
        return None

    def facts(self) -> dict[str, str]:
        """Metadata that the game reported, such as `unity_package`."""
        return {}

    def seconds(self) -> dict[str, float]:
        """A breakdown of the time spent in `receive` and `send`, with keys such as `transport`."""
        return {}

    def chosen_copies(self) -> int | None:
        """The number that `num_envs=auto` has settled on, if it has."""
        return None

    def close(self) -> None:  # noqa: B027
        """Close the game. Calling it again has no effect."""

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
    external: ClassVar[bool] = False
    """Whether the game is another program, so that an evaluation can play while training goes on."""
    needs_model: ClassVar[bool] = False
    """Whether a run is of no use without an ONNX model, so that a network with none is refused."""

    name: str
    num_envs: Count = 1
    """Number of copies of the game to run."""

    @abstractmethod
    def build(self, seed: int, logs: Path | None = None) -> Environment:
        """Start the game. `logs` is the folder for its log files."""

    def check(self) -> None:  # noqa: B027
        """Raise `InputError` for a missing build or an unknown id, without starting anything."""

    def fingerprint(self) -> str | None:
        """A hash of the game's files, if it is a separate program."""
        return None

    def for_evaluation(self, episodes: int) -> "EnvSettings | None":
        """Settings for a separate copy that plays `episodes` for evaluation, or None if there cannot be
        one."""
        return self

    def image_order(self, package: str = "") -> PixelOrder:
        """The order in which the game sends uncompressed pixels, or `auto` if it is unknown.

        `package` is the game's `unity_package` fact. Demonstrations recorded in the game use the same order.
        """
        return "auto"

    @property
    def initial_copies(self) -> int:
        """The copies that the game starts with. Read this, because `num_envs` can be `auto` on Unity."""
        return self.num_envs

    @property
    def max_copies(self) -> int:
        """Above `initial_copies` if the game adds copies as it runs."""
        return self.initial_copies

    @property
    def label(self) -> str:
        """A short name for run ids and for finding tuned settings."""
        return self.name

    @property
    def behavior_names(self) -> Collection[str] | None:
        """The behaviors, or None if they are known only once the game runs."""
        return None

    @property
    def team_count(self) -> int | None:
        """The number of teams, or None if it is known only once the game runs."""
        return None

    @property
    def parameter_names(self) -> Collection[str] | None:
        """The environment parameters that the game reads, or None if they are unknown."""
        return None


@settings
class NoGameSettings(EnvSettings):
    """No game, for trainers that learn only from demonstrations."""

    needs_model: ClassVar[bool] = True

    name: str = "none"

    def build(self, seed: int, logs: Path | None = None) -> Environment:
        raise InputError("env=none has no game to play. Name one, as in env=3dball or env=unity.")

    def for_evaluation(self, episodes: int) -> None:
        return None
