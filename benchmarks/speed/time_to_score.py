"""Times mlrl and a peer from the command to a saved policy that reaches a score. Linux only.

    python benchmarks/speed/time_to_score.py hobby --peer PEER          # against mlagents-learn
    python benchmarks/speed/time_to_score.py image --peer PEER          # gridworld at 84 by 84
    python benchmarks/speed/time_to_score.py gym                        # against Stable-Baselines3
    python benchmarks/speed/time_to_score.py roller racer --seeds 101   # some games

A hobby game's goal is 90% of the way from random play to the best known score, and a Gymnasium task's is its
`reward_threshold`. score_races.py has the method. A peer that is not given is installed under --out. It needs
`unshare`, `ip` and an idle machine. Finished runs are kept, and ML-Agents' steps also when mlrl's code
changes. It exits 1 if a target is missed.
"""

import argparse
import sys
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from statistics import median

sys.path.append(str(Path(__file__).parents[1]))

from hobby_games import GAMES, HobbySettings
from peers import programs
from records import Result, kept
from score_races import BuildRace, GymRace
from untuned.suites import Bounded, bounded_median
from works import PICTURES

import mlrl

_PPO = {"n_envs": 16, "steps": 1_000_000, "n_epochs": 4}
GYM = {
    "CartPole-v1": (
        (475, 500),
        {"n_envs": 8, "steps": 100_000, "n_steps": 32, "batch_size": 256, "n_epochs": 20, "gamma": 0.98}
        | {"gae_lambda": 0.8, "learning_rate": 1e-3, "clip_range": 0.2}
        | {"linear": ["learning_rate", "clip_range"]},
    ),
    "Acrobot-v1": (
        (-100, -80),
        _PPO | {"normalize": True, "n_steps": 256, "gamma": 0.99, "gae_lambda": 0.94},
    ),
    "LunarLander-v3": (
        (200, 270),
        _PPO | {"n_steps": 1024, "batch_size": 64, "gamma": 0.999, "gae_lambda": 0.98, "ent_coef": 0.01},
    ),
}
"""The goal and about the best score, and RL Zoo's settings."""
SUITES = {"hobby": list(GAMES), "gym": list(GYM)}
LEAST_RATIO, MEDIAN_HOBBY_RATIO, IMAGE_RATIO, MOST_IMAGE_MEMORY = 4, 10, 5, 0.35


