"""Names a game's actions, sensors and observed values as its author knows them."""

import numpy as np

from mlrl.core.specs import ActionSpec
from mlrl.diagnosis.transitions import Transitions, is_summarized


def action_name(spec: ActionSpec, action: int, unity: bool) -> str:
    if action < spec.continuous:
        return f"continuous action {action}" + f" (actions.ContinuousActions[{action}])" * unity
    branch = action - spec.continuous
    return f"discrete branch {branch}" + f" (actions.DiscreteActions[{branch}])" * unity


def sensor_names(data: Transitions) -> str:
    return value_names(data, np.ones(data.obs.shape[1], bool)) or "it has no sensor"


def value_names(data: Transitions, chosen: np.ndarray) -> str:
    """Names these columns of `obs`, as in "sensor 0 ('rays') at index 2, 5 to 9"."""
    parts = []
    for number, (sensor, columns) in enumerate(zip(data.spec.sensors, data.columns, strict=True)):
        name = f"sensor {number}" + f" ('{sensor.name}')" * bool(sensor.name)
        indices = np.flatnonzero(chosen[columns])
        if len(indices) == len(columns) or (len(indices) and is_summarized(sensor)):
            parts.append(name)
        elif len(indices) and len(sensor.shape) == 2:
            parts.append(f"{name} at feature {_spans(np.unique(indices % sensor.shape[1]))}")
        elif len(indices):
            parts.append(f"{name} at index {_spans(indices)}")
    return " and ".join(parts)


def _spans(indices: np.ndarray, most: int = 8) -> str:
    runs = np.split(indices, np.flatnonzero(np.diff(indices) > 1) + 1)
    spans = [f"{run[0]} to {run[-1]}" if len(run) > 2 else ", ".join(map(str, run)) for run in runs]
    return ", ".join(spans[:most]) + ", ..." * (len(spans) > most)
