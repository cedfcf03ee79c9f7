"""A multirun or sweep resumes with the tuned files that it began with, also if it is from mlrl 0.1.0."""

import json
from pathlib import Path

import pytest

from mlrl.cli.main import main
from mlrl.config import tuned
from mlrl.config.compose import Request
from mlrl.config.files import read_config
from mlrl.mlagents.config import load
from mlrl.search.base_config import BaseConfig
from mlrl.utils.files import shipped

GYM = ("env=gym", "env.id=MountainCar-v0", "tracking=none", "run.id=group")
SPACE = ("trainer.learning_rate=interval(0.001,0.01)", "sweep.confirm_seeds=0", "sweep.pruner=none")
COMMANDS = {
    "multirun": (("-m", *GYM, "seed=1,2"), "seed=1,2,3"),
    "sweep": (("sweep", *GYM, *SPACE, "sweep.trials=2"), "sweep.trials=3"),
}


@pytest.fixture(autouse=True)
def any_rate(pool):
    pool.curve = lambda config, fraction: fraction


@pytest.mark.parametrize("kind", COMMANDS)
@pytest.mark.parametrize("released", [True, False])
@pytest.mark.parametrize("named", [True, False])
def test_new_runs_match_the_earlier_ones(pool, monkeypatch, kind, released, named):
    command, more = COMMANDS[kind]
    earlier = tuned.first_release_snapshot() if released else {"general": {"network": {"hidden_units": 64}}}
    with monkeypatch.context() as patch:
        patch.setattr(tuned.TunedFiles, "_read", lambda self, name: earlier.get(name))
        patch.setattr("mlrl.search.group.current_snapshot", lambda: earlier)
        assert main(command) == 0
    if released:
        path = Path("outputs/group/run.json")
        path.write_text(json.dumps({k: v for k, v in json.loads(path.read_text()).items() if k != "tuned"}))

    assert (
        main([*(word for word in command if named or word != "run.id=group"), more, "run.resume=true"]) == 0
    )
    first, _, last = (job.config for job in pool.jobs)
    assert first["network"]["hidden_units"] == 64 and first["env"]["num_envs"] == (8 if released else 1)
    assert all(first[key] == last[key] for key in ("network", "env", "reward_signal"))


def test_an_ml_agents_config_clips_values_only_in_a_group_of_the_first_release():
    new = BaseConfig(Request(()), load(None, text="behaviors: {A: {}}"))
    resumed, released = map(new.with_tuned, (tuned.current_snapshot(), tuned.first_release_snapshot()))
    assert [each.compose({}).trainer.clip_value for each in (new, resumed, released)] == [False, False, True]


def test_a_snapshot_holds_every_shipped_file():
    snapshot = json.loads(json.dumps(tuned.current_snapshot()))
    for name in ("general", "general/gym", "ppo/gym/CartPole-v1"):
        assert snapshot[name] == read_config(shipped("conf") / f"tuned/{name}.yaml")[0]


def test_the_default_space_starts_from_the_recipe(pool):
    assert main(["sweep", *GYM, "sweep.trials=3", "sweep.confirm_seeds=1", "sweep.finalists=1"]) == 0
    recipe = read_config(shipped("conf") / "tuned/general.yaml")[0]["trainer"]
    for key in ("learning_rate", "batch_size", "buffer_size"):
        assert pool.jobs[0].config["trainer"][key] == recipe[key]
        assert pool.jobs[1].config["trainer"][key] == recipe[key]
    assert main(["--config-dir", "outputs/group", "--config-name", "best", "--cfg", "job"]) == 0
