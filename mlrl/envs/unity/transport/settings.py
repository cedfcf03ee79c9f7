"""The keys of `env=unity` that say how players are launched, connected and restarted."""

from typing import Annotated, ClassVar
from uuid import UUID

from pydantic import Field

from mlrl.core.errors import InputError, setting_name
from mlrl.core.settings import BadKey, Count, CountOrAuto, Integer, Number, Positive, settings
from mlrl.core.specs import PixelOrder
from mlrl.envs.base import EnvSettings
from mlrl.envs.unity.protocol.messages import LAST_PORT
from mlrl.envs.unity.side_channels import SideChannel
from mlrl.utils.imports import import_trusted

_Int32 = Annotated[Integer, Field(ge=-1, lt=2**31)]
_Size = Annotated[Count, Field(lt=2**31)]
TimeScale = Annotated[Positive, Field(lt=2**31)]


@settings
class PlayerSettings(EnvSettings):
    evaluating: ClassVar[bool] = False

    num_envs: CountOrAuto = 1  # type: ignore[assignment]
    """Number of players to launch. `auto` adds players of a build without a window while that is faster."""
    path: str | None = None
    """Path of a Unity build, with or without its file extension. None connects to the Editor."""
    args: tuple[str, ...] = ()
    """Extra command-line arguments for the build."""
    port: Count | None = None
    """The first player's port. Further players use the following ports. None means 5004 for the Editor, and
    any free ports for a build."""
    host: str = "localhost"
    """The address to listen on. Anyone who can reach it can pose as the game."""
    num_areas: _Size = 1
    """Copies of the training area in each player, for scenes with a TrainingAreaReplicator."""
    time_scale: TimeScale = 20.0
    """How many times faster than real time the game runs. Unity raises anything below 1 to 1."""
    no_graphics: bool = False
    """Run without rendering. Camera sensors do not work in this mode."""
    no_graphics_monitor: bool = False
    """Render in the first player only."""
    width: _Int32 = 84
    """Width of a player's window, in pixels."""
    height: _Int32 = 84
    """Height of a player's window, in pixels."""
    quality_level: _Int32 = 5
    """An index into the project's quality settings."""
    target_frame_rate: _Int32 = -1
    """Unity's `Application.targetFrameRate`. -1 means as fast as it can."""
    capture_frame_rate: _Int32 = 60
    """Unity's `Time.captureFramerate`."""
    pixel_order: PixelOrder = "auto"
    """The pixel order of uncompressed images. `auto` means `channels_last` up to package 4.0.0, and
    `channels_first` after it. Set it if a git checkout of the package reports an outdated version."""
    timeout_wait: Positive = 60.0
    """Seconds to wait for a connection, and for a build's next decision."""
    max_lifetime_restarts: _Int32 = 10
    """Maximum number of restarts of each player. -1 means no limit."""
    restarts_rate_limit_n: _Int32 = 1
    """Maximum number of restarts of each player within `restarts_rate_limit_period_s`. -1 means no limit."""
    restarts_rate_limit_period_s: Number = 60.0
    """The period of `restarts_rate_limit_n`, in seconds. -1 disables that limit."""
    side_channels: tuple[str, ...] = ()
    """Custom side channels, as `module:Class` names of `SideChannel` subclasses."""

    def __post_init__(self) -> None:
        if self.path is None and self.initial_copies > 1:
            raise BadKey(
                "num_envs",
                f"{self.num_envs} players need a build. Give {setting_name('env.path')}, or use 1.",
            )
        if self.port and self.port + self.initial_copies - 1 > LAST_PORT:
            raise BadKey("port", f"{self.port} is too high: every player's port must be at most {LAST_PORT}")

    @property
    def initial_copies(self) -> int:
        return 1 if self.num_envs == "auto" else self.num_envs

    def side_channel_classes(self) -> list[type[SideChannel]]:
        return [_side_channel_class(location) for location in self.side_channels]


def _side_channel_class(location: str) -> type[SideChannel]:
    module, _, name = location.partition(":")
    if not (module and name):
        raise InputError(f"env.side_channels: '{location}' should be module:Class")
    kind = vars(import_trusted(module, "env.side_channels", location)).get(name)
    if isinstance(kind, type) and issubclass(kind, SideChannel) and isinstance(getattr(kind, "id", 0), UUID):
        return kind
    raise InputError(f"env.side_channels: '{location}' is not a subclass of SideChannel whose id is a UUID")
