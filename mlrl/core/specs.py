"""What a behavior's agents observe and how they act."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal, Self

PixelOrder = Literal["auto", "channels_first", "channels_last"]
"""The order of an uncompressed image's values in Unity's messages, which may differ from its stated shape."""


@dataclass(frozen=True)
class Sensor:
    """One observation: a vector (N,), an entity list (entities, features) or an image (C, H, W)."""

    shape: tuple[int, ...]
    name: str = ""
    dtype: Literal["float32", "uint8"] = "float32"
    """uint8 is for images, where 0 to 255 stands for 0 to 1."""
    goal: bool = False
    """Whether this is one of Unity's goal signals."""
    frames: int = field(default=1, compare=False)
    """How many frames a vector holds, oldest first, where its name does not say."""

    def __str__(self) -> str:
        return "x".join(map(str, self.shape))


@dataclass(frozen=True)
class ActionSpec:
    continuous: int = 0
    """How many continuous actions there are. An environment takes each in -1 to 1."""
    branches: tuple[int, ...] = ()
    """The number of choices in each discrete branch."""

    @property
    def choices(self) -> int:
        """The width of an action mask."""
        return sum(self.branches)

    @property
    def size(self) -> int:
        """Continuous actions plus branches."""
        return self.continuous + len(self.branches)

    def __str__(self) -> str:
        parts = [f"{self.continuous} continuous"] if self.continuous else []
        if self.branches:
            parts.append(f"branches {list(self.branches)}")
        return " and ".join(parts) or "none"


@dataclass(frozen=True)
class BehaviorSpec:
    sensors: tuple[Sensor, ...]
    actions: ActionSpec

    def fits(self, other: "BehaviorSpec") -> bool:
        """Whether the same network works for both specs. Sensor names are ignored."""
        shapes = [[sensor.shape for sensor in spec.sensors] for spec in (self, other)]
        return shapes[0] == shapes[1] and self.actions == other.actions

    def as_data(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        sensors = tuple(Sensor(**{**sensor, "shape": tuple(sensor["shape"])}) for sensor in data["sensors"])
        return cls(sensors, ActionSpec(data["actions"]["continuous"], tuple(data["actions"]["branches"])))

    def __str__(self) -> str:
        return f"observations [{', '.join(map(str, self.sensors))}], actions: {self.actions}"
