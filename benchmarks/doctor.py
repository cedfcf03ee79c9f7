"""Measures how many planted faults `mlrl doctor` finds, and how often it raises an alarm on a healthy game.

    python benchmarks/doctor.py --seeds 1                 # the games that the checks were developed on
    python benchmarks/doctor.py --unseen --seeds 1        # the games kept for the report
    python benchmarks/doctor.py --only DeadAction healthy --seeds 101 102

Each result is appended to --results at once, and is not measured again. A healthy game is probed as if it
could not be replayed, like a Unity build, which is the harder case. A dead action is planted in both cases.
"""

import argparse
import json
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from doctor_faults import FAULTS, Healthy, PlantedSettings
from hobby_games import TEST_GAMES, TUNING_GAMES, HobbySettings
from resumable import untracked

import mlrl
from mlrl.training.diagnosis.probing import examine

BUILT_IN = ["3dball", "3dball_hard", "basic", "dungeon", "gridworld", "hallway", "pyramids", "soccer"]
BUILT_IN += ["sorter", "walljump"]
_SEEN_HEALTHY = [*BUILT_IN, "MountainCar-v0", "Acrobot-v1", "Pendulum-v1", "FrozenLake-v1", "CliffWalking-v1"]
_SEEN_HEALTHY += ["Blackjack-v1", "BipedalWalker-v3", "classic/tictactoe-v3"]
_UNSEEN_HEALTHY = ["MountainCarContinuous-v0", "LunarLanderContinuous-v3", "Taxi-v4", "Hopper-v5"]
_UNSEEN_HEALTHY += ["Reacher-v5", "classic/connect_four-v3"]
SEEN = [*TUNING_GAMES, "CartPole-v1"], _SEEN_HEALTHY
UNSEEN = [*TEST_GAMES, "LunarLander-v3"], _UNSEEN_HEALTHY
"""The games to plant faults in, and further healthy ones."""
NOT_PLANTED = {
    ("EndingPays", "catcher"): "every episode has the same length",
    ("EndingPays", "courier"): "no episode terminates",
}
TRUE_ALARMS = {"MountainCar-v0": "rare_reward", "pyramids": "rare_reward"}
"""Random play never reaches these goals."""


class Case(NamedTuple):
    game: str
    fault: str
    replays: bool
    seed: int


def cases(planted: list[str], healthy: list[str], seeds: list[int]) -> Iterator[Case]:
    for seed in seeds:
        yield from (Case(game, "healthy", False, seed) for game in planted + healthy)
        for name, fault in FAULTS.items():
            for game in planted:
                if (name, game) not in NOT_PLANTED:
                    modes = (False, True) if fault.finding == "dead_action" else (False,)
                    yield from (Case(game, name, replays, seed) for replays in modes)


def game_overrides(game: str) -> list[str]:
    if game in BUILT_IN:
        return [f"env={game}"]
    if game in TUNING_GAMES | TEST_GAMES:
        return ["env=hobby", f"env.game={game}"]
    return ["env=pettingzoo" if "/" in game else "env=gym", f"env.id={game}"]


def measure(case: Case) -> dict:
    fault = FAULTS.get(case.fault, Healthy)
    settings = untracked(*game_overrides(case.game), f"seed={case.seed}", *fault.overrides)
    env = PlantedSettings(
        name="planted",
        num_envs=settings.env.num_envs,
        game=settings.env,
        fault=case.fault,
        replays=case.replays,
    )
    started = time.process_time()
    found = examine(replace(settings, env=env), 20_000)
    alarms = {each.id: each.message for each in found.findings if each.severity != "note"}
    return {"case": case, "alarms": alarms, "cpu_seconds": round(time.process_time() - started, 2)}


def report(results: dict[Case, dict]) -> None:
    planted, found, healthy, false_alarms = Counter(), Counter(), 0, 0
    for case, result in results.items():
        if case.fault == "healthy":
            wrong = {id: text for id, text in result["alarms"].items() if id != TRUE_ALARMS.get(case.game)}
            healthy, false_alarms = healthy + 1, false_alarms + bool(wrong)
            for id, text in wrong.items():
                print(f"false alarm: {case}: {id}: {text[:150]}")
        else:
            id = FAULTS[case.fault].finding
            planted[id] += 1
            found[id] += id in result["alarms"]
            if id not in result["alarms"]:
                print(f"missed: {case}, which gave {list(result['alarms'])}")
    for id, count in planted.items():
        print(f"{id:<24}{found[id]} of {count}")
    print(
        f"Found {found.total()} of {planted.total()} faults. Alarms in {false_alarms} of {healthy} healthy."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--unseen", action="store_true")
    parser.add_argument("--seeds", type=int, nargs="+", default=[101])
    parser.add_argument("--only", nargs="+", default=[], help="games, faults or `healthy`")
    parser.add_argument("--results", type=Path, default=Path("outputs/doctor.jsonl"))
    options = parser.parse_args()
    mlrl.register("hobby", HobbySettings)

    options.results.parent.mkdir(parents=True, exist_ok=True)
    options.results.touch()
    saved = {Case(*each["case"]): each for each in map(json.loads, options.results.read_text().splitlines())}
    faults = set(options.only) & {*FAULTS, "healthy"}
    games, results = set(options.only) - faults, {}
    for case in cases(*(UNSEEN if options.unseen else SEEN), options.seeds):
        if case.fault in (faults or {case.fault}) and case.game in (games or {case.game}):
            if case not in saved:
                saved[case] = measure(case)
                with options.results.open("a") as file:
                    print(json.dumps(saved[case]), file=file)
            results[case] = saved[case]
    report(results)


if __name__ == "__main__":
    main()
