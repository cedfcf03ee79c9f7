import pickle
from typing import ClassVar

import numpy as np
import pytest

from mlrl.core.errors import InputError
from mlrl.core.samplers import Uniform
from mlrl.core.settings import parse, settings
from mlrl.core.specs import ActionSpec, BehaviorSpec, Sensor
from mlrl.envs import ENVIRONMENTS
from mlrl.envs.builtin.simulation import CANVAS, Outcome, Simulation, SimulationSettings
from tests.support.playing import assert_same, constant_actor, play, random_actor, step

BUILT_IN = [name for name in ENVIRONMENTS.names if issubclass(ENVIRONMENTS.find(name), SimulationSettings)]


class Duel(Simulation):
    """Two against one. Seat n dies at decision n + 1, or never when `lifespan` is long."""

    behavior = "Duel"
    spec = BehaviorSpec((Sensor((2,)),), ActionSpec(continuous=1))
    max_decisions = 4
    parameters: ClassVar = {"lifespan": 1.0}
    teams = (0, 0, 1)
    grouped = True

    def allocate(self):
        self.left = np.zeros((self.arenas, 3))
        self.action = np.zeros(self.agents)

    def begin(self, arenas):
        self.left[arenas] = np.outer(self.sample("lifespan", len(arenas)), [1, 2, 3])

    def advance(self, actions):
        self.left -= 1
        self.action = actions.continuous[:, 0].copy()
        return Outcome(np.ones(self.agents), self.left.ravel() <= 0, np.full(self.agents, 2.0))

    def observe(self):
        return (np.column_stack([self.left.ravel(), self.action]).astype(np.float32),)

    def draw(self, pen):
        pass


@settings
class DuelSettings(SimulationSettings):
    task: ClassVar = Duel
    name: str = "duel"


def test_terminated_agents_wait_until_their_arena_restarts():
    env = DuelSettings(agents=3).build(0)
    frames = play(env, constant_actor([0.5]), 4)
    assert [steps.agent[steps.terminated].tolist() for steps in frames] == [[], [0], [1], [2]]
    assert [steps.agent[~steps.ending].tolist() for steps in frames] == [[0, 1, 2], [1, 2], [2], [0, 1, 2]]
    assert env.action.tolist() == [0, 0, 0.5]
    assert frames[3].obs[0][:, 0].tolist() == [0, 1, 2, 3]
    assert frames[3].reward.tolist() == [1, 0, 0, 0]
    assert frames[3].group_reward.tolist() == [2, 0, 0, 0]


def test_the_time_limit_truncates_only_living_agents():
    env = DuelSettings(agents=3).build(0)
    env.set_parameters({"lifespan": Uniform(min_value=2, max_value=2)})
    last = play(env, random_actor(), 5)[-1]
    assert last.agent[last.terminated].tolist() == [1]
    assert last.agent[last.truncated].tolist() == [2]


def test_teammates_in_an_arena_share_a_group():
    (steps,) = play(DuelSettings(agents=3, num_envs=2).build(0), random_actor(), 1)
    assert steps.team.tolist() == [0, 0, 1, 0, 0, 1]
    assert steps.group.tolist() == [1, 1, 2, 3, 3, 4]


def test_agents_fill_whole_arenas():
    with pytest.raises(InputError, match=r"env\.agents: 4 is not a multiple of 3"):
        parse(DuelSettings, {"agents": 4}, "env")
    assert DuelSettings(num_envs=5).for_evaluation(10).build(0).agents == 12


@pytest.mark.parametrize("saved_after", range(5))
def test_a_state_saved_with_terminated_agents_resumes_exactly(saved_after):
    first, second = (DuelSettings().build(seed) for seed in (0, 1))
    for env in first, second:
        env.set_parameters({"lifespan": Uniform(min_value=0.5, max_value=2)})
    play(first, random_actor(), saved_after)
    second.load_state_dict(first.state_dict())
    assert_same(play(first, random_actor(), 20), play(second, random_actor(), 20))


def trace(env, frames=60):
    act = random_actor()
    return [steps for _ in range(frames) for steps in step(env, act).values()]


@pytest.mark.parametrize("name", BUILT_IN)
class TestEveryTask:
    def test_a_seed_decides_everything(self, name):
        used = ENVIRONMENTS.validate(name).build(1)
        trace(used)
        used.reset(seed=2)
        assert_same(trace(used), trace(ENVIRONMENTS.validate(name).build(2)))

    def test_a_saved_state_goes_on_exactly(self, name):
        first, second = (ENVIRONMENTS.validate(name).build(seed) for seed in (0, 1))
        trace(first, 25)
        state = first.state_dict()
        expected = trace(first)
        second.load_state_dict(pickle.loads(pickle.dumps(state)))
        assert_same(trace(second), expected)

    def test_frames_are_not_overwritten(self, name):
        env = ENVIRONMENTS.validate(name).build(0)
        kept = trace(env, 2)
        copies = pickle.loads(pickle.dumps(kept))
        trace(env)
        assert_same(kept, copies)

    def test_drawing_shows_something_and_changes_nothing(self, name):
        drawn, plain = (ENVIRONMENTS.validate(name).build(0) for _ in range(2))
        picture = drawn.render()
        assert (picture.shape, picture.dtype) == ((CANVAS, CANVAS, 3), np.uint8)
        assert (picture != picture[0, 0]).any()
        assert_same(trace(drawn, 5), trace(plain, 5))

    def test_the_settings_name_the_behaviors(self, name):
        chosen = ENVIRONMENTS.validate(name)
        assert list(chosen.behavior_names) == list(chosen.build(0).specs)
