"""Runs in Stable-Baselines3's environment: python sb3.py ORDER RESULT, where ORDER is a `GymWork` as JSON."""

import json
import sys
import time
from pathlib import Path

import stable_baselines3
from stable_baselines3.common.env_util import make_vec_env


def main() -> None:
    order = json.loads(sys.argv[1])
    arguments = order["arguments"]
    for name in arguments.pop("linear", ()):
        arguments[name] = lambda left, start=arguments[name]: start * left
    games = make_vec_env(order["task"], order["copies"], order["seed"])
    model = getattr(stable_baselines3, order["algorithm"])(
        "MlpPolicy", games, seed=order["seed"], device="cpu", **arguments
    )
    train, update = model.train, 0.0

    def timed(*args: object, **kwargs: object) -> None:
        nonlocal update
        began = time.perf_counter()
        train(*args, **kwargs)
        update += time.perf_counter() - began

    model.train = timed
    start = time.perf_counter()
    model.learn(order["steps"])
    seconds = time.perf_counter() - start
    optimizer = getattr(model, "critic", model.policy).optimizer
    result = {
        "rate": model.num_timesteps / seconds,
        "minibatches": int(next(iter(optimizer.state.values()))["step"]),
        "split": {"game and inference": seconds - update, "update": update},
    }
    Path(sys.argv[2]).write_text(json.dumps(result))


if __name__ == "__main__":
    main()
