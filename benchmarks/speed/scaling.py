"""How mlrl's time and memory grow with agents, players, buffer, steps and evaluation. All are over gRPC."""

from collections.abc import Callable, Mapping
from statistics import median
from typing import Any

from unity import UnityWork

Measure = Callable[[str, UnityWork], Mapping[str, Any]]
_ONLY_TRAINING = ("tracking=none", "eval.interval=0", "env.eval_player=false")


def _noise(steps: int, players: int = 1, buffer: int = 10_240, **game: float) -> UnityWork:
    """ML-Agents' default PPO settings, which are those of this config."""
    changes = {"hyperparameters": {"buffer_size": buffer}, "summary_freq": 50_000}
    noise = {"name": "noise", **game}
    return UnityWork("ppo/VisualFoodCollector.yaml", noise, steps, changes, players, _ONLY_TRAINING)


_TENFOLD = {
    "agents": (_noise(21_000, agents=50), _noise(210_000, agents=500)),
    "players": (_noise(21_000, agents=50), _noise(210_000, players=10, agents=50)),
    "buffer": (_noise(21_000, agents=100), _noise(210_000, buffer=102_400, agents=100)),
}


def scaling(measure: Measure) -> bool:
    held = True
    for what, works in _TENFOLD.items():
        small, large = (measure(f"{what}-{size}", work) for size, work in zip((1, 10), works, strict=True))
        time, memory = large["seconds"] / small["seconds"], large["peak"] / small["peak"]
        held &= max(time, memory) <= 10
        print(f"Ten times the {what}, and so the steps: {time:.1f} times the time, {memory:.1f} the memory.")
    one, eight = (measure(f"slow-{n}", _noise(11_000 * n, n, agents=12, pause=0.01)) for n in (1, 8))
    gain = eight["rate"] / one["rate"]
    print(f"Players that take 10 ms: one gives {one['rate']:,.0f} steps/s, and eight {gain:.1f}x that.")
    return held and gain >= 6


def evaluation(measure: Measure) -> bool:
    """The closing evaluations follow the last step, so only the whole process includes them."""
    held = True
    for pause in (0, 4):
        game = {"name": "3dball", "agents": 12, "pause": pause / 1000}
        default, without = (
            measure(f"evaluation-{pause}-{name}", UnityWork("ppo/3DBall.yaml", game, 60_000, overrides=words))
            for name, words in (("default", ()), ("off", ("env.eval_player=false",)))
        )
        cost = 1 - default["rate"] / without["rate"]
        whole = 1 - without["process_seconds"] / default["process_seconds"]
        held &= max(cost, whole) <= 0.1
        print(
            f"On a player that waits {pause} ms a step, evaluation costs {cost:.0%} of the steps per second, "
            f"and {whole:.0%} of the whole process."
        )
    return held


def endurance(measure: Measure) -> bool:
    trace = measure("endurance", _noise(5_000_000, agents=500, turnover=0.02))["trace"]
    fifth = len(trace) // 5
    levels = [median(trace[index * fifth : (index + 1) * fifth]) for index in range(5)]
    print(
        "Megabytes in each fifth of 5,000,000 steps, with 100,000 agents coming and going:",
        *map(round, levels),
    )
    return levels[-1] <= 1.02 * levels[1]
