"""The settings of a job: those of training, plus tracking."""

from dataclasses import field
from typing import Literal

from mlrl.core.settings import settings
from mlrl.tracking.settings import TrackingSettings
from mlrl.training.settings import TrainingSettings


@settings
class JobSettings(TrainingSettings):
    tracking: TrackingSettings = field(default_factory=TrackingSettings)
    tuned: Literal["auto", "general", "none"] = "none"
    """`auto` applies the game's file of conf/tuned/ below your own settings, or else the general recipe.
    `general` always applies the recipe. Saved configs say `none`."""
