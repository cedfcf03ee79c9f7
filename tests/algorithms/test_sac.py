import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete
from torch.distributions import Normal, TanhTransform, TransformedDistribution

from mlrl.algorithms.sac import soft_value
from mlrl.core.errors import InputError
from mlrl.networks.heads.squashed import squash
from mlrl.runs.folder import RunFolder
from mlrl.training.run import train
from tests.support.runs import settings_of

QUICK = (
    *("trainer=sac", "tracking=none", "tuned=none", "network.hidden_units=32", "eval.interval=0"),
    *("trainer.batch_size=64", "trainer.steps_per_update=8", "trainer.learning_rate=1e-2"),
    *("trainer.tau=0.1", "trainer.init_entcoef=0.1", "trainer.summary_freq=400"),
)


class Aim(gymnasium.Env):
    """One decision. The best push depends on the pick, and the pick that would pay most is masked."""

    observation_space = Dict(observation=Box(-1, 1, (1,)), action_mask=Box(0, 1, (5,), np.int8))
    action_space = Dict(pick=MultiDiscrete([2, 3]), push=Box(-1, 1, (1,)))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue = int(self.np_random.integers(2))
        return self.seen, {}

    @property
    def seen(self):
        return {"observation": np.float32([2 * self.cue - 1]), "action_mask": np.int8([1, 1, 1, 1, 0])}

    def step(self, action):
        first, second = action["pick"]
        assert second != 2
        miss = abs(action["push"][0] - (first - 0.5))
        return self.seen, (int(first == self.cue) + int(second != self.cue)) / 2 - miss, True, False, {}


class Endless(gymnasium.Env):
    """Pays 1 a step for ever, and allows one action."""

    observation_space, action_space = Box(0, 1, (1,)), Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.ones(1, np.float32), {"action_mask": np.int8([0, 1])}

    def step(self, action):
        return np.ones(1, np.float32), 1.0, False, False, {"action_mask": np.int8([0, 1])}


class Recall(gymnasium.Env):
    """Shows a cue, and two blank steps later pays for naming it."""

    observation_space, action_space = Box(-1, 1, (1,)), Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue, self.time = int(self.np_random.integers(2)), 0
        return np.float32([2 * self.cue - 1]), {}

    def step(self, action):
        self.time += 1
        return (
            np.zeros(1, np.float32),
            float(self.time == 3 and action == self.cue),
            self.time == 3,
            False,
            {},
        )


@pytest.fixture
def learn(monkeypatch):
    def run(game, steps, *overrides, limit=None):
        spec = gymnasium.envs.registration.EnvSpec("Toy-v0", game, max_episode_steps=limit)
        monkeypatch.setitem(gymnasium.registry, spec.id, spec)
        toy = ("env=gym", "env.id=Toy-v0", "env.num_envs=8", f"trainer.max_steps={steps}")
        ended = train(settings_of(*QUICK, *toy, *overrides))
        return ended.summary["behaviors"]["Toy-v0"], RunFolder(ended.folder).metrics()[-1].metrics

    return run


def test_squashing_gives_the_density_of_tanh_of_a_gaussian():
    mean, log_std, noise = torch.tensor([[0.3, -1.0], [-0.5, 0.2], [1.2, -0.7]], dtype=torch.float64)
    action, log_density = squash(mean, log_std, noise)
    reference = TransformedDistribution(Normal(mean, log_std.exp()), TanhTransform())
    torch.testing.assert_close(log_density, reference.log_prob(action))
    assert squash(torch.tensor(50.0), torch.tensor(0.0), torch.tensor(0.0))[1].isfinite()


def test_the_soft_value_is_the_lower_twins_expectation_plus_the_bonus():
    q = torch.tensor([[0.0, 8.0], [4.0, 0.0]]).reshape(2, 1, 1, 2)
    assert soft_value(q, torch.tensor([[0.75, 0.25]]), torch.tensor([0.5])).item() == 2.5


@pytest.mark.slow
@pytest.mark.parametrize("seed", [1, 2, 3])
def test_learns_masked_hybrid_actions(learn, seed):
    """Chance scores -0.1, and the right picks with no push 0.5."""
    result, metrics = learn(Aim, 2400, f"seed={seed}")
    assert result["score"] > 0.9
    assert metrics["Policy/Continuous Entropy Coeff"] != metrics["Policy/Discrete Entropy Coeff"]


@pytest.mark.slow
def test_values_see_past_a_time_limit_and_a_forced_choice_leaves_alpha_alone(learn):
    """Worth 1 / (1 - 0.75) = 4. Taking the limit for a termination would give at most 1.75."""
    _, metrics = learn(Endless, 2400, "reward_signal.extrinsic.gamma=0.75", limit=2)
    assert metrics["Policy/Extrinsic Value"] == pytest.approx(4, abs=0.2)
    assert metrics["Policy/Discrete Entropy Coeff"] <= 0.1001


@pytest.mark.slow
def test_recurrent_replay_learns_a_cue_that_is_out_of_sight(learn):
    memory = ("network=lstm", "network.memory.sequence_length=4", "network.memory.memory_size=16")
    assert learn(Recall, 2000, *memory, "network.num_layers=1")[0]["score"] == 1


@pytest.mark.slow
def test_learns_basic_with_its_tuned_settings():
    ended = train(settings_of("trainer=sac", "env=basic", "tracking=none", "eval.interval=0", "seed=1"))
    assert ended.summary["behaviors"]["Basic"]["score"] > 0.9


def test_updates_keep_their_ratio_to_steps_after_the_warm_up(learn, monkeypatch):
    taken = []
    monkeypatch.setattr(
        "mlrl.algorithms.common.replay.PolyakUpdater.update", lambda self, tau: taken.append(tau)
    )
    learn(Endless, 480, "trainer.buffer_init_steps=400", "trainer.steps_per_update=2.5", limit=61)
    assert len(taken) == 1 + 80 / 2.5


def test_a_buffer_too_large_for_memory_is_refused_with_its_size():
    with pytest.raises(InputError, match=r"trainer\.buffer_size=\d+: the replay buffer needs [\d,.]+ GB"):
        train(settings_of(*QUICK, "trainer.buffer_size=1e12"))


def test_a_buffer_too_small_for_the_agents_is_refused():
    with pytest.raises(InputError, match="overwritten before its outcome arrives"):
        train(settings_of(*QUICK, "trainer.buffer_size=8", "env.agents=64"))
