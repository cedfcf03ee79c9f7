"""Games whose true scores are known, to play in this process or behind `tests.support.players.build`."""

import numpy as np

from mlrl.core.settings import settings
from mlrl.core.steps import Steps
from mlrl.envs.base import Environment, EnvSettings, Frame
from tests.support.players import VECTOR

ENDLESS = 10**9


@settings
class Rounds(EnvSettings):
    """A controller owns each arena's round, so Unity's RESET does not restart it. Actions do not matter.

    With one team, a whole round earns the parameter `prize` (1 by default) in equal parts. With two, team 0
    wins a round if it played all of it without a RESET, and otherwise loses it.
    """

    name: str = "rounds"
    lengths: tuple[int, ...] = (7, 10, 13)
    """Of each arena's rounds, in decisions."""
    teams: int = 1
    grouped: bool = False
    """Whether the reward goes to the group."""
    pause: bool = False
    """Whether a frame passes between a round's end and the next one's first decision, as in Unity."""

    def build(self, seed, logs=None):
        return _RoundsGame(self)


class _RoundsGame(Environment):
    def __init__(self, rules):
        self.specs = {"Rounds": VECTOR}
        self._rules, self._prize = rules, 1.0
        self._lengths = np.repeat(rules.lengths, rules.teams)
        self._team = np.tile(np.arange(rules.teams), len(rules.lengths))
        self.reset()

    def reset(self, seed=None):
        self._age = np.full(len(self._lengths), -1)
        self._prizes = None
        self._disturbed = np.zeros(len(self._lengths), bool)

    def reset_agents(self):
        self._disturbed[:] = True

    def set_parameters(self, parameters):
        if "prize" in parameters:
            self._prize = parameters["prize"].value

    def send(self, actions):
        pass

    def receive(self):
        if self._prizes is None:
            self._prizes = np.full(len(self._lengths), self._prize)
        self._age += 1
        over = self._age == self._lengths
        reward = self._prizes / self._lengths
        if self._rules.teams > 1:
            reward = over * np.where((self._team == 0) != self._disturbed, 1.0, -1.0)
        endings = self._steps(reward, ending=True)[over]
        self._age[over], self._prizes[over] = -1 if self._rules.pause else 0, self._prize
        self._disturbed[over] = False
        return Frame({"Rounds": Steps.concatenate([endings, self._steps(reward)[self._age >= 0]])})

    def _steps(self, reward, ending=False):
        agents, grouped = np.arange(len(reward)), self._rules.grouped
        return Steps.of(
            agents,
            [np.zeros((len(agents), 4), np.float32)],
            reward=reward * (not grouped),
            group_reward=reward * grouped,
            terminated=np.full(len(agents), ending),
            team=self._team,
            group=(1 + agents) * grouped,
        )


@settings
class Lever(EnvSettings):
    """One decision an episode, which earns its first action times `sign`."""

    name: str = "lever"
    sign: float = 1.0

    def build(self, seed, logs=None):
        return _LeverGame(self.sign)


class _LeverGame(Environment):
    def __init__(self, sign):
        self.specs = {"Lever": VECTOR}
        self._sign, self._actions = sign, None

    def reset(self, seed=None):
        self._actions = None

    def set_parameters(self, parameters):
        pass

    def send(self, actions):
        self._actions = actions["Lever"]

    def receive(self):
        agents, obs = np.arange(4), [np.ones((4, 4), np.float32)]
        parts = [Steps.of(agents, obs)]
        if self._actions is not None:
            reward = self._sign * self._actions.continuous[:, 0]
            parts.insert(0, Steps.of(agents, obs, reward=reward, terminated=np.ones(4, bool)))
        return Frame({"Lever": Steps.concatenate(parts)})
