"""Plays a policy in the game's own window, at the speed at which people play it."""

import dataclasses
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from mlrl.core.errors import EnvironmentClosed, InputError
from mlrl.core.seeding import derive_seed
from mlrl.envs.adapters.settings import AdapterSettings
from mlrl.envs.base import EnvSettings
from mlrl.envs.unity.settings import UnitySettings
from mlrl.training.evaluation.target import EvalTarget
from mlrl.training.rollout.actors import fixed_mapping, load_opponents
from mlrl.training.rollout.collector import ActorAssignment, Collector

_IN_A_WINDOW = {
    "no_graphics": False,
    "width": 1280,
    "height": 720,
    "time_scale": 1.0,
    "target_frame_rate": 60,
    "capture_frame_rate": 0,  # Any other value unties the game's clock from real time.
    "max_lifetime_restarts": 0,  # A window that the user closes stays closed.
}


def watch(target: EvalTarget, typed: Collection[str], episodes: int | None) -> None:
    """Print each episode's return until Ctrl-C, the game's end or `episodes`. The `typed` keys are kept.

    The policy plays every team, or only the first if `eval.opponents` names an opponent.
    """
    settings, seed = target.settings, derive_seed(target.settings.seed, "watch")
    env = watched(settings.evaluation_env, typed)
    env.check()
    opponents = load_opponents("eval.opponents", settings.eval.opponents[:1], settings.run.root)
    print("Playing at normal speed. Press Ctrl-C to stop.", flush=True)
    with suppress(KeyboardInterrupt, EnvironmentClosed), env.build(seed) as environment:
        players = [
            fixed_mapping(policy, environment, seed, settings.deterministic_evaluation)
            for policy in (target.policy, *opponents.values())
        ]
        teams: dict[int, int] = {}

        def mapping(behavior: str, team: int) -> ActorAssignment:
            first = teams.setdefault(team, len(teams)) == 0
            return players[0 if first else -1](behavior, team)

        played = Counter[str]()
        for result in Collector(environment, mapping).play(settings.evaluation_parameters, seed):
            for step in result.teams:
                name = f"{step.behavior} (team {step.team})" if len(teams) > 1 else step.behavior
                for score in step.ended.whole.score.tolist() if step.ended else ():
                    played[name] += 1
                    print(f"{name}  episode {played[name]:,}  return {round(score, 6) + 0:.4g}", flush=True)
                    if played[name] == episodes:
                        return


def watched(env: EnvSettings, typed: Collection[str]) -> EnvSettings:
    """The settings of one copy of the game that shows itself."""
    changes: dict[str, Any]
    if isinstance(env, UnitySettings):
        hidden = ("-batchmode", "-nographics")
        changes = _IN_A_WINDOW | {"args": tuple(word for word in env.args if word.lower() not in hidden)}
        changes = {key: value for key, value in changes.items() if f"env.{key}" not in typed}
    elif isinstance(env, AdapterSettings):
        changes = {"kwargs": env.kwargs | {"render_mode": "human"}}
    else:
        raise InputError(f"--watch: env={env.name} has no window. Record it with --video FILE.gif.")
    return dataclasses.replace(env, num_envs=1, **changes)
