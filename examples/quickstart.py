from gymnasium.envs.classic_control import CartPoleEnv  # Any gymnasium.Env of your own.

from mlrl import Status, Stop, Trainer


def good_enough(event):
    if isinstance(event, Status) and (event.average_reward or 0) > 100:
        return Stop("good enough")


with Trainer("trainer=reinforce", "eval.max_steps=200", env=CartPoleEnv, listeners=[good_enough]) as trainer:
    print(trainer.train().stop_reason, "after", trainer.status.step, "steps")
    print("action:", trainer.act([0.0, 0.0, 0.1, 0.5]))
