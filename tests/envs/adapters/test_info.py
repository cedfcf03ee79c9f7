import json
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.spaces import Box, Discrete

from mlrl.cli.main import main
from mlrl.envs.adapters.info import episode_stats
from mlrl.envs.pettingzoo import PettingZooEnvironment
from mlrl.runs.folder import RunFolder
from tests.support.playing import random_actor


class Errand(gymnasium.Env):
    """Even episodes succeed after one step, and odd ones fail after five. It reuses its `info`."""

    observation_space, action_space = Box(0, 1, (1,)), Discrete(2)

    def __init__(self):
        self.info, self.episode = {}, 0

    def reset(self, *, seed=None, options=None):
        self.episode, self.steps = 0 if seed is not None else self.episode + 1, 0
        self.info.clear()
        return np.zeros(1, np.float32), self.info

    def step(self, action):
        self.steps += 1
        success = self.episode % 2 == 0
        self.info.update(is_success=success, steps=self.steps)
        return np.zeros(1, np.float32), float(success), success, self.steps == 5, self.info


def test_only_finite_numbers_and_flags_are_kept():
    kept = {"won": np.True_, "coins": np.array([3]), "episode": {"r": np.float32(0.5)}}
    others = {"text": "7", "none": None, "nan": np.nan, "position": np.ones(2), "list": [1], 4: 4}
    stats = episode_stats(kept | others, "Agent", 0)
    assert {each.name: each.value for each in stats} == {
        "Info/won": 1,
        "Info/coins": 3,
        "Info/episode/r": 0.5,
    }


def test_they_are_averaged_over_the_same_episodes_as_the_score(monkeypatch, capsys):
    monkeypatch.setitem(gymnasium.registry, "Errand-v0", EnvSpec("Errand-v0", Errand))
    keys = "env=gym env.id=Errand-v0 env.num_envs=1 tracking=none run.id=run eval.episodes=20"
    assert main([*keys.split(), "trainer.max_steps=60", "trainer.summary_freq=60"]) == 0
    assert "is_success" in capsys.readouterr().out

    metrics = {
        key: value for row in RunFolder(Path("outputs/run")).metrics() for key, value in row.metrics.items()
    }
    assert metrics["Info/is_success"] == metrics["Environment/Cumulative Reward"] < 1
    assert metrics["Evaluation/Info/is_success"] == metrics["Evaluation/Score"] == 0.8
    expected = {"is_success": 0.8, "steps": 1.8}
    summary = json.loads(Path("outputs/run/summary.json").read_text())
    assert summary["behaviors"]["Errand-v0"]["score_info"] == expected
    assert main(["eval", "run", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["behaviors"]["Errand-v0"]["info"] == expected


@pytest.mark.parametrize("turn_based", [False, True])
def test_each_pettingzoo_agent_reports_its_own_last_info(turn_based):
    pettingzoo = pytest.importorskip("pettingzoo")

    class Race(pettingzoo.ParallelEnv):
        """Lasts two steps, and clears the same `info` when it resets."""

        metadata, render_mode, possible_agents = {"name": "race"}, None, ["hare", "tortoise"]

        def __init__(self):
            self.infos = {agent: {} for agent in self.possible_agents}

        def observation_space(self, agent):
            return Errand.observation_space

        def action_space(self, agent):
            return Errand.action_space

        def reset(self, seed=None, options=None):
            self.agents, self.steps = list(self.possible_agents), 0
            for info in self.infos.values():
                info.clear()
            return dict.fromkeys(self.agents, np.zeros(1, np.float32)), self.infos

        def step(self, actions):
            self.steps += 1
            for agent, info in self.infos.items():
                info.update(won=agent == "tortoise", steps=self.steps)
            self.agents = self.agents if self.steps < 2 else []
            values = (np.zeros(1, np.float32), 0, not self.agents, False)
            return *(dict.fromkeys(self.possible_agents, value) for value in values), self.infos

    env = PettingZooEnvironment(
        lambda: pettingzoo.utils.parallel_to_aec(Race()) if turn_based else Race(), "race"
    )
    act = random_actor()
    while not (frame := env.receive()).stats:
        env.send(
            {name: act(env.specs[name], steps) for name, steps in frame.steps.items() if len(steps.agent)}
        )
    assert {(each.agent, each.name): each.value for each in frame.stats} == {
        (0, "Info/won"): 0,
        (0, "Info/steps"): 2,
        (1, "Info/won"): 1,
        (1, "Info/steps"): 2,
    }
