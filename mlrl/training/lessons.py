"""The settings of a curriculum, in the form of ML-Agents' `environment_parameters`."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Annotated, Any

from pydantic import Field, PlainValidator

from mlrl.core.samplers import Sampled, to_sampler
from mlrl.core.settings import BadKey, CountOrZero, Number, as_data, settings, validate

MEASURES = ("reward", "group_reward", "progress")


@settings
class CompletionCriteria:
    behavior: str | None = None
    """The behavior whose results count. It may be left out when the game has one behavior."""
    measure: str = "reward"
    """`reward`, `group_reward`, `progress` (steps over `max_steps`), or the name of any logged metric."""
    threshold: Number = 0.0
    """The lesson ends when the measure is above this."""
    below: bool = False
    """End it when the measure is below the threshold instead."""
    min_lesson_length: CountOrZero = 0
    """The minimum number of episodes. Rewards are averaged over the largest such number of any lesson."""
    signal_smoothing: bool = True
    """Whether the reward is smoothed: 0.75 of the new value and 0.25 of the previous one."""
    require_reset: bool = False
    """Whether every episode starts again when the lesson ends."""

    def __post_init__(self) -> None:
        if self.measure == "progress" and not 0 <= self.threshold <= 1:
            raise BadKey("threshold", f"{self.threshold:g} is outside 0 to 1, the range of progress")
        near = get_close_matches(self.measure.lower(), MEASURES, n=1, cutoff=0.8)
        if near and self.measure not in MEASURES:
            raise BadKey("measure", f"there is no measure '{self.measure}'. Did you mean '{near[0]}'?")


@settings
class Lesson:
    name: str = ""
    value: Sampled
    """A number, or a `sampler_type` with its `sampler_parameters`."""
    completion_criteria: CompletionCriteria | None = None
    """Needed on all but the last lesson, which never ends."""


@settings
class ParameterCurriculum:
    """The lessons of one environment parameter."""

    lessons: Annotated[tuple[Lesson, ...], Field(min_length=1)]
    start: CountOrZero = 0
    """The lesson that a new run begins with."""

    def __post_init__(self) -> None:
        if self.start >= len(self.lessons):
            raise BadKey("start", f"{self.start} is past the last lesson, {len(self.lessons) - 1}")
        for index, lesson in enumerate(self.lessons[:-1]):
            if lesson.completion_criteria is None:
                raise BadKey(f"lessons.{index}", "needs completion_criteria, as all lessons but the last do")

    @property
    def criteria(self) -> list[CompletionCriteria]:
        return [lesson.completion_criteria for lesson in self.lessons[:-1] if lesson.completion_criteria]

    def as_data(self) -> Any:
        first = self.lessons[0]
        if len(self.lessons) == 1 and not first.name and not first.completion_criteria:
            return as_data(first.value)
        return {"lessons": as_data(self.lessons)} | ({"start": self.start} if self.start else {})


def _to_curriculum(data: Any) -> ParameterCurriculum:
    if isinstance(data, ParameterCurriculum):
        return data
    if isinstance(data, Mapping) and not {"sampler_type", "sampler_parameters"} & data.keys():
        return validate(
            ParameterCurriculum,
            {"lessons" if key == "curriculum" else key: item for key, item in data.items()},
        )
    return ParameterCurriculum(lessons=(Lesson(value=to_sampler(data)),))


CurriculumField = Annotated[ParameterCurriculum, PlainValidator(_to_curriculum)]
"""A number, a sampler, or `lessons` (which may be spelt `curriculum`)."""
