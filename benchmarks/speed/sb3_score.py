"""Runs in Stable-Baselines3's environment: python sb3_score.py ORDER RESULT, with a `GymRace` as JSON.

It trains PPO until a policy reaches the goal, and saves it. The time spent on scoring is not counted.
"""

import json
import sys
import time
from pathlib import Path

from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecNormalize


class StopAtGoal(BaseCallback):
    """Scores the policy after the first update that follows each `interval` steps."""

    def __init__(self, order: dict) -> None:
        super().__init__()
        self.order, self.scoring_seconds = order, 0.0
        self.reached, self.score, self.step = False, None, 0

    def _on_rollout_start(self) -> None:
        order, start = self.order, time.time()
        if self.num_timesteps // order["interval"] == self.step // order["interval"]:
            return
        games = make_vec_env(order["task"], 20, order["seed"] + 1000)
        if normalizer := self.model.get_vec_normalize_env():
            games = VecNormalize(games, training=False, norm_reward=False)
            games.obs_rms = normalizer.obs_rms
        self.step, self.score = self.num_timesteps, evaluate_policy(self.model, games, 20)[0]
        if self.score > order["goal"] - 2 * (order["best"] - order["goal"]):
            self.score = evaluate_policy(self.model, games, order["episodes"])[0]
            self.reached = bool(self.score >= order["goal"])
        self.scoring_seconds += time.time() - start

    def _on_step(self) -> bool:
        return not self.reached and self.num_timesteps < self.order["cap"]


def main() -> None:
    order, result = json.loads(sys.argv[1]), Path(sys.argv[2])
    arguments = order["arguments"]
    for name in arguments.pop("linear", ()):
        arguments[name] = lambda left, start=arguments[name]: start * left
    games, steps = make_vec_env(order["task"], arguments.pop("n_envs"), order["seed"]), arguments.pop("steps")
    if arguments.pop("normalize", False):
        games = VecNormalize(games, gamma=arguments["gamma"])
    model, stop = PPO("MlpPolicy", games, seed=order["seed"], device="cpu", **arguments), StopAtGoal(order)
    model.learn(steps, stop).save(result.with_name("model"))
    seconds = time.time() - order["start"] - stop.scoring_seconds
    outcome = {"seconds": seconds, "step": stop.step, "score": stop.score, "reached": stop.reached}
    result.write_text(json.dumps(outcome, default=float))


if __name__ == "__main__":
    main()
