"""The keys of `env=unity`."""

import dataclasses
import logging
from collections.abc import Callable
from pathlib import Path, PureWindowsPath
from typing import Any, ClassVar

from mlrl.core.errors import MlrlError
from mlrl.core.settings import settings
from mlrl.core.specs import PixelOrder
from mlrl.envs.base import Environment, EnvSettings
from mlrl.envs.random_play import play_randomly
from mlrl.envs.unity.protocol.decode import package_order
from mlrl.envs.unity.protocol.messages import LAST_PORT
from mlrl.envs.unity.transport.builds import require_complete
from mlrl.envs.unity.transport.fingerprint import fingerprint
from mlrl.envs.unity.transport.process import find_program
from mlrl.envs.unity.transport.settings import PlayerSettings, TimeScale

logger = logging.getLogger("mlrl")
_MAX_AUTO_PLAYERS = 32
_LEARNING_CORES = 0.5


@settings
class UnitySettings(PlayerSettings):
    external: ClassVar[bool] = True
    needs_model: ClassVar[bool] = True

    name: str = "unity"
    eval_player: bool = True
    """Whether to launch a separate player for evaluation. If false, the score comes from training
    episodes."""
    eval_path: str | None = None
    """A different build to use for evaluation. None means `path`."""
    eval_time_scale: TimeScale | None = None
    """The time scale during evaluation. None means `time_scale`."""

    def build(self, seed: int, logs: Path | None = None) -> Environment:
        from mlrl.envs.unity.environment import UnityEnvironment

        self.check()
        if self.num_envs == "auto" and self.path and self.eval_player and not self._headless:
            logger.info("env.num_envs=auto: using 1 player, since it has a window. See env.no_graphics.")
        return UnityEnvironment(self, seed, logs)

    def measure_copies(self, runs: int, interrupted: Callable[[], bool]) -> int:
        """Play at random until `num_envs=auto` has chosen a number for each of `runs` that play at once."""
        from mlrl.envs.unity.environment import UnityEnvironment
        from mlrl.envs.unity.player_count import PlayerCount

        count = PlayerCount(self.max_copies, runs, _LEARNING_CORES)
        try:
            with UnityEnvironment(dataclasses.replace(self, port=None), 0, None, count) as environment:
                frames = play_randomly(environment)
                while not (count.settled or interrupted()):
                    next(frames)
        except MlrlError:  # The runs report it, with the player's log in their folders.
            count.settle("the game failed")
        return count.kept

    @property
    def max_copies(self) -> int:
        """A game that is not to run twice at once, or that opens windows, gets one player."""
        if self.num_envs == "auto" and self.path and self.eval_player and self._headless:
            return min(_MAX_AUTO_PLAYERS, LAST_PORT + 1 - (self.port or 0))
        return self.initial_copies

    @property
    def _headless(self) -> bool:
        return self.no_graphics or self.no_graphics_monitor or "-batchmode" in map(str.lower, self.args)

    def check(self) -> None:
        for key, path in (("env.path", self.path), ("env.eval_path", self.eval_path)):
            if path is not None:
                require_complete(find_program(path, key), key)
        self.side_channel_classes()

    def fingerprint(self) -> str | None:
        return None if self.path is None else fingerprint(find_program(self.path))

    def for_evaluation(self, episodes: int) -> EnvSettings | None:
        path = self.eval_path or self.path
        if path is None or not self.eval_player:
            return None
        changes: dict[str, Any] = {
            "path": path,
            "num_envs": 1,
            "port": None,
            "host": "localhost",
            "time_scale": self.eval_time_scale or self.time_scale,
            "no_graphics": self.no_graphics or self.no_graphics_monitor,
        }
        return _EvaluationSettings(**dataclasses.asdict(self) | changes)

    def image_order(self, package: str = "") -> PixelOrder:
        return package_order(package, self.pixel_order)

    @property
    def label(self) -> str:
        return self.name if self.path is None else PureWindowsPath(self.path.strip()).stem or self.name


@settings
class _EvaluationSettings(UnitySettings):
    evaluating: ClassVar[bool] = True


def is_editor(env: EnvSettings) -> bool:
    return isinstance(env, UnitySettings) and env.path is None
