import subprocess
import sys
from pathlib import Path

import pytest

from mlrl import Trainer
from mlrl.algorithms import TRAINERS
from mlrl.config.keys import keys_of
from mlrl.config.reference import is_used
from mlrl.core.specs import ActionSpec, BehaviorSpec, Sensor
from mlrl.networks.body import NetworkSettings
from tests.support.demos import write_demo


def test_a_key_has_its_default_meaning_and_choices():
    keys = {key.name: key for key in keys_of(NetworkSettings)}
    assert keys["memory.memory_size"].default == "128"
    assert keys["num_layers"].description == "The number of fully connected layers."
    assert keys["goal_conditioning_type"].choices == ("hyper", "none")


@pytest.mark.slow
def test_the_reference_page_is_up_to_date():
    """In a process of its own, which has none of the kinds that other tests register."""
    subprocess.run([sys.executable, "-m", "mlrl.config.reference", "page.md"], check=True)
    committed = Path(__file__).parents[2] / "docs" / "reference.md"
    assert Path("page.md").read_text("utf-8") == committed.read_text("utf-8"), (
        "run `python -m mlrl.config.reference docs/reference.md`"
    )


def keys_read_by(trainer, monkeypatch):
    """The keys that code reads by name during a short run. Saving and comparing settings do not count."""
    kind, read = TRAINERS.find(trainer), set()
    keys = {key.name for key in keys_of(kind)}

    def record(settings, name):
        code = sys._getframe(1).f_code
        if name in keys and name in code.co_names and code.co_name not in ("__eq__", "__hash__", "__repr__"):
            read.add(name)
        return object.__getattribute__(settings, name)

    tiny = {"max_steps": 64, "batch_size": 8, "buffer_size": 32, "buffer_init_steps": 0, "update_interval": 8}
    tiny |= {"steps_per_update": 16, "sequence_length": 4}
    overrides = [f"trainer.{key}={value}" for key, value in tiny.items() if key in keys]
    overrides += [f"trainer={trainer}", "tuned=none", "tracking=none", "network.hidden_units=8"]
    overrides += ["eval.episodes=1", "eval.max_steps=2"]
    data = None
    if trainer.startswith("sequence"):
        data = [float(index % 7) for index in range(400)]
    elif trainer == "bc":
        write_demo(Path("expert.demo"), BehaviorSpec((Sensor((2,)),), ActionSpec(1)))
        overrides.append("cloning.demo_path=expert.demo")
    else:
        overrides += ["env=gym", "env.id=Pendulum-v1" if "initial_std" in keys else "env.id=CartPole-v1"]

    monkeypatch.setattr(kind, "__getattribute__", record, raising=False)
    for choice in (["trainer.exploration=epsilon"], []) if "exploration" in keys else ([],):
        with Trainer(overrides, choice, data=data) as run:
            run.train()
    return read


@pytest.mark.parametrize("trainer", TRAINERS.names)
def test_a_trainer_is_listed_with_the_keys_that_it_reads(trainer, monkeypatch):
    listed = {key.name for key in keys_of(TRAINERS.find(trainer)) if is_used(trainer, key.name)}
    # Both sequence trainers pass the size to their network, which embeds tokens but not numbers.
    ignored = {"name", "embedding_size"} if trainer == "sequence_simple" else {"name"}
    assert keys_read_by(trainer, monkeypatch) - ignored == listed - {"name"}
