"""Shows what `mlrl doctor` saw of a game, and its findings."""

import shutil
import textwrap
from collections import Counter
from collections.abc import Mapping, Sequence

from mlrl.core.specs import ActionSpec
from mlrl.diagnosis.description import BehaviorDescription, Range
from mlrl.report.formatting import pluralize
from mlrl.runs.records import Finding

_MAX_WIDTH = 110
_PROBES = {"random": "Random play", "idle": "Idle play", "held": "Held actions", "single": "One action"}


def print_findings(findings: Sequence[Finding]) -> None:
    """A paragraph for each finding, and a closing count."""
    width = min(shutil.get_terminal_size().columns, _MAX_WIDTH)
    for finding in findings:
        print(f"{finding.severity}: {finding.id}" + (f" ({finding.behavior})" if finding.behavior else ""))
        lines = textwrap.wrap(finding.message, width - 2, break_long_words=False, break_on_hyphens=False)
        print(*(f"  {line}" for line in lines), sep="\n", end="\n\n")
    counts = Counter(finding.severity for finding in findings)
    listed = ", ".join(pluralize(count, severity) for severity, count in counts.items())
    print(f"Found {listed}." if findings else "No problems found.")


def print_game(steps: int, seconds: float, behaviors: Mapping[str, BehaviorDescription]) -> None:
    if seconds:
        print(f"Played {steps:,} steps in {seconds:.1f} s, at {steps / seconds:,.0f} steps a second.\n")
    for name, behavior in behaviors.items():
        print(f"{name}, with {pluralize(behavior.agents, 'agent')}")
        for label, text in _lines(behavior):
            print(f"  {label + ':':<15}{text}")
        print()


def _lines(behavior: BehaviorDescription) -> list[tuple[str, str]]:
    lines = []
    for number, sensor in enumerate(behavior.sensors):
        name, shape = f"'{sensor.name}', " * bool(sensor.name), "x".join(map(str, sensor.shape))
        kind = ("values", "entity list", "image")[len(sensor.shape) - 1]
        lines.append((f"Sensor {number}", f"{name}{shape} {kind}, {_span(sensor.values)}"))
    lines.append(("Actions", str(ActionSpec(behavior.continuous_actions, behavior.branches))))
    episodes = "none ended"
    if lengths := behavior.episode_lengths:
        episodes = (
            f"{lengths.count:,} ended, {behavior.truncated_share:.0%} of them at a time limit, "
            f"after {_span(lengths)} decisions (mean {lengths.mean:.4g})"
        )
    lines.append(("Episodes", episodes))
    lines.append(
        ("Rewards", f"{_span(behavior.rewards)}, and not 0 in {behavior.rewarded_share:.1%} of steps")
    )
    for probe, label in _PROBES.items():
        text = "finished no episode"
        if scores := behavior.scores[probe]:
            text = f"scores {scores.mean:.4g} ({_span(scores)}) over {pluralize(scores.count, 'episode')}"
        lines.append((label, text))
    return lines


def _span(values: Range | None) -> str:
    if values is None:
        return "empty"
    return (
        f"{values.low:.4g} to {values.high:.4g}" if values.low < values.high else f"exactly {values.low:.4g}"
    )
