"""Runs in Stable-Baselines3's environment: python sb3_score.py ORDER RESULT, with a `GymRace` as JSON.

It trains PPO until a policy reaches the goal, and saves it. The time spent on scoring is not counted.
"""

import json
import sys
import time
from functools import partial
from pathlib import Path

from screening import score_if_near
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecNormalize


class StopAtGoal(BaseCallback):
    """Scores the policy after the first update that follows each `peer_interval` steps."""

    def __init__(self, order: dict) -> None:
        super().__init__()
        self.order, self.scoring_seconds = order, 0.0
        self.step, self.outcome = 0, {"score": None, "reached": False}

    def _on_rollout_start(self) -> None:
        order, start = self.order, time.time()
        if self.num_timesteps // order["peer_interval"] == self.step // order["peer_interval"]:
            return
        games = make_vec_env(order["task"], 24, order["seed"] + 1000)
        if normalizer := self.model.get_vec_normalize_env():
            games = VecNormalize(games, training=False, norm_reward=False)
            games.obs_rms = normalizer.obs_rms
        self.step = self.num_timesteps
        self.outcome = score_if_near(
            partial(evaluate_policy, self.model, games), order["goal"], order["episodes"]
        )
        self.scoring_seconds += time.time() - start

    def _on_step(self) -> bool:
        return not self.outcome["reached"] and self.num_timesteps < self.order["cap"]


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
    result.write_text(json.dumps({"seconds": seconds, "step": stop.step, **stop.outcome}))


if __name__ == "__main__":
    main()
