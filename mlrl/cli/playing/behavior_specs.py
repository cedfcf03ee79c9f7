"""Finding an agent's sensors and actions, in a recording or in a running game."""

import time
from collections.abc import Collection, Sequence
from pathlib import Path

from mlrl.core.errors import InputError, suggest
from mlrl.core.specs import BehaviorSpec
from mlrl.demos import read_demo
from mlrl.envs.base import Environment

_LATE_BEHAVIOR_SECONDS = 30


def pick_behavior(wanted: str | None, names: Collection[str]) -> str:
    """The one that `--behavior` names, or the game's only one."""
    if wanted is None and len(names) > 1:
        raise InputError(f"the game has the behaviors {', '.join(sorted(names))}. Pick one with --behavior.")
    if wanted is not None and wanted not in names:
        raise InputError(f"--behavior: no agent of '{wanted}' appeared. {suggest(wanted, names)}")
    return wanted or next(iter(names))


def agent_of_demo(path: Path) -> BehaviorSpec:
    demo = read_demo(path)
    if not len(demo):
        raise InputError(f"{path} has no records, so the agent's sensors are unknown. Use --observations.")
    return demo.spec


def agent_of_game(
    overrides: Sequence[str], behavior: str | None, guess: str
) -> tuple[BehaviorSpec, str | None]:
    """The behavior's spec, and the package version if the game tells it. `guess` serves if none is named."""
    from mlrl.config.compose import compose_env

    settings = compose_env(overrides)
    settings.check()
    if behavior and settings.behavior_names is not None:
        pick_behavior(behavior, settings.behavior_names)
    with settings.build(seed=0) as env:
        _play_until(env, behavior)
        specs, package = dict(env.specs), env.facts().get("unity_package")
    return specs[pick_behavior(behavior or (guess if guess in specs else None), specs)], package


def _play_until(env: Environment, behavior: str | None) -> None:
    """A behavior appears only when one of its agents first asks for a decision, which may take a while."""
    from mlrl.training.rollout.actors import RandomPolicy, fixed_mapping
    from mlrl.training.rollout.collector import Collector

    deadline = None
    for _ in Collector(env, fixed_mapping(RandomPolicy(), env, 0, False)).play({}, 0):
        if env.specs:
            deadline = deadline or time.monotonic() + _LATE_BEHAVIOR_SECONDS
            if behavior is None or behavior in env.specs or time.monotonic() > deadline:
                return
