"""The distributions from which an environment draws a parameter."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import asdict
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import PlainValidator

from mlrl.core.errors import suggest
from mlrl.core.settings import BadKey, Integer, NonNegative, Number, as_data, settings, validate


@settings
class Sampler(ABC):
    sampler_type: ClassVar[str]

    seed: Integer = -1
    """For Unity, which draws the values itself. -1 derives one from the run's seed."""

    @abstractmethod
    def draw(self, rng: np.random.Generator, count: int) -> np.ndarray: ...

    def as_data(self) -> Any:
        parameters = as_data(asdict(self))
        if self.seed == -1:
            del parameters["seed"]
        return {"sampler_type": self.sampler_type, "sampler_parameters": parameters}


@settings
class Constant(Sampler):
    sampler_type: ClassVar[str] = "constant"

    value: Number = 0.0

    def draw(self, rng: np.random.Generator, count: int) -> np.ndarray:
        return np.full(count, self.value)

    def as_data(self) -> Any:
        return self.value

    def __str__(self) -> str:
        return f"{self.value:g}"


@settings
class Uniform(Sampler):
    sampler_type: ClassVar[str] = "uniform"

    min_value: Number = 0.0
    max_value: Number = 1.0

    def __post_init__(self) -> None:
        if self.min_value > self.max_value:
            raise BadKey("min_value", f"{self.min_value:g} is above max_value, {self.max_value:g}")

    def draw(self, rng: np.random.Generator, count: int) -> np.ndarray:
        return rng.uniform(self.min_value, self.max_value, count)

    def __str__(self) -> str:
        return f"uniform from {self.min_value:g} to {self.max_value:g}"


@settings
class Gaussian(Sampler):
    sampler_type: ClassVar[str] = "gaussian"

    mean: Number = 1.0
    st_dev: NonNegative = 1.0

    def draw(self, rng: np.random.Generator, count: int) -> np.ndarray:
        return rng.normal(self.mean, self.st_dev, count)

    def __str__(self) -> str:
        return f"gaussian with mean {self.mean:g} and deviation {self.st_dev:g}"


@settings
class MultiRange(Sampler):
    """Uniform over several intervals, each picked in proportion to its width."""

    sampler_type: ClassVar[str] = "multirangeuniform"

    intervals: tuple[tuple[Number, Number], ...] = ((0.0, 1.0),)

    def __post_init__(self) -> None:
        if not self.intervals or any(low > high for low, high in self.intervals):
            raise BadKey("intervals", "give one or more [min, max] pairs, each with min at most max")

    def draw(self, rng: np.random.Generator, count: int) -> np.ndarray:
        low, high = np.array(self.intervals).T
        width = high - low
        picked = rng.choice(len(width), count, p=width / width.sum() if width.any() else None)
        return rng.uniform(low[picked], high[picked])

    def __str__(self) -> str:
        return "uniform over " + ", ".join(f"{low:g} to {high:g}" for low, high in self.intervals)


_TYPES: dict[str, type[Sampler]] = {
    kind.sampler_type: kind for kind in (Constant, Uniform, Gaussian, MultiRange)
}


@settings
class _SamplerSection:
    sampler_type: str
    sampler_parameters: dict[str, Any]


def to_sampler(data: Any) -> Sampler:
    """Build a sampler from a number, or from a `sampler_type` with its `sampler_parameters`."""
    if isinstance(data, Sampler):
        return data
    if not isinstance(data, Mapping):
        return validate(Constant, {"value": data})
    written = validate(_SamplerSection, data)
    if written.sampler_type not in _TYPES:
        kind = written.sampler_type
        raise BadKey("sampler_type", f"there is no sampler '{kind}'. {suggest(kind, _TYPES)}")
    return validate(_TYPES[written.sampler_type], written.sampler_parameters)


Sampled = Annotated[Sampler, PlainValidator(to_sampler)]
