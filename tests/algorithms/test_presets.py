"""What the REINFORCE and DQN presets all promise."""

from typing import ClassVar

import gymnasium
import numpy as np
import pytest
import torch

from mlrl.cli.main import main
from mlrl.export.check import check_model
from mlrl.export.loading import load_model
from mlrl.export.runtime import OnnxActor
from mlrl.training.checkpoints.saved_run import SavedRun
from tests.support.players import editor
from tests.support.runs import settings_of
from tests.support.toys import Cue, tiny

PRESETS = ("reinforce_simple", "reinforce", "reinforce_parallel", "dqn_simple", "dqn", "c51")
REPLAY = {
    "trainer.buffer_init_steps": 64,
    "trainer.steps_per_update": 16,
    "trainer.target_update_interval": 8,
}


def preset(name, config=(), **arguments):
    own = {} if name.startswith("reinforce") else REPLAY
    return tiny({"trainer.name": name, "eval.interval": 0, **own, **dict(config)}, **arguments)


def model_of(trainer):
    saved = SavedRun.open(trainer.folder)
    (behavior,) = saved.behaviors
    model, spec = load_model(trainer.folder / f"{behavior}.onnx"), saved.spec(behavior)
    assert not check_model(model, spec)
    return OnnxActor(model, spec, deterministic=True, seed=0)


class Door(gymnasium.Env):
    """The cued door pays 1, but a step later. The other pays 0.3 at once. Now and then one is locked."""

    observation_space = gymnasium.spaces.Box(-1, 1, (2,))
    action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue, self.through = int(self.np_random.integers(2)), False
        self.allowed = np.arange(2) != self.np_random.integers(8)
        return np.float32([2 * self.cue - 1, 0]), {"action_mask": self.allowed}

    def step(self, action):
        if self.through:
            return np.float32([0, 1]), 1.0, True, False, {}
        assert self.allowed[action]
        self.through = action == self.cue
        return np.float32([0, 1]), 0.0 if self.through else 0.3, not self.through, False, {}


@pytest.mark.parametrize("seed", [1, 2, 3])
@pytest.mark.parametrize("name", [name for name in PRESETS if name != "reinforce_parallel"])
def test_the_model_waits_for_the_larger_reward_and_obeys_the_mask(name, seed):
    with preset(name, {"seed": seed, "env.num_envs": 32, "trainer.max_steps": 1200}, env=Door) as trainer:
        trainer.train()
    obs = np.float32([[-1, 0], [1, 0], [-1, 0], [1, 0]])
    mask = np.array([[1, 1], [1, 1], [0, 1], [1, 0]], bool)
    chosen = model_of(trainer).act([obs], mask, np.zeros((4, 0), np.float32)).actions.discrete
    assert chosen.ravel().tolist() == [0, 1, 1, 0]


class Picture(Cue):
    """The cue is which half of a picture is lit."""

    observation_space = gymnasium.spaces.Box(0, 255, (20, 20, 1), np.uint8)
    PICTURES: ClassVar = np.uint8([np.repeat(row, 200).reshape(20, 20, 1) for row in ([255, 0], [0, 255])])

    def show(self):
        super().show()
        return self.PICTURES[self.cue]


@pytest.mark.parametrize("name", PRESETS)
def test_learns_from_images_in_float64(name):
    config = {
        "precision": "float64",
        "run.threads": 1,
        "env.num_envs": 16,
        "trainer.max_steps": 640 if name.startswith("reinforce") else 1280,
        "trainer.learning_rate": 3e-3,
        "reward_signal.extrinsic.gamma": 0.1,
    }
    with preset(name, config, env=Picture) as trainer:
        trainer.train()
        assert trainer.test().score == 4
    assert SavedRun.open(trainer.folder).weights("Agent")["optimizer.first"].dtype == torch.float64
    obs = np.moveaxis(Picture.PICTURES, -1, 1)
    played = model_of(trainer).act([obs], np.ones((2, 2), bool), np.zeros((2, 0), np.float32))
    assert played.actions.discrete.tolist() == [[0], [1]]


