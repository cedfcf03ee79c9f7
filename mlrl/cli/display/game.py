"""Shows what the probes of `mlrl doctor` saw of a game."""

from mlrl.core.specs import ActionSpec
from mlrl.diagnosis.description import BehaviorDescription, Range
from mlrl.report.formatting import pluralize
from mlrl.training.diagnosis.probing import Examination

_PROBES = {"random": "Random play", "idle": "Idle play", "held": "Held actions", "single": "One action"}


def print_game(examination: Examination) -> None:
    steps, seconds = examination.steps, examination.seconds
    if seconds:
        print(f"Played {steps:,} steps in {seconds:.1f} s, at {steps / seconds:,.0f} steps a second.\n")
    for name, behavior in examination.behaviors.items():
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
