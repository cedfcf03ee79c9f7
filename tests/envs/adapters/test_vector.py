from collections import defaultdict

import gymnasium
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv

from mlrl.core.errors import InputError
from mlrl.core.samplers import Constant, Uniform
from mlrl.core.settings import parse
from mlrl.envs.adapters.vector import GymVectorEnvironment
from mlrl.envs.gym import GymSettings
from tests.support.playing import assert_same, constant_actor, play, random_actor


class Stairs(gymnasium.Env):
    """Ends on the stair `top`, or is cut on the third. Odd stairs forbid the second action."""

    observation_space, action_space = gymnasium.spaces.Box(0, 9, (1,)), gymnasium.spaces.Discrete(2)

    def __init__(self, top):
        self.top = top

    def reset(self, *, seed=None, options=None):
        self.stair = 0
        return [0], {}

    def step(self, action):
        self.stair += 1
        info = {"reached": {"stair": self.stair}} | ({"action_mask": [1, 0]} if self.stair % 2 else {})
        return [self.stair], float(self.stair), self.stair == self.top, self.stair == 3, info


@pytest.mark.parametrize("mode", AutoresetMode)
def test_every_autoreset_mode_gives_whole_episodes(mode):
    makers = [lambda: Stairs(2), lambda: Stairs(9)]
    env = GymVectorEnvironment(lambda: SyncVectorEnv(makers, autoreset_mode=mode), "Stairs")
    rows, stats, act = defaultdict(list), set(), constant_actor(discrete=[0])
    for _ in range(13):  # In the next-step mode, both copies end in the twelfth frame.
        frame = env.receive()
        steps, stats = frame.steps["Stairs"], stats | {(s.name, s.agent, s.value) for s in frame.stats}
        for row, agent in enumerate(steps.agent):
            kind = "end" if steps.terminated[row] else "cut" if steps.truncated[row] else None
            rows[agent].append(
                (steps.obs[0][row, 0], steps.reward[row], kind or steps.action_mask[row].sum())
            )
        env.send({} if steps.ending.all() else {"Stairs": act(None, steps[~steps.ending])})
    assert rows[0][:12] == [(0, 0, 2), (1, 1, 1), (2, 2, "end")] * 4
    assert rows[1][:13] == [(0, 0, 2), (1, 1, 1), (2, 2, 2), (3, 3, "cut")] * 3 + [(0, 0, 2)]
    assert stats == {("Info/reached/stair", 0, 2), ("Info/reached/stair", 1, 3)}


def test_cartpoles_vector_form_is_seeded_and_takes_constant_parameters():
    settings = GymSettings(id="CartPole-v1", num_envs=4, vectorized=True)
    env = settings.build(1)
    play(env, random_actor(), 30)
    env.reset(2)
    assert_same(play(env, random_actor(), 50), play(settings.build(2), random_actor(), 50))
    env.set_parameters({"gravity": Constant(value=3)})
    assert (env.games[0].num_envs, env.games[0].gravity) == (4, 3)
    with pytest.raises(InputError, match="'gravity' is sampled"):
        env.set_parameters({"gravity": Uniform()})


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"id": "Pendulum-v1"}, "env.vectorized: Pendulum-v1 has no vector form"),
        ({"wrappers": ["FlattenObservation"]}, "env.wrappers: these wrap single copies"),
        ({"workers": 2}, "env.workers: a vector form runs in one process"),
    ],
)
def test_what_a_vector_form_cannot_do_is_refused(keys, message):
    with pytest.raises(InputError, match=message):
        parse(GymSettings, {"id": "CartPole-v1", "vectorized": True} | keys, "env").check()
