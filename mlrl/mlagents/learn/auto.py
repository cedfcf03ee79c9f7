"""`--auto`: trains by the general recipe, keeping what an ML-Agents config says about the game."""

import logging
from copy import deepcopy
from dataclasses import dataclass, field

from mlrl.config.recipe import fitted
from mlrl.config.settings import JobSettings
from mlrl.config.tuned import TunedFiles
from mlrl.core.settings import as_data, parse
from mlrl.mlagents.config import schema
from mlrl.mlagents.config.sections import Data, only
from mlrl.runs.folder import RunFolder
from mlrl.training.settings import BehaviorSettings, TrainingSettings, training_settings
from mlrl.utils.merging import difference, merge

log = logging.getLogger("mlrl")

_KEPT = {
    "trainer": ("name", "max_steps", "steps_per_agent", "init_path", "save_replay_buffer"),
    "network": ("name", "memory", "deterministic", "goal_conditioning_type"),
}


@dataclass
class AutoConfig:
    settings: JobSettings
    """The translation of the config."""
    files: TunedFiles = field(default_factory=TunedFiles)

    def data(self) -> Data:
        """A complete config. A resumed run keeps the settings that it began with, whatever they came from."""
        config, saved = as_data(self.settings), None
        if self.settings.run.resume:
            folder = RunFolder(self.settings.run.path)
            if not (folder.exists() and folder.config_path.exists()):
                return config  # ML-Agents began this run.
            saved = training_settings(folder.config())
        shared = self._behavior(None, saved)
        own = {name: difference(shared, self._behavior(name, saved)) for name in self.settings.behaviors}
        return config | shared | {"behaviors": own}

    def announce(self) -> None:
        if self.settings.run.resume:
            if RunFolder(self.settings.run.path).exists():
                log.info("Keeping the hyperparameters that the run began with. Change one with --set.")
            return
        if self.files.used:
            log.info(
                f"Using the settings in {' and '.join(self.files.used)} for the hyperparameters and the "
                "network's size. Turn them off with --set tuned=none."
            )
        for name in self.settings.behaviors:
            trainer = self.settings.behavior(name).trainer.name
            if not TunedFiles(snapshot=self.files.snapshot).recipe(trainer):
                log.info(f"{name} keeps the config's settings, because {trainer} has no general recipe.")

    def _behavior(self, name: str | None, saved: TrainingSettings | None) -> Data:
        """None stands for the behaviors that are not listed."""
        own, run = as_data(self.settings.behavior(name or "")), self.settings.run
        if saved is None:
            recipe = self.files.recipe(own["trainer"]["name"])
        else:
            recipe = only(as_data(saved.behavior(name or "")), ("trainer", "network", "reward_signal"))
        if not recipe:
            return own
        kept = _about_the_game(own)
        if saved is not None:
            recipe["reward_signal"] = only(recipe["reward_signal"], own["reward_signal"])
        else:
            recipe = only(fitted(recipe, kept, name, as_data(run)), own)
            if run.init_from or own["trainer"]["init_path"]:
                recipe["network"] = own["network"] | recipe["network"]  # The initial weights must fit.
        return as_data(parse(BehaviorSettings, merge(recipe, kept), f"behaviors.{name}" if name else ""))


def _about_the_game(behavior: Data) -> Data:
    """A discount, summary interval or signal's normalisation at ML-Agents' default counts as not chosen."""
    kept = behavior | {group: only(behavior[group], keys) for group, keys in _KEPT.items()}
    trainer, signals = behavior["trainer"], deepcopy(behavior["reward_signal"])
    if trainer["steps_per_agent"] or trainer["summary_freq"] != schema.Behavior().summary_freq:
        kept["trainer"]["summary_freq"] = trainer["summary_freq"]
    if (extrinsic := signals.get("extrinsic")) and extrinsic["gamma"] == schema.ExtrinsicSignal().gamma:
        del extrinsic["gamma"]
    for network in (signal["network"] for signal in signals.values() if signal and signal.get("network")):
        del network["scale_free"]
        if not network["normalize"]:
            del network["normalize"]
    return kept | {"reward_signal": signals}
