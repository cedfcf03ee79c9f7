"""The fast path against the plain one, on what real runs give them."""

import numpy as np
import pytest
import torch

from mlrl.algorithms.batches import gather
from mlrl.algorithms.common import gradient_step
from mlrl.algorithms.common.gradient_step import Descent
from mlrl.networks.compute import Compute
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
        (trainee,) = run.session.trainees.values()
    return trainee.algorithm


@pytest.mark.parametrize("name", RUNS)
def test_losses_gradients_and_weights_are_those_of_the_plain_path(name, monkeypatch):
    differentiate, seen = tape.Tape.__call__, []

    def watched(self, *minibatches):
        results = differentiate(self, *minibatches)
        seen.append([result.clone() for result in results])
        return results

    monkeypatch.setattr(tape.Tape, "__call__", watched)
    fast, steps = trained(RUNS[name]), len(seen)
    assert fast.descent.tape.recorded and fast.actor.tape.recorded and steps > 2 * tape._WARM_UP
    monkeypatch.setattr(tape, "_MOST_RECORDINGS", 0)
    plain = trained(RUNS[name])
    assert not plain.descent.tape.recorded and not plain.actor.tape.recorded
    torch.testing.assert_close(seen[:steps], seen[steps:], rtol=0, atol=0)
    torch.testing.assert_close(list(fast.parameters()), list(plain.parameters()), rtol=0, atol=0)


def test_a_step_in_parts_is_the_whole_step(monkeypatch):
    words = f"{PPO} env=gridworld precision=float64 trainer.max_grad_norm=0.5"
    whole = trained(words)
    monkeypatch.setattr(gradient_step, "CHUNK_BYTES", 15_000)
    monkeypatch.setattr(Descent, "step", None)
    torch.testing.assert_close(list(trained(words).parameters()), list(whole.parameters()))


def test_columns_on_a_device_give_the_same_minibatch():
    columns = {"obs_0": np.arange(96, dtype=np.uint8).reshape(6, 1, 4, 4), "memory": np.eye(6)}
    windows, compute = np.array([[4, 5], [2, -1]]), Compute()
    moved = {name: torch.from_numpy(column) for name, column in columns.items()}
    ours, theirs = (compute.named_tensors(gather(each, windows, beta=0.5)) for each in (columns, moved))
    torch.testing.assert_close(ours, theirs)
    assert ours["share"].tolist() == pytest.approx([1 / 3, 1 / 3, 1 / 3, 0])
    assert ours["memory"].argmax(dim=1).tolist() == [4, 2]
