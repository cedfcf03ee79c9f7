"""Shows a run: a progress bar for each behavior in a terminal, and plain lines elsewhere."""

import math
from collections.abc import Callable, Iterable
from datetime import timedelta
from pathlib import Path
from time import monotonic

from rich.console import RenderableType
from rich.progress import BarColumn, Progress, TaskID, TextColumn
from rich.text import Text

from mlrl.cli.display.console import SavingConsole
from mlrl.core.errors import InputError
from mlrl.core.events import (
    ACCURACY,
    GROUP_REWARD,
    HELD_OUT_LOSS,
    REWARD,
    Ended,
    Evaluated,
    Event,
    LessonChanged,
    Progressed,
    Started,
    Summary,
    cut_note,
    info_note,
)
from mlrl.diagnosis.run_findings import COLLAPSED, NO_BETTER, NO_UPDATES, diagnose_run
from mlrl.diagnosis.run_history import RunHistory
from mlrl.runs.folder import RunFolder
from mlrl.runs.records import BehaviorSummary, Finding, RunSummary
from mlrl.training.checkpoints.io import Checkpoints

_EVALUATION_LINE_SECONDS = 5
_SAVED = {"interrupted": " and saved", "game_closed": ". Saved"}
_REASONS = {
    "max_steps": "Finished",
    "score": "Reached stop.score",
    "patience": "Stopped on a plateau (stop.patience)",
    "minutes": "Used its time (stop.minutes)",
    "interrupted": "Interrupted",
    "game_closed": "The game was closed",
    "error": "Failed",
}
_SCORED_ON = {
    "sampled": "episodes with sampled actions",
    "deterministic": "episodes with deterministic actions",
    "training": "training episodes, since the game cannot run twice. The model is the latest policy",
}


class _ProgressBars(Progress):
    gates: tuple[str, ...] = ()

    def get_renderables(self) -> Iterable[RenderableType]:
        yield from super().get_renderables()
        yield from map(Text, self.gates)


