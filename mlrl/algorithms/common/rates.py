"""Hyperparameters that change during a run."""

from typing import Any

from torch import nn

from mlrl.algorithms.base import Progress, Schedule
from mlrl.networks.tape import recordable


@recordable
class Rates(nn.Module):
    """Each rate is its schedule's value times a multiplier that the algorithm may adapt.

    Only the multipliers are saved, so a setting that is changed on a resume still takes effect.
    """

    def __init__(self, **schedules: tuple[Schedule, float, float]) -> None:
        """Each rate is given as (schedule, start, end)."""
        super().__init__()
        self._schedules = schedules
        self._multipliers = dict.fromkeys(schedules, 1.0)

    def at(self, progress: Progress) -> dict[str, float]:
        scheduled = {name: progress.scheduled(*schedule) for name, schedule in self._schedules.items()}
        return {name: value * self._multipliers[name] for name, value in scheduled.items()}

    def scale(self, name: str, factor: float) -> None:
        """Multiply a rate by `factor` for the rest of the run."""
        self._multipliers[name] *= float(factor)

    def get_extra_state(self) -> Any:
        return dict(self._multipliers)

    def set_extra_state(self, state: Any) -> None:
        self._multipliers.update(state)

    def _load_from_state_dict(self, state_dict: Any, prefix: str, *args: Any) -> None:
        """A checkpoint without multipliers has adapted nothing."""
        super()._load_from_state_dict({f"{prefix}_extra_state": {}, **state_dict}, prefix, *args)
