"""Whole runs on the tasks that need each kind of network."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from benchmarks import ablations
from mlrl import job
from mlrl.config.compose import Request, compose
from mlrl.core.events import Summary
from mlrl.core.steps import Actions
from mlrl.export.loading import load_model
from mlrl.export.runtime import OnnxActor
from mlrl.networks.compute import Compute
from mlrl.networks.policy import PolicyActor
from mlrl.training.checkpoints.saved_run import SavedRun
from tests.support.imitation import metrics, report, train
from tests.support.playing import play

SMALL_VERSIONS = {
    "hallway": (25_000, "curriculum.length=2", 0.7, 0.55),
    "gridworld": (
        12_000,
        "curriculum.gridSize=2 env.height=2 env.width=2 network=fully_connected",
        0.7,
        0.25,
    ),
    "sorter": (20_000, "", 3.0, 0.5),
    "walljump": (200_000, "eval.interval=10000 eval.episodes=50 stop.score=0.8", 0.4, -0.2),
}
"""Steps, what makes the task easier for both arms, and the scores that they must stay above and below."""
SHORT = "env.agents=8 trainer.buffer_size=256 trainer.batch_size=128 trainer.num_epoch=1 eval.interval=0"
TINY = "network.hidden_units=16"
MEMORY = "network.memory={sequence_length:8,memory_size:8}"


@pytest.mark.slow
@pytest.mark.parametrize("task", SMALL_VERSIONS)
def test_the_task_is_learnt_only_with_its_feature(task, tmp_path):
    steps, easier, above, below = SMALL_VERSIONS[task]
    (row,) = ablations.load(task, tmp_path)
    small = replace(row, steps=steps, seeds=[0], both=[*row.both, *easier.split()])
    (helped,), (plain,) = ablations.arms(small, tmp_path)
    assert helped > above
    assert plain < below


class Killed(BaseException):
    """Like a kill, it leaves no chance to save."""


def kill_late(event):
    if isinstance(event, Summary) and event.step > 1000:
        raise Killed


@pytest.mark.slow
@pytest.mark.parametrize(
    "chosen",
    [
        "env=hallway",
        "env=hallway trainer.shared_critic=true",
        "env=gridworld",
        "env=sorter curriculum=sorter",
    ],
)
def test_a_killed_run_with_memory_resumes_exactly(chosen):
    lengths = "trainer.max_steps=1600 trainer.summary_freq=300 run.checkpoint_interval=700"
    words = f"{chosen} {SHORT} {TINY} {MEMORY} {lengths}".split()
    train("whole", *words)
    with pytest.raises(Killed):
        job.run(compose(Request([*words, "run.id=killed", "tracking=none"])), [kill_late])
    assert 700 <= next(iter(SavedRun.open("killed").state["trainees"].values()))["step"] < 800
    train("killed", "run.resume=true")
    (whole,), (resumed,) = (Path("outputs", name).glob("*.onnx") for name in ("whole", "killed"))
    assert resumed.read_bytes() == whole.read_bytes()
    assert metrics("killed") == metrics("whole")


@pytest.mark.slow
@pytest.mark.parametrize(
    "chosen",
    [
        "env=hallway",
        "env=sorter curriculum=sorter",
        "env=gridworld network=cnn env.height=64 env.width=84",
        "env=gridworld network=nature_cnn env.height=36 env.width=40",
        "env=gridworld network=resnet",
        "env=gridworld network=match3 env.height=5 env.width=5",
        f"env=gridworld network=fully_connected {MEMORY}",
    ],
)
def test_a_trained_model_passes_the_check_and_equals_torch_in_the_game(chosen, capsys):
    words = chosen.split()
    ((behavior, summary),) = train(
        "run", *words, *f"{SHORT} {TINY} trainer.max_steps=300 eval.episodes=1".split()
    ).items()
    assert summary["updates"] == 1
    path = Path("outputs/run", summary["model"])
    assert report(capsys, "check", path, *(word for word in words if word.startswith("env")))["ok"]

    saved = SavedRun.open("run")
    policy, env = saved.policy(behavior), saved.settings.env.build(0)
    model = OnnxActor(load_model(path), policy.spec, deterministic=True, seed=0)
    original, rng = PolicyActor(policy, Compute(), None), np.random.default_rng(0)
    memory = np.zeros((env.agents, policy.memory_size), np.float32)

    def act(spec, steps):
        played, meant = (actor.act(steps.obs, steps.action_mask, memory) for actor in (model, original))
        np.testing.assert_equal(played.actions.discrete, meant.actions.discrete)
        np.testing.assert_allclose(played.memory, meant.memory, atol=1e-5)
        memory[:] = meant.memory
        wandering = (rng.random(steps.action_mask.shape) * steps.action_mask).argmax(axis=1, keepdims=True)
        return Actions(meant.actions.continuous, wandering)

    play(env, act, 15)