class RunConsole:
    """A listener. `resume_hint` gives the command that resumes a run folder, for a run that stops early."""

    def __init__(self, resume_hint: Callable[[Path], str]) -> None:
        self._resume_hint = resume_hint
        self._console = SavingConsole(markup=False, highlight=False, emoji=False, soft_wrap=True)
        self._bars = _ProgressBars(
            TextColumn("{task.description}", markup=False),
            BarColumn(bar_width=None),
            TextColumn("{task.fields[statistics]}", markup=False),
            console=self._console,
            transient=True,
            auto_refresh=False,
        )
        self._tasks: dict[str, TaskID] = {}
        self._first: dict[str, Progressed] = {}
        self._latest: dict[str, Progressed] = {}
        self._evaluation_shown = monotonic()

    def __call__(self, event: Event) -> None:
        echo = self._console.print
        match event:
            case Started(folder, resumed):
                echo(f"{'Resuming' if resumed else 'Training in'} {folder}")
            case Progressed():
                self._show_progress(event)
            case Summary(behavior, step, _, metrics) if HELD_OUT_LOSS in metrics:
                echo(f"{behavior}  step {step:,}  held-out loss {metrics[HELD_OUT_LOSS]:.4g}")
            case Summary(_, _, _, metrics) if ACCURACY in metrics:
                pass  # A sequence run has no episodes to report.
            case Summary(behavior, step, seconds, metrics, gates) if not self._console.is_terminal:
                reward = metrics[REWARD] + metrics.get(GROUP_REWARD, 0) if REWARD in metrics else None
                statistics = self._statistics(behavior, step, seconds, reward, event.unfinished_reward)
                echo(f"{behavior}  {statistics}")
                for gate in gates:
                    echo(f"  {gate}")
            case Evaluated(behavior, step, _, score, best) if score.held_out:
                echo(f"{behavior}  step {step:,}  {score.held_out}{'  (best)' if best else ''}")
            case Evaluated(behavior, step, _, score, best):
                echo(f"{behavior}  step {step:,}  score {score}{'  (best)' if best else ''}")
            case LessonChanged(parameter, number, name, value):
                echo(f"{parameter} is in lesson {number}, '{name}': {value}")
            case Ended(folder, _, summary):
                self.close()
                self._show_summary(folder, RunSummary(**summary))

    def close(self) -> None:
        if self._bars.live.is_started:
            self._bars.stop()

    def _show_progress(self, event: Progressed) -> None:
        behavior = event.behavior
        self._first.setdefault(behavior, event)
        self._latest[behavior] = event
        evaluating = f"step {event.step:,}  evaluating, {event.evaluation_steps:,} game steps so far"
        if not self._console.is_terminal:
            if not event.evaluation_steps:
                self._evaluation_shown = monotonic()
            elif monotonic() - self._evaluation_shown >= _EVALUATION_LINE_SECONDS:
                self._evaluation_shown = monotonic()
                self._console.print(f"{behavior}  {evaluating}")
            return
        if behavior not in self._tasks:
            self._tasks[behavior] = self._bars.add_task(behavior, total=event.max_steps, statistics="")
            self._bars.start()
        self._bars.gates = event.gates
        statistics = self._statistics(behavior, event.step, event.seconds, event.reward)
        statistics = evaluating if event.evaluation_steps else statistics
        self._bars.update(self._tasks[behavior], completed=event.step, statistics=statistics, refresh=True)

    def _statistics(
        self, behavior: str, step: int, seconds: float, reward: float | None, unfinished: float | None = None
    ) -> str:
        statistics = [f"step {step:,}"]
        if reward is not None:
            statistics.append(f"reward {reward:.4g}")
        elif unfinished is not None:
            statistics.append(f"reward {unfinished:.4g} so far in unfinished episodes")
        first = self._first.get(behavior)
        if first and step > first.step and seconds > first.seconds:
            rate, latest = (step - first.step) / (seconds - first.seconds), self._latest[behavior]
            left = min((latest.max_steps - step) / rate, (latest.max_seconds or math.inf) - seconds)
            statistics += [f"{rate:,.0f} steps/s", f"{timedelta(seconds=round(max(left, 0)))} left"]
        return "  ".join(statistics)

    def _show_summary(self, folder: Path, summary: RunSummary) -> None:
        echo, reason = self._console.print, summary.stop_reason or "error"
        ending = _REASONS.get(reason, f"Stopped ({reason})")
        if summary.unchanged:
            echo(f"{ending} before there was anything to save. {folder} is as it was.")
            return
        stepped = any(each.steps for each in summary.behaviors.values())
        saved = stepped and bool(Checkpoints(RunFolder(folder).checkpoints).paths())
        echo(f"{ending}{_SAVED.get(reason, '') if saved else ''} after {summary.seconds:,.1f} s.")
        if total := sum(summary.time_split.values()):
            echo("Time:   " + ", ".join(f"{part} {s / total:.0%}" for part, s in summary.time_split.items()))
        for name, behavior in summary.behaviors.items():
            if behavior.held_out:
                echo(f"Score:  {name} {behavior.held_out} over {behavior.score_episodes:,} items")
            elif behavior.score is not None:
                episodes = f"{behavior.score_episodes} {_SCORED_ON[behavior.score_from]}"
                what = "win rate " if behavior.score_kind == "win_rate" else ""
                score = f"{what}{behavior.score:.4g} (sd {behavior.score_std:.2g})"
                cut = cut_note(behavior.score_cut_episodes, behavior.score_episodes)
                echo(f"Score:  {name} {score}{cut} over {episodes}")
                if behavior.score_info:
                    echo(f"Info:   {info_note(behavior.score_info)}")
            self._show_models(folder, behavior, in_unity="unity_package" in summary.as_dict())
        for finding in _closing_findings(RunFolder(folder)):
            echo(f"Result: {finding.behavior}: {finding.message}")
        if stepped and (report := RunFolder(folder).report_path).exists():
            echo(f"Report: {report}")
        if summary.status != "finished" and saved and not summary.refused:
            echo(f"Resume: {self._resume_hint(folder)}")

    def _show_models(self, folder: Path, result: BehaviorSummary, *, in_unity: bool) -> None:
        echo = self._console.print
        if result.model:
            echo(f"Model:  {folder / result.model} ({result.model_is}, step {result.model_step:,})")
        if result.best_model:
            echo(f"Model:  {folder / result.best_model} (best, step {result.best_model_step or 0:,})")
        if (model := result.recommended_model) and (in_unity or result.best_model):
            echo(f"Unity:  Copy {folder / model} into Assets, and set it as Model in Behavior Parameters.")


def _closing_findings(folder: RunFolder) -> list[Finding]:
    """Those that say that a model has learned nothing, or lost it again. The report has the others."""
    try:
        findings = diagnose_run(RunHistory.read(folder))
    except (InputError, OSError):
        return []
    return [finding for finding in findings if finding.id in (NO_UPDATES, NO_BETTER, COLLAPSED)]
