"""What a run's folder records about each behavior, as arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from mlrl.core.events import GROUP_REWARD, REWARD, SCORE, Score
from mlrl.diagnosis.run_checks import lesson_start
from mlrl.runs import mlagents
from mlrl.runs.curves import EMPTY, Curves, MetricSeries, read_curves
from mlrl.runs.folder import RunFolder
from mlrl.runs.records import BehaviorSummary, RunSummary
from mlrl.utils.merging import merge

RETURN = "return"
"""The curve of the training episodes' reward plus their group reward, which is what a score measures."""
EPISODE_LENGTH = "Environment/Episode Length"
LESSON = "Environment/Lesson Number/"


@dataclass(frozen=True)
class BehaviorHistory:
    name: str
    settings: Mapping[str, Any]
    """The run's config, with this behavior's own settings at the top level."""
    result: BehaviorSummary | None
    """None while the run trains, and after it was killed."""
    curves: Curves

    @property
    def steps(self) -> int:
        if self.result:
            return self.result.steps
        return max((int(curve.steps[-1]) for curve in self.curves.values()), default=0)

    @property
    def score(self) -> Score | None:
        result: Any = self.result
        if not (result and result.score is not None and result.score_episodes):
            return None
        counts = result.score_episodes, result.score_cut_episodes
        return Score(result.score, result.score_std, *counts, result.score_kind)

    @property
    def untrained(self) -> Score | None:
        baseline = self.result and self.result.untrained
        return Score(baseline.mean, baseline.std, baseline.episodes) if baseline else None

    @property
    def scored_by_win_rate(self) -> bool:
        if self.result and self.result.score is not None:
            return self.result.score_kind == "win_rate"
        env = self.settings.get("env", {})
        has_copy = env.get("eval_player", True) and (env.get("path", True) or env.get("eval_path"))
        return bool(
            has_copy and (self.settings.get("self_play") or self.settings.get("eval", {}).get("opponents"))
        )

    def lessons(self, parameter: str) -> Sequence[Mapping[str, Any]]:
        """Empty for a parameter that is only a number or a sampler."""
        curriculum = self.settings.get("curriculum", {}).get(parameter)
        return curriculum.get("lessons", ()) if isinstance(curriculum, Mapping) else ()

    @property
    def last_lesson_change(self) -> int:
        lessons = [curve for metric, curve in self.curves.items() if metric.startswith(LESSON)]
        return max((lesson_start(*curve) for curve in lessons), default=0)

    @property
    def progress(self) -> tuple[str, MetricSeries]:
        """The name and the points of the more detailed learning curve, since the last change of lesson.

        In self-play the opponent improves too, so only the evaluations show progress.
        """
        curves = {"training reward": self.curves[RETURN], "score": self.curves[SCORE]}
        if self.settings.get("self_play"):
            return "win rate", self.curves[SCORE] if self.scored_by_win_rate else EMPTY
        recent = {name: curve.after(self.last_lesson_change) for name, curve in curves.items()}
        return max(recent.items(), key=lambda item: len(item[1].steps))


@dataclass(frozen=True)
class RunHistory:
    folder: RunFolder
    config: Mapping[str, Any]
    overrides: Sequence[str]
    """What the user typed, without secrets."""
    summary: RunSummary | None
    behaviors: Mapping[str, BehaviorHistory]

    @classmethod
    def read(cls, folder: RunFolder) -> Self:
        config, summary, curves = folder.config(), folder.summary(), read_curves(folder)
        for each in curves.values():
            _add_return(each)
        results, own = summary.behaviors if summary else {}, config.get("behaviors") or {}
        behaviors = {
            name: BehaviorHistory(name, merge(config, own.get(name, {})), results.get(name), curves[name])
            for name in sorted({*results, *curves})
        }
        return cls(folder, config, folder.info().overrides, summary, behaviors)

    @property
    def from_mlagents_config(self) -> bool:
        return (self.folder.path / mlagents.CONFIGURATION).is_file()


def _add_return(curves: Curves) -> None:
    if REWARD in curves:
        (steps, rewards), shared = curves[REWARD], dict(zip(*curves[GROUP_REWARD], strict=True))
        curves[RETURN] = MetricSeries(steps, rewards + [shared.get(step, 0) for step in steps])
