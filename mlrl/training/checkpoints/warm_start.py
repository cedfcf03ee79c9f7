"""What a behavior starts from when no checkpoint of this run holds it.

That is `run.init_from` or `trainer.init_path`, from either tool, or on a resume whatever ML-Agents left
in the run's folder.
"""

import json
import logging
from pathlib import Path
from typing import Any

from mlrl.core.errors import InputError, setting_name
from mlrl.core.settings import as_data, flatten
from mlrl.core.specs import BehaviorSpec
from mlrl.networks import PRESETS
from mlrl.runs import mlagents
from mlrl.runs.folder import RunFolder
from mlrl.training.behavior import BehaviorTrainer
from mlrl.training.checkpoints.growth.transfer import Growth
from mlrl.training.checkpoints.io import Checkpoints, DamagedCheckpoint
from mlrl.training.checkpoints.mlagents import MLAgentsCheckpoint
from mlrl.training.checkpoints.mlagents_shapes import saved_network, saved_spec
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
        self._fresh = fresh
        """Also true of a resume that found no checkpoint, and so starts again."""
        keys = dict.fromkeys(paths, "trainer.init_path") | {self._default: "run.init_from"}
        self._origins = {path: open_weights(path, root, key) for path, key in keys.items() if path and fresh}

    @property
    def lessons(self) -> dict[str, int]:
        """Those that ML-Agents had reached."""
        return self._mlagents_run.lessons

    def apply(self, trainer: BehaviorTrainer) -> None:
        origin = self._origins.get(trainer.settings.trainer.init_path or self._default or "")
        if origin or not self._fresh:
            trainer.untrained.discard()
        if trainer.name in self._mlagents_run.saved:
            _resume_from_mlagents(trainer, self._mlagents_run)
        elif self._mlagents_run.saved:
            log.warning(f"{trainer.name} starts untrained: ML-Agents left no checkpoint of it.")
        elif origin:
            _initialize(trainer, origin, f"behaviors.{trainer.name}." if trainer.name in self._listed else "")


def open_weights(location: str, root: Path, key: str | None = None) -> WeightSource:
    """A checkpoint or a run of either tool. `key` is the setting that names it."""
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


def network_of(origin: WeightSource, behavior: str) -> dict[str, Any]:
    """The `network` settings of the weights that a behavior starts from, as far as they are known."""
    name = _saved_behavior(origin, behavior)
    if name is None:
        return {}
    if isinstance(origin, SavedRun):
        return as_data(origin.network(name))
    return saved_network(origin.saved[name]["Policy"])


def _saved_behavior(origin: WeightSource, behavior: str) -> str | None:
    """A lone behavior may have been renamed since."""
    names = origin.behaviors
    return names[0] if len(names) == 1 else behavior if behavior in names else None


def _spec(origin: WeightSource, behavior: str, game: BehaviorSpec) -> BehaviorSpec:
    if isinstance(origin, SavedRun):
        return origin.spec(behavior)
    return saved_spec(origin.saved[behavior]["Policy"], origin.path(behavior), game)


def _weights(trainer: BehaviorTrainer, origin: WeightSource, behavior: str) -> dict[str, Any]:
    if isinstance(origin, SavedRun):
        return origin.weights(behavior)
    return translated(origin.saved[behavior], trainer.algorithm, list(trainer.settings.reward_signal))


def _initialize(trainer: BehaviorTrainer, origin: WeightSource, prefix: str) -> None:
    """`prefix` begins the keys that set this behavior's own settings."""
    behavior = _saved_behavior(origin, trainer.name)
    if behavior is None:
        log.warning(f"{trainer.name} starts untrained: {origin.location} has no such behavior.")
        return
    # A sequence model follows its vocabulary in `adapted`.
    old = trainer.spec if trainer.settings.trainer.sequential else _spec(origin, behavior, trainer.spec)
    growth = Growth.between(old, trainer.spec)
    overrides = _network_overrides(trainer, network_of(origin, behavior), growth)
    words = " ".join(setting_name("KEY=VALUE").replace("KEY=VALUE", prefix + each) for each in overrides)
    advice = words and f"{origin.location} has another network. To keep all its policy, set {words}"
    try:
        weights = trainer.algorithm.adapted(_weights(trainer, origin, behavior))
        misfits = load_what_fits(trainer.algorithm, growth.apply(trainer.algorithm, weights))
    except InputError as error:
        problem = f"{trainer.name} cannot start from {origin.location}: {error} {advice}"
        raise InputError(problem.rstrip()) from None
    log.info(f"{trainer.name} starts from the weights in {origin.location}.")
    if changes := growth.changes():
        log.info(f"Since then, {'; '.join(changes)}. What is new starts without effect.")
    # PopArt's statistics come from the first returns, so nothing is lost if the saved run had none.
    if misfits := [misfit for misfit in misfits if not misfit.startswith("popart.")]:
        if (rest := len(misfits) - _MISFITS_SHOWN) > 1:
            misfits[_MISFITS_SHOWN:] = [f"and {rest} more"]
        log.warning("these weights do not fit, and start untrained:" + "".join(f"\n  {m}" for m in misfits))
    if advice:
        log.warning(advice)


def _network_overrides(trainer: BehaviorTrainer, saved: dict[str, Any], growth: Growth) -> list[str]:
    """Those that would give the trainer the saved network. Weights can fit one that acts otherwise."""
    ours, theirs = flatten(as_data(trainer.settings.network.fitted(trainer.spec))), flatten(saved)
    kinds = {len(sensor.shape) for sensor in growth.old.sensors.values()}
    goals = any(growth.new.sensors[place].goal for place in growth.old.sensors)
    if not goals and any(sensor.goal for sensor in trainer.spec.sensors):
        theirs["goal_conditioning_type"], goals = "none", True  # A first goal would replace the last layer.
    matters = {
        "name": not {ours["name"], theirs.get("name")} <= set(PRESETS),
        "deterministic": False,
        "memory.sequence_length": False,
        "normalize": 1 in kinds or 2 in kinds,
        "entity_encode_type": 2 in kinds,
        "vis_encode_type": 3 in kinds,
        "goal_conditioning_type": goals,
    }
    changed = [key for key, value in theirs.items() if key not in ours or ours[key] != value]
    values = {key: json.dumps(theirs[key]).strip('"') for key in changed if matters.get(key, True)}
    return [f"network.{key}={value}" for key, value in values.items()]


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
