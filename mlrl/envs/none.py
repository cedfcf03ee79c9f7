"""No game at all, for a trainer that learns from recordings."""

from pathlib import Path

from mlrl.core.errors import InputError
from mlrl.core.settings import settings
from mlrl.envs.base import Environment, EnvSettings


@settings
class NoGameSettings(EnvSettings):
    name: str = "none"

    def build(self, seed: int, logs: Path | None = None) -> Environment:
        raise InputError("env=none has no game to play. Name one, as in env=3dball or env=unity.")

    def for_evaluation(self, episodes: int) -> None:
        return None
