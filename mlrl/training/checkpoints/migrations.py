"""Brings what earlier releases stored in a checkpoint to the form that this one reads."""

from typing import Any

import numpy as np


def migrate(state: dict[str, Any]) -> None:
    _mark_partial_episodes(state)
    state.setdefault("game_monitor", {"findings": [], "waiting": []})
    for trainer in state["trainees"].values():
        trainer.setdefault("package", "")


def _mark_partial_episodes(state: dict[str, Any]) -> None:
    """The curriculum used to list the agents whose episodes began in the current lesson."""
    begun = state["curriculum"].pop("begun", None)
    for behavior, _, episodes in (state["source"] or {}).get("collector", {}).get("teams", ()):
        agents = episodes["agents"]
        episodes.setdefault("partial", ~np.isin(agents, agents if begun is None else begun.get(behavior, [])))
