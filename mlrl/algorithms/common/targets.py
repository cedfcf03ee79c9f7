"""What PPO and POCA train on: returns for the critic, and advantages for the policy."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from mlrl.experience.returns import generalized_advantages
from mlrl.experience.store import Experience

Columns = dict[str, np.ndarray]
"""Arrays with a value for every row of the experience."""


@dataclass(frozen=True)
class RewardStream:
    """One reward signal over a rollout."""

    reward: np.ndarray
    """For every row, multiplied by the signal's strength."""
    link: np.ndarray
    """The row with which each row's return continues."""
    terminated: np.ndarray
    gamma: float
    lambd: float


def estimate_targets(streams: Mapping[str, RewardStream], estimates: Columns, last: np.ndarray) -> Columns:
    """Add `returns` and `advantage` to a critic's `value` and optional `baseline`, all [rows, signals].

    Returns are bootstrapped after the rows that are marked `last`.
    """
    value = estimates["value"]
    advantage = np.zeros_like(value)
    for head, each in enumerate(streams.values()):
        advantage[:, head] = generalized_advantages(
            each.reward,
            value[:, head],
            each.link,
            each.terminated,
            gamma=each.gamma,
            lambd=each.lambd,
            last=last,
        )
    returns = value + advantage
    if "baseline" in estimates:
        advantage = returns - estimates["baseline"]
    return estimates | {"returns": returns, "advantage": advantage}


def explained_variance(value: np.ndarray, returns: np.ndarray) -> float | None:
    """1 - Var(returns - value) / Var(returns): 1 for a perfect critic, and 0 for a constant one."""
    variance = returns.var(dtype=np.float64)
    return float(1 - (returns - value).var(dtype=np.float64) / variance) if variance > 0 else None


def rollout_metrics(
    experience: Experience, streams: Mapping[str, RewardStream], targets: Columns
) -> dict[str, float]:
    rows, metrics = experience.transitions(), {}
    lengths = experience["age"][experience["ending"]]
    for head, (name, stream) in enumerate(streams.items()):
        prefix = f"Policy/{name.capitalize()}"
        for kind in filter(targets.__contains__, ("value", "baseline")):
            metrics[f"{prefix} {kind.capitalize()} Estimate"] = float(targets[kind][rows, head].mean())
        metrics |= {f"{prefix} Gamma": stream.gamma, f"{prefix} Lambda": stream.lambd}
        if len(lengths):
            metrics[f"{prefix} Reward"] = float(stream.reward[rows].mean() * lengths.mean())
    explained = explained_variance(*(targets[kind][rows].sum(axis=1) for kind in ("value", "returns")))
    if explained is not None:
        metrics["Policy/Explained Variance"] = explained
    if experience.spec.actions.continuous:
        metrics["Policy/Saturated Actions"] = float((np.abs(experience["continuous"][rows]) >= 1).mean())
    return metrics
