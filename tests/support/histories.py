"""Run folders with given curves, which take no training."""

from pathlib import Path

from mlrl.core.events import REWARD
from mlrl.runs.folder import RunFolder
from mlrl.runs.records import RunSummary

RISING = [1, 30, 60, 80, 95, 99, 100, 99, 100, 99, 100, 99]
FLAT = [1, 1.2, 0.9, 1.1, 1, 0.8, 1.1, 1, 1.2, 0.9, 1, 1]


def stored_run(rewards, metrics=None, *, config=None, summary=None, behaviors=("Ball",), **result):
    """A finished run with a summary every 1,000 steps. `result` changes the entry of each behavior."""
    folder = RunFolder(Path("outputs/run"))
    folder.path.mkdir(parents=True)
    folder.write_info()
    trainer = {"name": "ppo", "beta": 0.005, "buffer_size": 10240}
    folder.write_config({"run": {}, "trainer": trainer, "env": {"name": "unity"}, "seed": 0} | (config or {}))
    curves = {REWARD: rewards, "Environment/Episode Length": [10] * len(rewards), **(metrics or {})}
    for behavior in behaviors:
        for index, values in enumerate(zip(*curves.values(), strict=True), 1):
            folder.append_metrics(behavior, 1000 * index, index, dict(zip(curves, values, strict=True)))
    steps = 1000 * len(rewards)
    entry = {"steps": steps, "episodes": steps // 10, "updates": 12, "model": "Ball.onnx", "model_is": "last"}
    entry |= {"score": float(rewards[-1]), "score_std": 1, "score_episodes": 20}
    entry |= {"untrained": {"mean": 1, "std": 1, "episodes": 50}} | result
    ending = {"status": "finished", "stop_reason": "max_steps"} | (summary or {})
    folder.write_summary(RunSummary(**ending, behaviors=dict.fromkeys(behaviors, entry)))
    return folder
