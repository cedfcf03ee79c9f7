"""A run's report.html: its result, its findings, its curves and the settings that were changed."""

import dataclasses
import logging
from typing import Any

from mlrl.core.events import HELD_OUT_LOSS, SCORE, Ended, Event
from mlrl.core.settings import as_data, flatten
from mlrl.diagnosis.run_findings import ENTROPY, EXPLAINED_VARIANCE, SATURATED, describe_result, diagnose_run
from mlrl.diagnosis.run_history import EPISODE_LENGTH, LESSON, RETURN, BehaviorHistory, RunHistory
from mlrl.report.formatting import format_duration, format_value
from mlrl.report.html.frame import write_page
from mlrl.report.html.line_chart import LineChart, line_chart
from mlrl.runs.folder import RunFolder
from mlrl.runs.pending import DeferredListener
from mlrl.runs.records import by_severity
from mlrl.utils.redaction import redact_config

log = logging.getLogger("mlrl")
_HEALTH = {
    EPISODE_LENGTH: "Decisions in an episode.",
    "Self-play/ELO": "Rises while the policy beats its earlier versions.",
    ENTROPY: "How much the policy explores. It should fall slowly.",
    "Policy/Exploration Rate": "The share of random actions.",
    EXPLAINED_VARIANCE: "How well returns are predicted: 1 is perfect, and 0 is not at all.",
    "Losses/Value Loss": "It grows with the rewards, and should then level off.",
    "Losses/Q1 Loss": "It grows with the rewards, and should then level off.",
    "Policy/Approx KL": "How far an update moves the policy. Spikes mean too large updates.",
    "Policy/Clip Fraction": "The share of samples whose update was clipped.",
    "Policy/Gradient Norm": "The size of the gradients before clipping.",
    SATURATED: "The share of continuous actions at -1 or 1.",
    "Losses/Pretraining Loss": "How far the actions are from the demonstrations.",
    "Policy/Accuracy": "The share of training items that were predicted correctly.",
}
_NOT_SETTINGS = {"run.id", "run.root", "run.resume", "run.force", "run.reset"}
_ALWAYS_SHOWN = {"env.name", "trainer.name"}


class RunReportWriter(DeferredListener):
    """Writes the report when the run has ended, after its models and summary are safe."""

    def __init__(self, settings: Any) -> None:
        self._settings = settings

    def __call__(self, event: Event) -> None:
        if isinstance(event, Ended):
            try:
                write_run_report(RunFolder(event.folder), self._settings)
            except Exception as error:  # A report is never worth failing a run for.
                log.warning(f"the run has no report: {error}")


def write_run_report(folder: RunFolder, settings: Any) -> None:
    run = RunHistory.read(folder)
    write_page(
        "run.html",
        folder.report_path,
        name=folder.path.name,
        run=run,
        duration=format_duration(run.summary.seconds) if run.summary else "",
        results=[describe_result(behavior) for behavior in run.behaviors.values()],
        findings=by_severity(diagnose_run(run)),
        learning={name: _learning_chart(behavior) for name, behavior in run.behaviors.items()},
        health={name: _health_charts(behavior) for name, behavior in run.behaviors.items()},
        settings=changed_settings(settings),
    )


def changed_settings(settings: Any) -> dict[str, tuple[str, str]]:
    """By key, the value without secrets, and the default if there is one."""
    values, defaults = flatten(redact_config(as_data(settings))), flatten(_defaults(settings))
    defaults = {key: value for key, value in defaults.items() if key not in _ALWAYS_SHOWN}
    return {
        key: (format_value(value), format_value(defaults[key]) if key in defaults else "")
        for key, value in values.items()
        if key not in _NOT_SETTINGS and (key not in defaults or value != defaults[key])
    }


def _defaults(settings: Any) -> dict[str, Any]:
    """The defaults of the classes that were chosen, so that SAC is compared with SAC and not with PPO."""
    defaults = {}
    for field in dataclasses.fields(settings):
        value, factory = getattr(settings, field.name), field.default_factory
        default = field.default if factory is dataclasses.MISSING else factory()
        if dataclasses.is_dataclass(value) and default is not None:
            defaults[field.name] = _defaults(value)
        elif default is not dataclasses.MISSING:
            defaults[field.name] = as_data(default)
    return defaults


def _learning_chart(behavior: BehaviorHistory) -> LineChart | None:
    curves = {"Training episodes": behavior.curves[RETURN], "Evaluations": behavior.curves[SCORE]}
    title, untrained = "Return of an episode", behavior.untrained
    if HELD_OUT_LOSS in behavior.curves:
        title, curves = "Loss", {"Held-out data": behavior.curves[HELD_OUT_LOSS]}
    elif behavior.scored_by_win_rate:
        title, curves = "Win rate", {"Evaluations": behavior.curves[SCORE]}
    return line_chart(title, curves, behavior.steps, untrained.mean if untrained else None)


def _health_charts(behavior: BehaviorHistory) -> list[tuple[LineChart, str]]:
    """Each chart with its caption."""
    metrics = {metric: (metric.partition("/")[2], caption) for metric, caption in _HEALTH.items()}
    if behavior.scored_by_win_rate:
        metrics = {RETURN: ("Training Reward", "It depends on the opponent too.")} | metrics
    for metric in behavior.curves:
        if metric.startswith(LESSON) and behavior.lessons(parameter := metric.removeprefix(LESSON)):
            metrics[metric] = f"Lesson of {parameter}", "The reward may drop when a lesson ends."
    return [
        (chart, caption)
        for metric, (title, caption) in metrics.items()
        if (chart := line_chart(title, {title: behavior.curves[metric]}, behavior.steps))
    ]
