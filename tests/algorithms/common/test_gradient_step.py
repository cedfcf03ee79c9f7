"""Kernel replay and gradient accumulation against ordinary PyTorch, in real runs."""

import pytest
import torch

from mlrl.algorithms.common import gradient_step
from mlrl.algorithms.common.gradient_step import GradientStep
from mlrl.networks.tape import tape
from mlrl.training.run import Run
from tests.support.runs import settings_of

SMALL = "tracking=none tuned=none eval.interval=0 network.hidden_units=16 trainer.batch_size=32"
PPO = "trainer=ppo trainer.buffer_size=192 trainer.max_steps=400"
REPLAY = "trainer.steps_per_update=16 trainer.buffer_init_steps=0 trainer.max_steps=400"
MEMORY = "network=lstm network.memory.sequence_length=4 network.memory.memory_size=8"
RUNS = {
    "ppo": f"{PPO} env=3dball network.normalize=true",
    "ppo clipped": f"{PPO} env=basic trainer.max_grad_norm=0.1 trainer.shared_critic=true",
    "ppo memory": f"{PPO} env=hallway {MEMORY}",
    "ppo image and goal": f"{PPO} env=gridworld",
    "ppo float64": f"{PPO} env=3dball_hard precision=float64 reward_signal=[extrinsic,rnd]",
    "sac": f"trainer=sac {REPLAY} env=3dball network.normalize=true",
    "sac choices": f"trainer=sac {REPLAY} env=basic",
    "sac memory": f"trainer=sac {REPLAY} env=hallway {MEMORY}",
    "dqn": f"trainer=dqn {REPLAY} env=basic",
    "c51": f"trainer=c51 {REPLAY} env=basic",
}


def trained(words):
    with Run(settings_of(*f"{SMALL} {words} seed=1".split())) as run:
        run.loop.train()
        (trainer,) = run.state.trainers.values()
    return trainer.algorithm


@pytest.mark.slow
@pytest.mark.parametrize("name", RUNS)
def test_losses_gradients_and_weights_are_the_same_without_kernel_replay(name, monkeypatch):
    differentiate, seen = tape.Tape.__call__, []

    def watched(self, *minibatches):
        results = differentiate(self, *minibatches)
        seen.append([result.clone() for result in results])
        return results

    monkeypatch.setattr(tape.Tape, "__call__", watched)
    fast, steps = trained(RUNS[name]), len(seen)
    assert fast.gradient_step.tape.recorded and fast.actor.tape.recorded and steps > 2 * tape.WARM_UP_CALLS
    monkeypatch.setenv("MLRL_KERNEL_REPLAY", "0")
    plain = trained(RUNS[name])
    assert not plain.gradient_step.tape.recorded and not plain.actor.tape.recorded
    torch.testing.assert_close(seen[:steps], seen[steps:], rtol=0, atol=0)
    torch.testing.assert_close(list(fast.parameters()), list(plain.parameters()), rtol=0, atol=0)


@pytest.mark.slow
def test_gradient_accumulation_gives_the_same_step(monkeypatch):
    words = f"{PPO} env=gridworld precision=float64 trainer.max_grad_norm=0.5"
    whole = trained(words)
    monkeypatch.setattr(gradient_step, "CHUNK_BYTES", 15_000)
    monkeypatch.setattr(GradientStep, "__call__", None)
    torch.testing.assert_close(list(trained(words).parameters()), list(whole.parameters()))
