"""A whole job's settings: those of training, and of what lies around it."""

from dataclasses import field
from typing import Literal

from mlrl.core.settings import settings
from mlrl.tracking.settings import TrackingSettings
from mlrl.training.settings import TrainingSettings


@settings
class JobSettings(TrainingSettings):
    tracking: TrackingSettings = field(default_factory=TrackingSettings)
    tuned: Literal["auto", "none"] = "none"
    """`auto` lays conf/tuned/ under your own settings. Once composed they hold its values, and say `none`."""
