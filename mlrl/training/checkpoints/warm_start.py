"""What a behavior starts from when no checkpoint of this run holds it.

That is `run.init_from` or `trainer.init_path`, from either tool, or on a resume whatever ML-Agents left
in the run's folder.
"""

import json
import logging
from pathlib import Path
from typing import Any

from mlrl.core.errors import InputError
from mlrl.core.settings import as_data, flatten
from mlrl.runs import mlagents
from mlrl.runs.folder import RunFolder
from mlrl.training.behavior import BehaviorTrainer
from mlrl.training.checkpoints.io import Checkpoints, DamagedCheckpoint
from mlrl.training.checkpoints.mlagents import MLAgentsCheckpoint
from mlrl.training.checkpoints.mlagents_weights import translated
from mlrl.training.checkpoints.saved_run import SavedRun
from mlrl.training.checkpoints.weights import load_what_fits, require_same_shapes, under
from mlrl.training.settings import TrainingSettings
from mlrl.utils.files import user_path

log = logging.getLogger("mlrl")
_MISFITS_SHOWN = 8

WeightSource = SavedRun | MLAgentsCheckpoint


class WarmStart:
    """Reads every checkpoint at once, so that a bad one is found before the game starts."""

    def __init__(self, settings: TrainingSettings, *, restored: bool) -> None:
        """`restored` says that the run goes on from a checkpoint of its own."""
        folder = RunFolder(settings.run.path)
        self._mlagents_run = MLAgentsCheckpoint(folder.path, {})
        if settings.run.resume and mlagents.latest_checkpoints(folder):
            self._mlagents_run = MLAgentsCheckpoint.from_folder(folder)
        self._default, self._listed = settings.run.init_from, set(settings.behaviors)
        paths = {
            self._default,
            *(each.trainer.init_path for each in (settings, *settings.behaviors.values())),
        }
        root, fresh = user_path(settings.run.root), not (restored or self._mlagents_run.saved)
        keys = dict.fromkeys(paths, "trainer.init_path") | {self._default: "run.init_from"}
        self._origins = {path: _open(path, root, key) for path, key in keys.items() if path and fresh}

    @property
    def lessons(self) -> dict[str, int]:
        """Those that ML-Agents had reached."""
        return self._mlagents_run.lessons

    def apply(self, trainer: BehaviorTrainer) -> None:
        if trainer.name in self._mlagents_run.saved:
            _resume_from_mlagents(trainer, self._mlagents_run)
        elif self._mlagents_run.saved:
            log.warning(f"{trainer.name} starts untrained: ML-Agents left no checkpoint of it.")
        elif origin := self._origins.get(trainer.settings.trainer.init_path or self._default or ""):
            _initialize(trainer, origin, f"behaviors.{trainer.name}." if trainer.name in self._listed else "")


def _open(location: str, root: Path, key: str) -> WeightSource:
    path = user_path(location)
    if path.is_file():
        try:
            return SavedRun.open(path)
        except DamagedCheckpoint:
            return MLAgentsCheckpoint.from_file(path)
    for folder in (RunFolder(root / path), RunFolder(path)):
        if Checkpoints(folder.checkpoints).paths():
            return SavedRun.open(folder.path)
        if mlagents.latest_checkpoints(folder):
            return MLAgentsCheckpoint.from_folder(folder)
        if not folder.exists() and mlagents.is_results_folder(folder.path):
            raise InputError(f"{folder.path} has no <Behavior>/{mlagents.LATEST} to start from.", key=key)
    return SavedRun.open(location, root)


def _weights(trainer: BehaviorTrainer, origin: WeightSource, behavior: str) -> dict[str, Any]:
    if isinstance(origin, SavedRun):
        return origin.weights(behavior)
    return translated(origin.saved[behavior], trainer.algorithm, list(trainer.settings.reward_signal))


def _initialize(trainer: BehaviorTrainer, origin: WeightSource, prefix: str) -> None:
    """`prefix` begins the keys that set this behavior's own settings."""
    # A lone behavior may have been renamed since.
    behavior = origin.behaviors[0] if len(origin.behaviors) == 1 else trainer.name
    if behavior not in origin.behaviors:
        log.warning(f"{trainer.name} starts untrained: {origin.location} has no such behavior.")
        return
    try:
        weights = trainer.algorithm.adapted(_weights(trainer, origin, behavior))
        misfits = load_what_fits(trainer.algorithm, weights)
    except InputError as error:
        raise InputError(f"{trainer.name} cannot start from {origin.location}: {error}") from None
    log.info(f"{trainer.name} starts from the weights in {origin.location}.")
    if misfits:
        if (rest := len(misfits) - _MISFITS_SHOWN) > 1:
            misfits[_MISFITS_SHOWN:] = [f"and {rest} more"]
        log.warning("these weights do not fit, and start untrained:" + "".join(f"\n  {m}" for m in misfits))
        if isinstance(origin, SavedRun) and (keys := _other_network(trainer, origin, behavior)):
            words = " ".join(prefix + key for key in keys)
            log.warning(f"{origin.location} has another network. To keep all its policy, set {words}")


def _other_network(trainer: BehaviorTrainer, origin: SavedRun, behavior: str) -> list[str]:
    """The overrides that would give the trainer the origin's network."""
    theirs, ours = (
        flatten(as_data(each.network)) for each in (origin.settings.behavior(behavior), trainer.settings)
    )
    changed = {key: value for key, value in theirs.items() if key not in ours or ours[key] != value}
    return [f"network.{key}={json.dumps(value)}" for key, value in changed.items()]


def _resume_from_mlagents(trainer: BehaviorTrainer, run: MLAgentsCheckpoint) -> None:
    """The step count continues only if the whole policy fits."""
    name, weights = trainer.name, _weights(trainer, run, trainer.name)
    try:
        require_same_shapes(trainer.algorithm.policy, under("policy", weights))
    except InputError as error:
        raise InputError(f"{name} cannot resume from ML-Agents' checkpoint: {error}") from None
    misfits = load_what_fits(trainer.algorithm, weights)
    trainer.step = trainer.summarized = trainer.updated = run.step(name)
    trainer.inherited_elo = run.elo(name)
    log.info(f"{name} resumes from ML-Agents' checkpoint at step {trainer.step:,}, which stays as it is.")
    if parts := dict.fromkeys(misfit.partition(".")[0] for misfit in misfits):
        log.warning(f"of {name}'s other networks, these start untrained: {', '.join(parts)}.")
