"""PettingZoo games as users write them, in parallel and in turns."""

import sys
from types import ModuleType

import numpy as np
import pytest
from gymnasium.spaces import Discrete
from gymnasium.wrappers.utils import RunningMeanStd

from mlrl.core.errors import InputError, MlrlError
from mlrl.envs.pettingzoo import PettingZooEnvironment, PettingZooSettings
from tests.support.playing import play, random_actor

pettingzoo = pytest.importorskip("pettingzoo")
SEATS = ("north", "south")


class Table:
    """Two players who never stop, and are told `seen`, `paid` and `over` after each move."""

    possible_agents = SEATS
    seen, paid, over = 1, 1.0, False

    def observation_space(self, agent):
        return Discrete(2)

    def action_space(self, agent):
        return Discrete(2)


class Together(Table, pettingzoo.ParallelEnv):
    def reset(self, seed=None, options=None):
        self.agents = list(SEATS)
        return dict.fromkeys(SEATS, 0), {}

    def step(self, actions):
        return tuple(dict.fromkeys(SEATS, each) for each in (self.seen, self.paid, self.over, False, {}))


class InTurns(Table, pettingzoo.AECEnv):
    def reset(self, seed=None, options=None):
        self.agents, self.agent_selection = list(SEATS), "north"
        self._tell(0, 0, False)

    def step(self, action):
        self.agent_selection = SEATS[self.agent_selection == "north"]
        self._tell(self.seen, self.paid, self.over)

    def observe(self, agent):
        return self.observation

    def _tell(self, observation, reward, over):
        self.observation = observation
        told = (dict.fromkeys(SEATS, each) for each in (reward, over, False, {}))
        self._cumulative_rewards, self.terminations, self.truncations, self.infos = told


both_kinds = pytest.mark.parametrize("kind", [Together, InTurns])


def reset(self):
    """As it was before it took a seed."""


def frames_of(kind, **changes):
    with PettingZooEnvironment(type("Changed", (kind,), changes), "table") as env:
        return play(env, random_actor(), 4)


@both_kinds
@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"seen": 2}, r"is 2, which is outside its space, Discrete\(2\)"),
        ({"seen": [0, 1]}, r"the shape \(2,\), but its space has \(\)"),
        ({"paid": (1, 2)}, r"the reward \(1, 2\)"),
        ({"paid": None}, "the reward None"),
        ({"over": "no"}, "terminated='no'"),
        ({"reset": reset}, "old Gym API"),
        ({"step": lambda self, action: sys.exit()}, "the game quit"),
        ({"reset": lambda self, seed: sys.exit()}, "the game quit"),
    ],
)
def test_faults_are_named(kind, changes, message):
    with pytest.raises(MlrlError, match=message):
        frames_of(kind, **changes)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"reset": lambda self, seed: dict.fromkeys(SEATS, 0)}, "old Gym API: reset returned"),
        ({"step": lambda self, actions: ({},) * 4}, "old Gym API: step returned four"),
        ({"step": lambda self, actions: ({}, [1, 2], {}, {}, {})}, r"the rewards \[1, 2\], and not a dict"),
    ],
)
def test_a_parallel_result_of_another_form_is_named(changes, message):
    with pytest.raises(InputError, match=message):
        frames_of(Together, **changes)


@both_kinds
def test_one_element_arrays_are_their_element(kind):
    assert set(frames_of(kind, paid=np.full(1, 3), over=np.zeros(1, bool))[2].reward) == {3}


@pytest.mark.parametrize(
    ("kind", "method"),
    [
        (Together, lambda self, agent: np.array(SEATS) == agent),
        (Together, lambda self: {"north": [1, 0], "south": [0, 1]}),
        (InTurns, lambda self: np.array(SEATS) == self.agent_selection),
    ],
)
def test_a_mask_method_is_obeyed(kind, method):
    for steps in frames_of(kind, action_masks=method):
        assert steps.action_mask.tolist() == np.eye(2)[steps.agent].tolist()


def test_a_wrapper_with_running_statistics_is_refused():
    class Scale(pettingzoo.utils.BaseParallelWrapper):
        def __init__(self):
            super().__init__(Together())
            self.returns = {agent: RunningMeanStd() for agent in SEATS}

    with pytest.raises(InputError, match="Scale normalizes by running statistics"):
        PettingZooEnvironment(Scale, "table")


@pytest.mark.parametrize(
    ("members", "expected"),
    [
        ({"parallel_env": Together, "env": InTurns}, Together),
        ({"env": lambda: InTurns()}, InTurns),
        ({"Bridge": InTurns, "parallel_env": Together}, InTurns),
    ],
)
def test_a_module_need_not_register_its_game(members, expected, monkeypatch):
    monkeypatch.setitem(sys.modules, "cards", ModuleType("cards"))
    vars(sys.modules["cards"]).update(members)
    settings = PettingZooSettings(id="cards:Bridge", eval_player=False)
    with settings.build(0) as env:
        assert (type(env.games[0]), list(env.specs)) == (expected, ["Bridge"])
    assert settings.for_evaluation(3) is None


def test_an_id_cannot_call_any_function_of_a_module():
    with pytest.raises(InputError, match=r"'os' must call pettingzoo\.register, or define parallel_env"):
        PettingZooSettings(id="os:getcwd").check()