@pytest.mark.parametrize("name", PRESETS[1:])
def test_trains_over_the_unity_link_with_images_and_masks(name):
    with editor("gridworld") as port:
        config = {"env.name": "unity", "env.port": port, "run.threads": 1, "trainer.max_steps": 300}
        with preset(name, config) as trainer:
            assert trainer.train().updates > 0
    model_of(trainer)


class Branches(Cue):
    action_space = gymnasium.spaces.MultiDiscrete([2, 3])

    def step(self, action):
        return super().step(self.cue if action.tolist() == [self.cue, 2 * self.cue] else None)


class Push(Cue):
    action_space = gymnasium.spaces.Box(-1, 1, (1,))

    def step(self, action):
        return super().step(int(action[0] > 0))


@pytest.mark.parametrize(
    ("name", "game"), [("reinforce", Branches), ("reinforce", Push), ("dqn", Branches), ("c51", Branches)]
)
def test_learns_other_kinds_of_action(name, game):
    config = {"env.num_envs": 16, "trainer.max_steps": 1200, "reward_signal.extrinsic.gamma": 0.5}
    with preset(name, config, env=game) as trainer:
        trainer.train()
        assert trainer.test().score == 4


@pytest.mark.parametrize("name", ["reinforce", "dqn", "c51"])
def test_a_resumed_run_ends_with_the_same_model(name):
    config = {"env.name": "basic", "trainer.max_steps": 500, "eval.max_steps": 10}
    with preset(name, config) as whole:
        whole.train()
    with preset(name, config | {"run.id": "parts"}) as first:
        assert first.train(250).updates > 0
    with preset(name, config | {"run.id": "parts", "run.resume": True}) as second:
        second.train()
    assert (second.folder / "Basic.onnx").read_bytes() == (whole.folder / "Basic.onnx").read_bytes()


@pytest.mark.parametrize(
    ("alias", "name", "environments"),
    [
        ("PG.SIMPLE", "reinforce_simple", 1),
        ("PG.ST", "reinforce", 1),
        ("PG", "reinforce_parallel", 4),
        ("PG.MT", "reinforce_parallel", 4),
        ("DQN.SIMPLE", "dqn_simple", 1),
        ("DQN.ST", "dqn", 1),
        ("C51.ST", "c51", 1),
        ("RNN.SIMPLE", "sequence", 1),
        ("RNN.SUPER.SIMPLE", "sequence_simple", 1),
    ],
)
def test_aliases(alias, name, environments):
    settings = settings_of(f"trainer={alias}", "env=basic", "tuned=none")
    assert (settings.trainer.name, settings.env.num_envs) == (name, environments)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("trainer=rainbow", "c51, dqn, dqn_simple, poca, ppo, reinforce"),
        ("trainer=sequence env=basic", "For a game, use: bc, c51, dqn"),
        ("trainer=dqn env=text env.path=text.txt", "Use: sequence, sequence_simple"),
        ("trainer=sequence_simple env=text env.path=text.txt", "Use env=series, or trainer=sequence"),
        ("trainer=dqn env=3dball", "has 2 continuous. Use ppo, sac"),
        ("trainer=c51 env=gym env.id=Pendulum-v1", "has 1 continuous. Use ppo, sac"),
        ("trainer=dqn env=basic network=lstm", "network.memory=null"),
        ("trainer=reinforce_simple env=basic", "has branches [3]. Use reinforce"),
        ("trainer=c51 env=basic trainer.v_min=10", "trainer.v_min: 10 is not below v_max"),
    ],
)
def test_a_trainer_that_does_not_fit_exits_2_and_says_what_would(line, words, capsys, tmp_path):
    (tmp_path / "text.txt").write_text("some words to learn from")
    assert main([*line.split(), "tracking=none", "tuned=none"]) == 2
    error = capsys.readouterr().err
    assert words in error and error.count("\n") == 1
