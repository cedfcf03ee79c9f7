"""The records that `Trainer` returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

Headline = Literal["latest", "average", "maximum"]


@dataclass(frozen=True)
class Status:
    """The progress of one behavior's training. A figure that is not known is None."""

    behavior: str
    step: int
    max_steps: int
    episodes: int
    updates: int
    environments: int
    seconds: float
    """Spent on training, without the time between calls."""
    loss: float | None
    """Of the last update: the policy's loss, or else the one that the trainer has."""
    learning_rate: float | None
    exploration_rate: float | None
    """The chance of a uniformly random action."""
    greedy_share: float | None
    """The share of recent actions that were the policy's first choice."""
    accuracy: float | None
    """That of the last `test`, if no training came after it. Otherwise that of the last update."""
    step_reward: float | None
    """The last step's reward, as a mean over the agents that took it."""
    latest_reward: float | None
    """The return of the last episode."""
    average_reward: float | None
    """The mean return of the last `eval.episodes` episodes."""
    maximum_reward: float | None
    """The highest return of any episode."""
    headline: Headline
    metrics: Mapping[str, float]
    """All that the last update reported."""
    stop_reason: str | None
    """Why the last `train` returned. None while one is under way."""

    @property
    def reward(self) -> float | None:
        """Whichever of the three returns is the headline."""
        return getattr(self, f"{self.headline}_reward")


@dataclass(frozen=True)
class Snapshot:
    """The weights at one moment, in a file that `mlrl eval`, `mlrl export` and `run.init_from` take."""

    path: Path
    status: Status


@dataclass(frozen=True)
class Tested:
    """The result of `Trainer.test`."""

    score: float
    """The mean of `returns`, the win rate, or minus `loss`, as `kind` says."""
    outputs: Sequence[Any]
    """Every action that was taken, or item that was predicted, after `convert`."""
    returns: Sequence[float] = ()
    """Of each episode of a game. A win rate has none."""
    targets: Sequence[Any] = ()
    """The true items of a sequence, one for each output."""
    loss: float | None = None
    accuracy: float | None = None
    kind: Literal["return", "win_rate", "negative_loss"] = "return"
    cut: int = 0
    """How many of the episodes were cut short."""
