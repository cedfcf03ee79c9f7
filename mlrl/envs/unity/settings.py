"""The keys of `env=unity`."""

import dataclasses
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any, ClassVar
from uuid import UUID

from pydantic import Field

from mlrl.core.errors import InputError, setting_name
from mlrl.core.settings import BadKey, Count, Integer, Number, Positive, settings
from mlrl.core.specs import PixelOrder
from mlrl.envs.base import Environment, EnvSettings
from mlrl.envs.imports import import_trusted
from mlrl.envs.unity.protocol.decode import package_order
from mlrl.envs.unity.protocol.messages import LAST_PORT
from mlrl.envs.unity.side_channels import SideChannel
from mlrl.envs.unity.transport.builds import require_whole
from mlrl.envs.unity.transport.process import find_program

_Int32 = Annotated[Integer, Field(ge=-1, lt=2**31)]
_Size = Annotated[Count, Field(lt=2**31)]
_Scale = Annotated[Positive, Field(lt=2**31)]


@settings
class UnitySettings(EnvSettings):
    evaluating: ClassVar[bool] = False

    name: str = "unity"
    path: str | None = None
    """A build, with or without its suffix. None means the Editor."""
    args: tuple[str, ...] = ()
    """More arguments for the build."""
    port: Count | None = None
    """The first player's port; each further one takes the next. None means 5004 for the Editor, and any
    free ports for a build."""
    host: str = "localhost"
    """The address to listen on. Whoever can reach it can pose as the game."""
    num_areas: _Size = 1
    """Copies of the training area in each player, for scenes with a TrainingAreaReplicator."""
    time_scale: _Scale = 20.0
    """How many times faster than real time the game runs. Unity raises anything below 1 to 1."""
    no_graphics: bool = False
    """Run without rendering, which leaves camera sensors blind."""
    no_graphics_monitor: bool = False
    """Render in the first player only."""
    width: _Int32 = 84
    """Of a player's window, in pixels."""
    height: _Int32 = 84
    """Of a player's window, in pixels."""
    quality_level: _Int32 = 5
    """An index into the project's quality settings."""
    target_frame_rate: _Int32 = -1
    """Unity's `Application.targetFrameRate`. -1 means as fast as it can."""
    capture_frame_rate: _Int32 = 60
    """Unity's `Time.captureFramerate`."""
    pixel_order: PixelOrder = "auto"
    """How the game sends uncompressed images. `auto` means `channels_last` up to package 4.0.0, and
    `channels_first` after it. Set it for a checkout of the package whose version number misleads."""
    timeout_wait: Positive = 60.0
    """Seconds to wait for a connection, and for a build's next decision."""
    max_lifetime_restarts: _Int32 = 10
    """How often each player may be restarted. -1 means without limit."""
    restarts_rate_limit_n: _Int32 = 1
    """How often each player may be restarted within the period below. -1 means without limit."""
    restarts_rate_limit_period_s: Number = 60.0
    """In seconds. -1 lifts the limit too."""
    eval_player: bool = True
    """Whether to launch a player for evaluation. Without one, the score is that of the training episodes."""
    eval_path: str | None = None
    """Another build to evaluate in. None means `path`."""
    eval_time_scale: _Scale | None = None
    """The time scale of evaluation. None means `time_scale`."""
    side_channels: tuple[str, ...] = ()
    """Subclasses of `SideChannel` for the game's own channels, each as `module:Class`."""

    def __post_init__(self) -> None:
        if self.path is None and self.num_envs > 1:
            raise BadKey(
                "num_envs",
                f"{self.num_envs} players need a build. Give {setting_name('env.path')}, or use 1.",
            )
        if self.port and self.port + self.num_envs - 1 > LAST_PORT:
            raise BadKey("port", f"{self.port} is too high: every player's port must be at most {LAST_PORT}")

    def build(self, seed: int, logs: Path | None = None) -> Environment:
        from mlrl.envs.unity.environment import UnityEnvironment

        self.check()
        return UnityEnvironment(self, seed, logs)

    def check(self) -> None:
        for key, path in (("env.path", self.path), ("env.eval_path", self.eval_path)):
            if path is not None:
                require_whole(find_program(path, key), key)
        self.side_channel_classes()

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

    def side_channel_classes(self) -> list[type[SideChannel]]:
        return [_side_channel_class(location) for location in self.side_channels]


@settings
class _EvaluationSettings(UnitySettings):
    evaluating: ClassVar[bool] = True


def is_editor(env: EnvSettings) -> bool:
    return isinstance(env, UnitySettings) and env.path is None


def _side_channel_class(location: str) -> type[SideChannel]:
    module, _, name = location.partition(":")
    if not (module and name):
        raise InputError(f"env.side_channels: '{location}' should be module:Class")
    kind = vars(import_trusted(module, "env.side_channels", location)).get(name)
    if isinstance(kind, type) and issubclass(kind, SideChannel) and isinstance(getattr(kind, "id", 0), UUID):
        return kind
    raise InputError(f"env.side_channels: '{location}' is not a subclass of SideChannel whose id is a UUID")
