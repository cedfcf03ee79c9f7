"""Sweeps over several games or seeds, and over the settings of the game itself."""

from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec

from mlrl.cli.main import main
from mlrl.envs.base import Stat
from mlrl.training.evaluation.episodes import EpisodeQuota
from tests.support.sweeps import InlinePool, best, summary, sweep

GRID = "sweep.sampler=grid"


def test_a_game_with_large_scores_does_not_outweigh_the_others(pool):
    scores = {"basic": (0, 1000, 900), "3dball": (0, 0.1, 1)}
    pool.curve = lambda config, _: scores[config["env"]["name"]][config["trainer"]["num_epoch"] - 3]
    result = sweep("sweep.envs=[basic,{env:3dball,env.agents:2}]", "trainer.num_epoch=3,4,5", GRID)
    assert (result["verdict"], result["parameters"]) == ("better", {"trainer.num_epoch": 5})
    winner = result["confirmation"][result["winner"]]
    assert winner["values"] == pytest.approx([0.95] * 5) and winner["games"] == {"basic": 900, "3dball": 1}
    assert len({job.name for job in pool.jobs}) == result["cost_in_runs"] == 2 * (3 + 10)
    assert (best()["env"]["name"], best("best-2.yaml")["env"]["agents"]) == ("basic", 2)
    assert sweep("run.resume=true")["confirmation"] == result["confirmation"] and len(pool.jobs) == 26


def test_a_trial_is_the_mean_of_its_seeds_and_fails_with_any_of_them(pool):
    def curve(config, fraction):
        if config["trainer"]["num_epoch"] == 6 and config["seed"] % 2:
            raise RuntimeError("the game crashed")
        return {3: (0, 0), 4: (9, -9), 5: (1, 3), 6: (99, 99)}[config["trainer"]["num_epoch"]][
            config["seed"] % 2
        ]

    pool.curve = curve
    words = "trainer.num_epoch=3,4,5,6", GRID, "sweep.trial_seeds=2", "sweep.confirm_seeds=0", "run.workers=3"
    result = sweep(*words)
    assert result["parameters"] == {"trainer.num_epoch": 5}
    assert result["trials"] == {"complete": 3, "pruned": 0, "failed": 1}
    assert sorted(job.config["seed"] for job in pool.jobs) == list(range(8))
    sweep(*words, "run.force=true", "sweep.trials=1")
    assert sorted(path.name for path in Path("outputs/s").glob("trial-*")) == ["trial-0", "trial-0-2"]


class Coins(gymnasium.Env):
    """Action 1 wins, and action 0 picks up a coin, which by default pays more."""

    observation_space, action_space = gymnasium.spaces.Box(0, 1, (1,)), gymnasium.spaces.Discrete(2)

    def __init__(self, coin=2.0):
        self.coin = coin

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.np_random.random(1, np.float32), {}

    def step(self, action):
        return np.zeros(1, np.float32), 1.0 if action else self.coin, True, False, {"is_success": action == 1}


@pytest.mark.slow
def test_a_reward_weight_is_tuned_for_winning_and_scored_on_the_users_game(monkeypatch):
    monkeypatch.setitem(gymnasium.registry, "Coins-v0", EnvSpec("Coins-v0", Coins))
    monkeypatch.setattr("mlrl.search.runner.ProcessPool", InlinePool)
    monkeypatch.setattr("mlrl.search.sweep.results.write_sweep_report", lambda report, path: path.touch())
    game = (
        "env=gym env.id=Coins-v0 env.workers=1 eval.episodes=4 network.hidden_units=8 trainer.max_steps=192"
    )
    trainer = "trainer.buffer_size=32 trainer.batch_size=16 trainer.learning_rate=0.03"
    search = "env.kwargs.coin=0,50 sweep.objective=is_success sweep.confirm_seeds=0"
    sweep(*f"{game} {trainer} {search}".split(), GRID)
    assert best()["env"]["kwargs"] == {"coin": 0} and best()["eval"]["env_settings"] == {"kwargs": {}}
    trials = [summary(f"s/trial-{number}") for number in range(3)]
    scores = [(each["objectives"]["is_success"], each["behaviors"]["Coins-v0"]["score"]) for each in trials]
    assert sorted(scores) == [(0, 2), (0, 2), (1, 1)]
    assert main(["--config-dir", "outputs/s", "--config-name", "best", "--cfg", "job"]) == 0


def test_unitys_stats_count_toward_an_evaluation():
    quota = EpisodeQuota(2)
    quota.returns, quota._endings = [0, 0], 4
    kinds = {"Game/Won": "mean", "Game/Level": "last", "Game/Goals": "sum"}
    for value in (0, 1, 2):
        quota.add_stats([Stat(name, value, kind) for name, kind in kinds.items()])
    assert quota.score().info == {"Game/Won": 1, "Game/Level": 2, "Game/Goals": 0.75}
