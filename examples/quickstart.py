from gymnasium.envs.classic_control import CartPoleEnv  # Any gymnasium.Env of your own.

from mlrl import Status, Stop, Trainer


def good_enough(event):
    if isinstance(event, Status) and (event.average_reward or 0) > 100:
        return Stop("good enough")
    return None


overrides = ["trainer=reinforce_parallel", "eval.max_steps=200"]
with Trainer(overrides, env=CartPoleEnv, listeners=[good_enough]) as trainer:
    print(trainer.train().stop_reason, "after", trainer.status.step, "steps")
    print("action:", trainer.act([0.0, 0.0, 0.1, 0.5]))
