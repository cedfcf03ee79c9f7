"""Moves each environment parameter through its lessons."""

import logging
from collections import deque
from collections.abc import Collection, Mapping
from statistics import fmean
from typing import Any

from mlrl.core.errors import InputError, suggest
from mlrl.core.events import SCORE, LessonChanged
from mlrl.core.samplers import Sampler
from mlrl.training.lessons import MEASURES, CompletionCriteria, ParameterCurriculum
from mlrl.training.rollout.episodes import Episodes

log = logging.getLogger("mlrl")
_OWN_METRICS = ("Environment/", "Evaluation/", "Losses/", "Policy/", "Self-play/")


class Curriculum:
    """When any lesson ends, the measurements of all parameters are cleared, since the game has changed."""

    def __init__(self, curricula: Mapping[str, ParameterCurriculum]) -> None:
        self.curricula = curricula
        self.lessons = {name: parameter_curriculum.start for name, parameter_curriculum in curricula.items()}
        lengths = [
            criterion.min_lesson_length
            for parameter_curriculum in curricula.values()
            for criterion in parameter_curriculum.criteria
        ]
        self._capacity = max([1, *lengths])
        self._returns: dict[str, dict[str, deque[float]]] = {}
        self._measures: dict[str, dict[str, float]] = {}
        self._smoothed: dict[str, float] = {}
        self._logged: dict[str, set[str]] = {}

    @property
    def parameters(self) -> dict[str, Sampler]:
        return {name: self.curricula[name].lessons[lesson].value for name, lesson in self.lessons.items()}

    @property
    def waiting(self) -> dict[str, CompletionCriteria]:
        """The completion criteria of each parameter that is not in its last lesson."""
        curricula = self.curricula
        return {
            name: curricula[name].criteria[at]
            for name, at in self.lessons.items()
            if at < len(curricula[name].criteria)
        }

    def add_episodes(self, behavior: str, episodes: Episodes) -> None:
        returns = self._returns.setdefault(behavior, {})
        for measure, values in (("reward", episodes.reward), ("group_reward", episodes.group_reward)):
            returns.setdefault(measure, deque(maxlen=self._capacity)).extend(values.tolist())
            self._measures.setdefault(behavior, {})[measure] = fmean(returns[measure])

    def add_metrics(self, behavior: str, metrics: Mapping[str, float]) -> None:
        self._measures.setdefault(behavior, {}).update(metrics)
        self._logged.setdefault(behavior, {SCORE}).update(metrics)

    def advance(self, progress: Mapping[str, float]) -> tuple[list[LessonChanged], bool]:
        """End the lessons whose criteria are met, given each behavior's share of its steps.

        Returns the new lessons, and whether the game must be reset.
        """
        for behavior, share in progress.items():
            self._measures.setdefault(behavior, {})["progress"] = share
        completed = {
            name: criterion for name, criterion in self.waiting.items() if self._is_met(name, criterion)
        }
        for name in completed:
            self.lessons[name] += 1
        if completed:
            self._returns, self._measures, self._smoothed = {}, {}, {}
        return [self.lesson(name) for name in completed], any(
            criterion.require_reset for criterion in completed.values()
        )

    def lesson(self, parameter: str) -> LessonChanged:
        number = self.lessons[parameter]
        lesson = self.curricula[parameter].lessons[number]
        return LessonChanged(parameter, number, lesson.name or f"Lesson{number}", str(lesson.value))

    def describe(self) -> tuple[str, ...]:
        """How far each unfinished lesson is from its completion criteria."""
        lines = []
        for name, criterion in self.waiting.items():
            value, episodes = self._reading(criterion)
            now = "not measured yet" if value is None else f"{value:.4g}"
            needs = f"{'below' if criterion.below else 'above'} {criterion.threshold:g}"
            short = (
                f", {episodes} of {criterion.min_lesson_length} episodes"
                if episodes < criterion.min_lesson_length
                else ""
            )
            lines.append(
                f"{name}, lesson '{self.lesson(name).name}': {criterion.measure} {now}, needs {needs}{short}"
            )
        return tuple(lines)

    def require_measurable(self, behavior: str, behaviors: Collection[str], listed: Collection[str]) -> None:
        """Refuse criteria that could never be met. Call it once `behavior` has logged a full summary.

        A game may report its own statistic only in a later lesson, so that is asked for only when it is due.
        A behavior that the config has `listed` may appear at any time.
        """
        logged = self._logged.get(behavior, set())
        for name, parameter_curriculum in self.curricula.items():
            for number, criterion in list(enumerate(parameter_curriculum.criteria))[self.lessons[name] :]:
                key = f"curriculum.{name}.lessons.{number}.completion_criteria"
                if criterion.behavior is None and len(behaviors) > 1:
                    raise InputError(
                        f"say whose results count: {', '.join(behaviors)}.", key=f"{key}.behavior"
                    )
                if criterion.behavior is not None and criterion.behavior not in (*behaviors, *listed):
                    hint = suggest(criterion.behavior, behaviors)
                    raise InputError(
                        f"the game has no behavior '{criterion.behavior}'. {hint}", key=f"{key}.behavior"
                    )
                due = number == self.lessons[name] or criterion.measure.startswith(_OWN_METRICS)
                if (
                    due
                    and criterion.behavior in (None, behavior)
                    and criterion.measure not in {*MEASURES, *logged}
                ):
                    hint = suggest(criterion.measure, [*MEASURES, *logged])
                    raise InputError(
                        f"{behavior} logs no metric '{criterion.measure}'. {hint}", key=f"{key}.measure"
                    )

    def _reading(self, criterion: CompletionCriteria) -> tuple[float | None, int]:
        """The measure's value, and the number of episodes in this lesson so far."""
        behavior = criterion.behavior or next(iter(self._measures), "")
        episodes = len(self._returns.get(behavior, {}).get("reward", ()))
        return self._measures.get(behavior, {}).get(criterion.measure), episodes

    def _is_met(self, name: str, criterion: CompletionCriteria) -> bool:
        value, episodes = self._reading(criterion)
        if value is None or episodes < criterion.min_lesson_length:
            return False
        if criterion.signal_smoothing and criterion.measure in ("reward", "group_reward"):
            # ML-Agents starts this blend from 0, which passes a negative threshold early.
            value = self._smoothed[name] = 0.25 * self._smoothed.get(name, value) + 0.75 * value
        return value < criterion.threshold if criterion.below else value > criterion.threshold

    def state_dict(self) -> dict[str, Any]:
        return {
            "lessons": self.lessons,
            "returns": {
                name: {key: list(kept) for key, kept in own.items()} for name, own in self._returns.items()
            },
            "measures": self._measures,
            "smoothed": self._smoothed,
            "logged": {name: sorted(metrics) for name, metrics in self._logged.items()},
        }

    def move_to(self, lessons: Mapping[str, int]) -> None:
        """The lessons may have been edited since: a parameter keeps its number, or takes its last lesson."""
        for name, parameter_curriculum in self.curricula.items():
            self.lessons[name] = min(
                lessons.get(name, parameter_curriculum.start), len(parameter_curriculum.lessons) - 1
            )

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.move_to(state["lessons"])
        self._returns = {
            name: {key: deque(kept, self._capacity) for key, kept in own.items()}
            for name, own in state["returns"].items()
        }
        self._measures, self._smoothed = state["measures"], state["smoothed"]
        self._logged = {name: set(metrics) for name, metrics in state["logged"].items()}
