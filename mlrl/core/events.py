"""The events that a run sends to its listeners: the console, MLflow, pruning and users' callbacks."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

Status = Literal["finished", "interrupted", "failed"]

REWARD = "Environment/Cumulative Reward"
"""The metric that holds the mean return of training episodes."""
GROUP_REWARD = "Environment/Group Cumulative Reward"
"""The metric that holds their mean group reward, which is not part of the above."""
SCORE = "Evaluation/Score"
"""The metric that holds each periodic evaluation."""
CUT_EPISODES = "Evaluation/Cut Episodes"
"""The metric that holds how many of its episodes were cut short, if any were."""
INFO = "Info/"
"""Begins the name of a number in an episode's last `info`."""
HELD_OUT_LOSS = "Losses/Held-out Loss"
"""The metric that holds the loss on data that is never learnt from."""
ACCURACY = "Policy/Accuracy"
"""The metric that holds the share of training items that a sequence model predicted rightly."""
GREEDY_SHARE = "Policy/Greedy Share"
"""The metric that holds the share of training actions that were the policy's first choice."""
EXPLORATION_RATE = "Policy/Exploration Rate"
"""The metric that holds the chance of a uniformly random action."""


@dataclass(frozen=True)
class HeldOut:
    """How well a sequence model predicts data that it never learnt from."""

    loss: float
    accuracy: float
    baseline_loss: float
    """The loss of a bigram model, or for plain numbers that of repeating the last one."""

    @property
    def metrics(self) -> dict[str, float]:
        return {HELD_OUT_LOSS: self.loss, "Evaluation/Accuracy": self.accuracy}

    def __str__(self) -> str:
        return (
            f"held-out loss {self.loss:.4g} (baseline {self.baseline_loss:.4g}), accuracy {self.accuracy:.1%}"
        )


@dataclass(frozen=True)
class Score:
    """The result of one evaluation of one behavior."""

    mean: float
    std: float
    episodes: int
    cut: int = 0
    """How many of the episodes were cut short, as by `eval.max_steps`."""
    kind: Literal["return", "win_rate", "negative_loss"] = "return"
    held_out: HeldOut | None = None
    """For a sequence model, whose `episodes` are items."""
    info: Mapping[str, float] = field(default_factory=dict)
    """The mean of each number that a Python game put in the episodes' last `info`."""

    def __str__(self) -> str:
        return f"{self.mean:.4g}{cut_note(self.cut, self.episodes)}"


def info_note(info: Mapping[str, float]) -> str:
    return ", ".join(f"{name} {mean:.4g}" for name, mean in info.items())


def cut_note(cut: int, episodes: int) -> str:
    """What follows a score wherever it is shown."""
    return f" ({cut} of {episodes} episodes cut short)" if cut else ""


@dataclass(frozen=True)
class Started:
    """The run owns its folder. A resumed or forced run changes the files in it only once it has trained."""

    folder: Path
    resumed: bool


@dataclass(frozen=True)
class Progressed:
    """Sent several times a second of training, so its timing is not repeatable."""

    behavior: str
    step: int
    max_steps: int
    seconds: float
    reward: float | None
    """The mean return of recent training episodes, group reward included."""
    gates: tuple[str, ...] = ()
    """How far each lesson is from its end."""
    max_seconds: float | None = None
    """`stop.minutes`, in seconds."""
    evaluation_steps: int = 0
    """The game steps so far of the evaluation that training is waiting for."""


@dataclass(frozen=True)
class Summary:
    """Means over the last `trainer.summary_freq` steps, already written to metrics.jsonl."""

    behavior: str
    step: int
    seconds: float
    metrics: Mapping[str, float]
    gates: tuple[str, ...] = ()
    """How far each waiting lesson is from its end, in words."""
    returns: tuple[float, ...] = ()
    """The return of each episode that ended in those steps, since the run started or resumed."""
    unfinished_reward: float | None = None
    """If no episode ended in those steps, the mean of what the running ones have earned so far."""


@dataclass(frozen=True)
class Evaluated:
    behavior: str
    step: int
    seconds: float
    score: Score
    best: bool


@dataclass(frozen=True)
class LessonChanged:
    parameter: str
    lesson: int
    name: str
    value: str


@dataclass(frozen=True)
class Checkpointed:
    path: Path
    steps: Mapping[str, int]


@dataclass(frozen=True)
class Ended:
    """Follows every `Started`, whatever happened. summary.json and the models are already written."""

    folder: Path
    status: Status
    summary: Mapping[str, Any]


Event = Started | Progressed | Summary | Evaluated | LessonChanged | Checkpointed | Ended


@dataclass(frozen=True)
class Stop:
    """What a listener returns to end the run. The reason becomes `stop_reason` in summary.json."""

    reason: str
    status: Status = "finished"
    evaluate: bool = True
    """False skips the closing evaluations, as for a pruned trial."""


Listener = Callable[[Event], Stop | None]
