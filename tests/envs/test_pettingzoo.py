import sys
from collections import Counter

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

from mlrl.core.errors import InputError
from mlrl.envs.pettingzoo import PettingZooEnvironment, PettingZooSettings
from tests.support.playing import assert_same, play, random_actor, step

pettingzoo = pytest.importorskip("pettingzoo")


class Shifts(pettingzoo.ParallelEnv):
    """The boss stays for three ticks, worker 0 leaves unannounced after one, and worker 1 joins then."""

    possible_agents = ("boss", "worker_0", "worker_1")
    ROSTER = (("boss", "worker_0"), ("boss", "worker_1"), ("boss", "worker_1"), ())

    def observation_space(self, agent):
        return Box(0, 3, (1,))

    def action_space(self, agent):
        return Discrete(3 if agent == "boss" else 2)

    def reset(self, seed=None, options=None):
        self.tick, self.agents = 0, self.ROSTER[0]
        return {agent: [0] for agent in self.agents}, {"boss": {"action_mask": [0, 0, 1]}}

    def step(self, actions):
        assert set(actions) == set(self.agents)
        assert self.tick or actions["boss"] == 2
        self.tick += 1
        self.agents = self.ROSTER[self.tick]
        told = self.ROSTER[1]
        ended = {"boss": self.tick == 3}
        return dict.fromkeys(told, (self.tick,)), dict.fromkeys(told, 1), ended, {}, {}


def rows(steps):
    kinds = np.select([steps.terminated, steps.truncated], ["terminated", "truncated"], "decides")
    return list(zip(steps.agent, kinds, steps.obs[0][:, 0], steps.reward, strict=True))


def test_agents_join_and_leave():
    env, act = PettingZooEnvironment(Shifts, "shifts"), random_actor()
    frames = [step(env, act) for _ in range(4)]
    assert list(env.specs) == ["boss", "worker"]
    assert [rows(frame["worker"]) for frame in frames] == [
        [(1, "decides", 0, 0)],
        [(1, "truncated", 0, 0), (2, "decides", 1, 0)],
        [(2, "decides", 2, 2)],
        [(2, "truncated", 3, 1), (1, "decides", 0, 0)],
    ]
    assert rows(frames[3]["boss"]) == [(0, "terminated", 3, 1), (0, "decides", 0, 0)]


def test_teams_and_groups_go_by_agent_or_role():
    env = PettingZooEnvironment(Shifts, "shifts", copies=2, teams={"worker_0": 1}, groups={"worker": 1})
    frame = step(env, random_actor())
    assert (frame["boss"].team.tolist(), frame["boss"].group.tolist()) == ([0, 0], [0, 0])
    assert frame["worker"].team.tolist() == [1, 1]
    assert len({0, *frame["worker"].group}) == 3
    with pytest.raises(InputError, match=r"env\.teams\.bos: .* Did you mean 'boss'"):
        PettingZooEnvironment(Shifts, "shifts", teams={"bos": 1})


def test_tic_tac_toe_ends_for_both_players_with_opposite_rewards():
    env = PettingZooSettings(id="tictactoe_v3").build(0)
    results, moves = Counter(), 0
    for steps in play(env, random_actor(), 600):
        if steps.ending.any():
            endings = steps[steps.ending]
            assert sorted(endings.team) == [0, 1]
            assert endings.reward.sum() == 0, "an illegal move would cost one player alone"
            results[endings.reward[endings.team == 0].item()] += 1
            moves = 0
        decision = steps[~steps.ending]
        assert decision.team.tolist() == [moves % 2]
        assert decision.action_mask.sum() == 9 - moves
        moves += 1
    assert results[1] > results[-1] > 0 and results[0] > 0


def test_rewards_add_up_between_a_players_turns():
    class Paid(pettingzoo.utils.BaseWrapper):
        def step(self, action):
            super().step(action)
            if action is not None:
                owed = self.unwrapped._cumulative_rewards
                owed[self.agents[self.agent_selection == "player_1"]] = 0
                for agent in owed:
                    owed[agent] += 10

    env = PettingZooEnvironment(lambda: Paid(pettingzoo.make("aec", "classic/tictactoe-v3")), "paid")
    assert [steps.reward.item() for steps in play(env, random_actor(), 5)] == [0, 0, 20, 30, 20]


@pytest.mark.parametrize("game", ["classic.tictactoe_v3", "classic/tictactoe-v3", "tictactoe-v3"])
def test_every_spelling_gives_one_behavior_and_label(game):
    settings = PettingZooSettings(id=game)
    assert (list(settings.build(0).specs), settings.label) == (["tictactoe_v3"], "pettingzoo/tictactoe_v3")


def test_a_parallel_game_from_another_package_repeats_under_a_seed():
    pytest.importorskip("mpe2")
    settings = PettingZooSettings(id="mpe2.simple_spread_v4", num_envs=2, kwargs={"max_cycles": 3})
    frames = play(settings.build(0), random_actor(), 7)
    assert [steps.truncated.sum() for steps in frames] == [0, 0, 0, 6, 0, 0, 6]
    assert_same(frames, play(settings.build(0), random_actor(), 7))


def test_check_names_the_fault(monkeypatch):
    with pytest.raises(InputError, match="Did you mean 'tictactoe_v3'"):
        PettingZooSettings(id="tictactoe_v1").check()
    monkeypatch.setitem(sys.modules, "pettingzoo", None)
    with pytest.raises(InputError, match=r"pip install .*pettingzoo >=1"):
        PettingZooSettings(id="tictactoe_v3").check()
