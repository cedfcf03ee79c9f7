"""Apple's GPU has no float64, and raises where a CPU would only convert."""

from pathlib import Path

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from mlrl.cli.main import main
from mlrl.core.errors import InputError
from mlrl.training.checkpoints.saved_run import SavedRun
from mlrl.training.hardware import choose_compute
from mlrl.training.run import train
from tests.support.demos import write_demo
from tests.support.models import agent
from tests.support.runs import settings_of

BALL = agent(8, continuous=2)
ON_POLICY = "trainer.buffer_size=64 trainer.batch_size=32 trainer.num_epoch=1"
OFF_POLICY = "trainer.batch_size=16 trainer.buffer_init_steps=32 trainer.steps_per_update=40"
LSTM = "network=lstm network.memory.sequence_length=4 network.memory.memory_size=8"
SIGNALS = "reward_signal=[extrinsic,curiosity,rnd,gail] reward_signal.gail.demo_path=a.demo"
RUNS = [
    f"trainer=ppo {ON_POLICY} {SIGNALS} reward_signal.gail.use_vail=true cloning.demo_path=a.demo",
    f"trainer=ppo {ON_POLICY} {LSTM} env=sorter",
    f"trainer=ppo {ON_POLICY} env=gridworld reward_signal=[extrinsic,curiosity]",
    f"trainer=poca {ON_POLICY} env=dungeon",
    f"trainer=sac {OFF_POLICY} {SIGNALS}",
    f"trainer=sac {OFF_POLICY} {LSTM} env=hallway",
    f"trainer=dqn {OFF_POLICY} env=basic",
    f"trainer=c51 {OFF_POLICY} env=basic",
    "trainer=reinforce env=basic trainer.batch_size=16 trainer.buffer_size=64",
    "trainer=bc cloning.demo_path=a.demo trainer.batch_size=16",
    "trainer=sequence env=text env.path=a.txt trainer.batch_size=64",
    "trainer=sequence_simple env=series env.path=a.txt trainer.batch_size=64",
]


class NoFloat64(TorchFunctionMode):
    """Fails a call whose float64 result would lie on the device: it names one, or is made from float32."""

    def __torch_function__(self, func, types, args=(), kwargs=None):
        result = func(*args, **(kwargs or {}))
        if any(getattr(each, "dtype", None) is torch.float64 for each in tree_leaves(result)):
            given = tree_leaves((args, kwargs))
            placed = "device" in (kwargs or {}) or any(isinstance(each, torch.device | str) for each in given)
            if placed or any(getattr(each, "dtype", None) is torch.float32 for each in given):
                pytest.fail(f"{func} gives float64")
        return result


@pytest.mark.parametrize(
    "slip",
    [
        lambda: torch.from_numpy(np.zeros(2)).to(torch.zeros(1).device),
        lambda: torch.as_tensor(np.zeros(2), device="cpu"),
        lambda: torch.zeros(2).double(),
        lambda: torch.zeros(2) * torch.from_numpy(np.zeros(2)),
    ],
)
def test_the_watch_sees_each_way_in(slip):
    with pytest.raises(pytest.fail.Exception), NoFloat64():
        slip()


@pytest.mark.parametrize("words", RUNS)
def test_no_trainer_puts_float64_on_the_device(words, monkeypatch):
    monkeypatch.setenv("MLRL_KERNEL_REPLAY", "0")  # As on a GPU.
    write_demo(Path("a.demo"), BALL, 40)
    Path("a.txt").write_text("\n".join(str(number % 7) for number in range(400)))
    small = "tracking=none tuned=none network.hidden_units=16 eval.episodes=1 eval.max_steps=5 run.id=a"
    settings = settings_of(*words.split(), *small.split(), "trainer.max_steps=400")
    with NoFloat64():
        folder = train(settings).folder
        if settings.sequence:
            assert main(["sample", str(folder), "--count", "3"]) == 0
    assert all(each["updates"] for each in SavedRun.open(folder).state["trainees"].values())


def test_float64_precision_is_refused_on_apples_gpu():
    with pytest.raises(InputError, match="precision='float64': Apple's GPU"):
        choose_compute(settings_of("device=mps", "precision=float64"), "A", BALL)
