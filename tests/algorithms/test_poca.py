from dataclasses import replace

import numpy as np
import pytest

from mlrl.core.settings import settings
from mlrl.core.specs import ActionSpec, BehaviorSpec, Sensor
from mlrl.envs.builtin.simulation import Outcome, Simulation, SimulationSettings
from mlrl.runs.folder import RunFolder
from mlrl.training.run import train
from tests.support.runs import SMALL, settings_of, small_run

SPEC = BehaviorSpec((Sensor((2,)),), ActionSpec(branches=(2,)))
LEARN = ("trainer.learning_rate=1e-2", "trainer.num_epoch=2", "eval.interval=0", "eval.episodes=200")


class Sacrifice(Simulation):
    """Agent 0 may leave at once, unpaid. The group earns 1 two steps later if it did, and 0.2 if not."""

    behavior, spec, teams, grouped = "Sacrifice", SPEC, (0, 0), True

    def allocate(self):
        pass

    def begin(self, arenas):
        pass

    def advance(self, actions):
        leaving = np.zeros((self.arenas, 2), bool)
        leaving[:, 0] = (self.decisions == 0) & (actions.discrete[::2, 0] == 1)
        over = np.repeat(self.decisions == 2, 2)
        prize = np.repeat(np.where(self.alive[::2], 0.2, 1), 2)
        return Outcome(np.zeros(self.agents), leaving.ravel() | over, prize * over)

    def observe(self):
        return (np.column_stack([np.arange(self.agents) % 2, self.decisions.repeat(2)]).astype(np.float32),)

    def draw(self, pen):
        pass


@settings
class SacrificeSettings(SimulationSettings):
    task = Sacrifice
    name: str = "sacrifice"


@pytest.mark.parametrize("seed", [1, 2, 3])
@pytest.mark.parametrize("trainer", ["poca", "ppo"])
def test_only_poca_learns_to_leave_for_a_reward_that_comes_later(trainer, seed):
    """The score is a mean over both agents: 0.5 for always leaving, 0.2 for never, and 0.35 by chance."""
    chosen = settings_of(*SMALL, *LEARN, f"trainer={trainer}", f"seed={seed}", "trainer.max_steps=3000")
    ended = train(replace(chosen, env=SacrificeSettings(agents=64)))
    score = ended.summary["behaviors"]["Sacrifice"]["score"]
    assert score > 0.47 if trainer == "poca" else score < 0.35
    logged = {tag for line in RunFolder(ended.folder).metrics() for tag in line.metrics}
    assert "Environment/Group Cumulative Reward" in logged
    assert ("Losses/Baseline Loss" in logged) == (trainer == "poca")


@pytest.mark.slow
def test_learns_with_no_groups():
    more = (
        "trainer.max_steps=12000",
        "trainer.buffer_size=512",
        "trainer.batch_size=256",
        "trainer.beta=0.02",
    )
    run = small_run("run", "trainer=poca", "env=basic", "env.agents=32", *LEARN, *more, "seed=1")
    assert run.summary().behaviors["Basic"].score > 0.9
