"""Checkpoint files: one versioned dict, written atomically and loaded without running code."""

import logging
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch

from mlrl.core.errors import InputError
from mlrl.runs.folder import CHECKPOINT
from mlrl.utils.files import atomic_write, discard, replace
from mlrl.utils.redaction import redact_config

FORMAT = 1
_ARRAY = "__array__"
log = logging.getLogger("mlrl")


class DamagedCheckpoint(InputError):
    """The file is not a whole checkpoint."""


def save(path: Path, state: Mapping[str, Any]) -> None:
    """People pass checkpoints on, so the config goes in without its secrets."""
    if "config" in state:
        state = {**state, "config": redact_config(state["config"])}
    with atomic_write(path) as file:
        torch.save({"mlrl_checkpoint": FORMAT, **_encode(state)}, file)


def read(path: Path) -> Any:
    """Whatever torch saved there, if it is only tensors and plain data."""
    with path.open("rb") as file:
        try:
            return torch.load(file, map_location="cpu", weights_only=True)
        except Exception as error:  # Torch raises nearly any type on bytes that it cannot read.
            raise DamagedCheckpoint(f"{path} is damaged, or is not a checkpoint") from error


def load(path: Path) -> dict[str, Any]:
    state = read(path)
    if not isinstance(state, dict) or not isinstance(state.get("mlrl_checkpoint"), int):
        raise DamagedCheckpoint(f"{path} is not an mlrl checkpoint")
    if not _checksums_hold(path):
        raise DamagedCheckpoint(f"{path} is damaged: its checksums do not match")
    if (version := state.pop("mlrl_checkpoint")) > FORMAT:
        raise InputError(f"{path} has checkpoint format {version}, from a newer mlrl. Upgrade mlrl.")
    return _decode(state)


class Checkpoints:
    """The checkpoints of one run, each named by the steps of all behaviors together."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._passed_over: list[Path] = []

    def paths(self) -> list[Path]:
        """Oldest first."""
        return sorted(self.folder.glob(CHECKPOINT))

    def add(self, state: Mapping[str, Any], steps: int, keep: int) -> Path:
        path = self.folder / f"step-{steps:012d}.pt"
        save(path, state)
        for old in self.paths()[:-keep]:
            discard(old)
        return path

    def latest(self) -> dict[str, Any] | None:
        """The newest that can be read, or None when there are none."""
        damaged: dict[Path, DamagedCheckpoint] = {}
        for path in reversed(self.paths()):
            try:
                state = load(path)
            except DamagedCheckpoint as error:
                damaged[path] = error
                continue
            for passed in damaged:
                log.warning(f"{passed} is damaged. Using {path.name} instead.")
            self._passed_over = list(damaged)
            return state
        if damaged:
            raise next(iter(damaged.values()))
        return None

    def set_aside_damaged(self) -> None:
        """Rename the files that `latest` passed over, so that they are not picked again."""
        while self._passed_over:
            path = self._passed_over.pop()
            replace(path, path.with_suffix(".damaged"))


def migrate(state: dict[str, Any]) -> None:
    """Bring what earlier releases stored in a checkpoint to the form that this one reads."""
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


def _checksums_hold(path: Path) -> bool:
    """Torch writes them and never reads them, so it would take a zeroed block for weights."""
    with path.open("rb") as file:
        try:
            return zipfile.ZipFile(file).testzip() is None
        except Exception:  # As with torch, damage raises many types.
            return False


def _encode(value: Any) -> Any:
    """Torch's safe loader takes tensors but no NumPy objects."""
    if isinstance(value, np.ndarray):
        return {_ARRAY: torch.from_numpy(np.require(value, requirements=["C", "W"]))}
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, Mapping):
        return {key: _encode(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(_encode(item) for item in value)
    return value


def _decode(value: Any) -> Any:
    if isinstance(value, dict):
        if _ARRAY in value:
            return value[_ARRAY].numpy()
        return {key: _decode(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(_decode(item) for item in value)
    return value