def race_of(task: str, cap: int | None, peer_players: int) -> BuildRace | GymRace:
    if task == "image":
        return BuildRace(task, 0.45, 0.65, cap or 240_000, PICTURES, peer_players)
    if task in GYM:
        scores, arguments = GYM[task]
        rollout = arguments["n_envs"] * arguments["n_steps"]  # The peer's policy changes no more often.
        intervals = {"peer_interval": 2000, "our_interval": max(rollout // 1000 * 1000, 2000)}
        return GymRace(task, *scores, cap or arguments["steps"], arguments, **intervals)
    worst, best = GAMES[task].random_score, GAMES[task].best_score
    game = {"name": "hobby", "game": task}
    return BuildRace(task, 0.1 * worst + 0.9 * best, best, cap or 240_000, game, peer_players)


def describe(result: Result) -> str:
    outcome = "reached" if result["reached"] else "NOT reached"
    extras = "".join(f", {key} {result[key]}" for key in ("players", "resumes") if result.get(key))
    score = "no score" if result["score"] is None else f"score {result['score']:.4g}"
    seconds = f"{result['seconds']:.1f} s and " if "seconds" in result else ""
    stopped = f"; stop.score {describe(result['stopped'])}" if "stopped" in result else ""
    return f"{outcome} after {seconds}{result['step']:,} steps, {score}{extras}{stopped}"


def describe_pace(pace: Result) -> str:
    return f"{pace['start']:.1f} s to start, then {1 / pace['step_seconds']:,.0f} steps/s"


def measured(race: BuildRace | GymRace, peer: Path | None, out: Path, seed: int) -> Result:
    folder = out / f"{race.task}-{'peer' if peer else 'mlrl'}-{seed}"
    paired = not peer or isinstance(race, GymRace)  # ML-Agents' results are steps, and not seconds.
    return kept(race, paired, folder, partial(race.measure, peer, folder, seed), describe)


def run_race(
    race: BuildRace | GymRace, peer: Path, out: Path, seeds: Sequence[int]
) -> dict[str, list[Result]]:
    theirs = [measured(race, peer, out, seed) for seed in seeds]
    if isinstance(race, BuildRace):
        folder = out / f"{race.task}-pace"  # It is timed again whenever mlrl's runs are.
        pace = kept(race, True, folder, partial(race.pace, peer, folder), describe_pace)
        theirs = [race.timed(counted, pace) for counted in theirs]
    return {"peer": theirs, "mlrl": [measured(race, None, out, seed) for seed in seeds]}


def median_seconds(results: Sequence[Result]) -> Bounded:
    return bounded_median([Bounded(each["seconds"], at_least=not each["reached"]) for each in results])


def report(results: Mapping[str, Mapping[str, Sequence[Result]]]) -> bool:
    """Medians over the seeds. > and < mark bounds from runs that ended before the goal, and ? two of them."""
    print("\n| Game | Peer, s | Steps | mlrl, s | Steps | Times sooner | With stop.score, s | Times sooner |")
    print("|---" * 8 + "|")
    ratios = {}
    for task, sides in results.items():
        peer = median_seconds(sides["peer"])
        stopped = median_seconds([run["stopped"] for run in sides["mlrl"]])
        ratios[task] = peer.over(median_seconds(sides["mlrl"]))
        cells = [
            f"{median_seconds(runs)} | {median(run['step'] for run in runs):,.0f}" for runs in sides.values()
        ]
        print(f"| {task} | {' | '.join(cells)} | {ratios[task]} | {stopped} | {peer.over(stopped)} |")
    targets = dict.fromkeys(ratios, LEAST_RATIO) | {"image": IMAGE_RATIO}
    missed = [task for task, ratio in ratios.items() if ratio.at_most or ratio.value < targets[task]]
    if "image" in results:
        theirs, ours = (max(run["peak"] for run in runs) for runs in results["image"].values())
        print(f"\nWith images, mlrl's peak is {ours:,.0f} MB, or {ours / theirs:.0%} of the peer's.")
        missed += ["image memory"] if ours / theirs >= MOST_IMAGE_MEMORY else []
    if middle := bounded_median([ratio for task, ratio in ratios.items() if task in GAMES]):
        print(f"\nThe median on the hobby games is {middle}, against a target of {MEDIAN_HOBBY_RATIO}.")
    if missed:
        print(f"Not shown to meet the target: {', '.join(missed)}.")
    return not missed and (middle is None or middle.value >= MEDIAN_HOBBY_RATIO)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    games = [*SUITES, "image", *GAMES, *GYM]
    add("games", nargs="+", choices=games, metavar="GAME", help="hobby, gym, image or single games")
    add("--seeds", type=int, nargs="+", default=[1, 2, 3])
    add("--peer", type=Path, help="an environment that has ML-Agents")
    add("--sb3", type=Path, help="an environment that has Stable-Baselines3 and Box2D")
    add("--cap", type=int, help="the peer's most steps (default: 240,000, or RL Zoo's)")
    add("--peer-players", type=int, default=1, help="ML-Agents' --num-envs")
    add("--out", type=Path, default=Path("outputs", "speed"))
    options = parser.parse_args()
    out = options.out.absolute()
    mlrl.register("hobby", HobbySettings)
    results = {}
    for task in dict.fromkeys(task for name in options.games for task in SUITES.get(name, [name])):
        name, given = ("sb3", options.sb3) if task in GYM else ("mlagents", options.peer)
        race, peer = race_of(task, options.cap, options.peer_players), programs(name, given, out / "peers")
        results[task] = run_race(race, peer, out / "score", options.seeds)
    return int(not report(results))


if __name__ == "__main__":
    sys.exit(main())
