"""A game whose agents spawn, die, time out, crash and decide at different times. It records it all."""

from dataclasses import dataclass, field

import numpy as np

from mlrl.core.specs import ActionSpec, BehaviorSpec, Sensor
from mlrl.core.steps import Actions, Choice, Steps
from mlrl.envs.base import Environment, Frame

SPEC = BehaviorSpec((Sensor((1,)), Sensor((2, 3))), ActionSpec(1, (2, 3)))


@dataclass
class Episode:
    """One agent's episode. Each observation is a number that no other has."""

    agent: int
    team: int
    obs: list = field(default_factory=list)
    rewards: list = field(default_factory=list)
    """`rewards[t]` came with `obs[t + 1]`."""
    actions: list = field(default_factory=list)
    end: str | None = None
    """terminated, truncated, or broken by a crash or reset."""


class Chaos(Environment):
    def __init__(self, seed, teams=1):
        self.specs = {"Chaos": SPEC}
        self.episodes = []
        self._rng = np.random.default_rng(seed)
        self._teams = teams
        self._running = {}
        self._agents = self._observations = 0

    def reset(self, seed=None):
        for episode in self._running.values():
            episode.end = "broken"
        self._running = {}

    def set_parameters(self, parameters):
        pass

    def receive(self):
        rng, rows, self._deciding = self._rng, [], []
        lost = [agent for agent in self._running if rng.random() < 0.02]
        for agent in lost:
            self._running.pop(agent).end = "broken"
        for episode in list(self._running.values()):
            fate = rng.choice(["waits", "decides", "terminated", "truncated"], p=[0.3, 0.55, 0.1, 0.05])
            if fate in ("terminated", "truncated"):
                self._running.pop(episode.agent).end = fate
                rows.append(self._observe(episode))
                if rng.random() < 0.5:
                    rows.append(self._begin(episode.agent, episode.team))
            elif fate == "decides":
                rows.append(self._observe(episode))
        for _ in range(rng.poisson(0.8)):
            self._agents += 1
            rows.append(self._begin(self._agents, self._agents % self._teams))
        rows = [rows[index] for index in rng.permutation(len(rows))]
        self._deciding = [episode for episode, *_ in rows if episode.end is None]
        return Frame({"Chaos": self._steps(rows)} if rows else {}, lost)

    def send(self, actions):
        given = actions["Chaos"].continuous[:, 0] if self._deciding else []
        for episode, action in zip(self._deciding, given, strict=True):
            episode.actions.append(action)

    def _begin(self, agent, team):
        episode = self._running[agent] = Episode(agent, team)
        self.episodes.append(episode)
        return self._observe(episode)

    def _observe(self, episode):
        self._observations += 1
        reward = np.float32(self._rng.normal())
        if episode.obs:
            episode.rewards.append(reward)
        episode.obs.append(self._observations)
        return episode, self._observations, reward

    def _steps(self, rows):
        episodes, numbers, rewards = zip(*rows, strict=True)
        return Steps.of(
            np.array([episode.agent for episode in episodes]),
            (np.float32(numbers)[:, None], np.ones((len(rows), 2, 3), np.float32)),
            choices=SPEC.actions.choices,
            reward=np.array(rewards),
            terminated=np.array([episode.end == "terminated" for episode in episodes]),
            truncated=np.array([episode.end == "truncated" for episode in episodes]),
            team=np.array([episode.team for episode in episodes]),
        )


class Echo:
    """Acts with its observation's number times `sign`, and counts each episode's decisions in its memory."""

    memory_size = 1

    def __init__(self, sign=1):
        self.sign = sign

    def act(self, obs, action_mask, memory):
        return Choice(Actions(self.sign * obs[0], np.zeros((len(memory), 2), np.int64)), memory + 1, {})
