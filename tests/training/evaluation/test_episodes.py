import numpy as np
import pytest

from mlrl.core.specs import ActionSpec, BehaviorSpec, Sensor
from mlrl.core.steps import Actions, Choice, Steps
from mlrl.envs.base import Environment, Frame
from mlrl.training.evaluation.episodes import EvalGame, play_episodes
from mlrl.training.rollout.collector import ActorAssignment
from mlrl.training.settings import EvalSettings, TrainingSettings


class Clocks(Environment):
    """Agent i's episodes last `lengths[i]` decisions, each worth 1, and 0.5 more for its group."""

    def __init__(self, *lengths):
        self.specs = {"A": BehaviorSpec((Sensor((1,)),), ActionSpec(1))}
        self.lengths = np.array(lengths)

    def reset(self, seed=None):
        self.time = -1

    def set_parameters(self, parameters):
        pass

    def send(self, actions):
        pass

    def receive(self):
        self.time += 1
        ended = np.flatnonzero((self.time % self.lengths == 0) & (self.time > 0))
        agents = np.concatenate([ended, np.arange(len(self.lengths))])
        ones = np.ones(len(agents), np.float32)
        ending = np.arange(len(agents)) < len(ended)
        return Frame(
            {"A": Steps.of(agents, [ones[:, None]], reward=ones, group_reward=ones / 2, terminated=ending)}
        )


class Idle:
    memory_size = 0

    def act(self, obs, action_mask, memory):
        return Choice(Actions(obs[0], np.zeros((len(memory), 0), np.int64)), memory, {})


def score(game, **settings):
    idle, terms = ActorAssignment(Idle()), TrainingSettings(eval=EvalSettings(**settings))
    return play_episodes(EvalGame(game, terms, 0), lambda *_: idle).scores["A"]


def test_short_episodes_do_not_crowd_out_long_ones():
    result = score(Clocks(2, 100), episodes=6)
    assert (result.mean, result.episodes) == (pytest.approx(1.5 * 51), 6)


def test_endless_episodes_are_cut_and_counted():
    result = score(Clocks(4, 10**9), episodes=4, max_steps=10)
    assert (result.mean, result.episodes, result.cut) == (pytest.approx(1.5 * 7), 4, 2)
